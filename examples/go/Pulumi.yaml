name: pendra-go
description: Rents one GPU from Pendra. With a real key, this costs money until `pulumi destroy`.
runtime: go
packages:
  pendra: ./node_modules/pulumi-pendra/plugin
