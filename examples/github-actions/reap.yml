# Drains and stops the GPUs whose expireAfter or expireWhenIdle has run out, in every stack. It stops no others.
name: Reap
on:
  schedule:
    - cron: "7,22,37,52 * * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: reap

jobs:
  reap:
    runs-on: ubuntu-latest
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PENDRA_API_KEY: ${{ secrets.PENDRA_API_KEY }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 26, cache: npm }
      - uses: pulumi/actions@v7 # With no command, it only installs Pulumi.
      - run: npm ci
      - run: npx --no -- pulumi-pendra reap --all --yes
