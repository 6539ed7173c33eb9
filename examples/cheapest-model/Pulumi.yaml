name: cheapest-model
description: Serves a model on the cheapest GPU that fits, and asks it a question.
runtime: nodejs
main: index.ts
