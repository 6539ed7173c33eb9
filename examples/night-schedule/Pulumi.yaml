name: night-schedule
description: A fleet that sleeps at night. Run `pulumi up` every five minutes.
runtime: nodejs
main: index.ts
