name: health-and-spend
description: Reads worker health and this month's spend. It rents nothing.
runtime: nodejs
main: index.ts
