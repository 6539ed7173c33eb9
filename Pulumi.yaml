name: pendra-basic
description: Rents one GPU from Pendra. With a real key, this costs money until `pulumi destroy`.
runtime: nodejs
main: examples/basic/index.ts
