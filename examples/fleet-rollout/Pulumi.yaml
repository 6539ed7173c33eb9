name: fleet-rollout
description: Moves a fleet to a new model, one GPU at a time.
runtime: nodejs
main: index.ts
