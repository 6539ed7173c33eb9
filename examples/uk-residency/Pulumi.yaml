name: uk-residency
description: Rents a GPU that must be in the UK, and exports the evidence.
runtime: nodejs
main: index.ts
