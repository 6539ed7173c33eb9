# Fails when a GPU has stopped or can't serve, or one is billing that no stack holds. It stops nothing: such a
# rental may be a person's, or in a stack that this token can't read, so find its owner first.
name: Drift and orphans
on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  check:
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
      # `pulumi preview --expect-no-changes` would also fail whenever the load gives a scaled fleet a new size.
      - name: Look for drift
        run: |
          npx --no -- pulumi-pendra status --stack prod
      # Pendra lists the whole organisation's rentals, so the stacks of every project are read.
      - name: Look for orphans
        if: ${{ !cancelled() }}
        run: |
          npx --no -- pulumi-pendra orphans --all
