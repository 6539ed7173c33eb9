name: scaled-fleet
description: A fleet that follows its load. Run `pulumi up` every five minutes.
runtime: nodejs
main: index.ts
