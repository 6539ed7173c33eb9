name: Up
on:
  push:
    branches: [main]
permissions:
  contents: read
# One run at a time, and never cancelled: a kill during the rent request is the one way to lose a GPU.
concurrency: { group: pulumi-prod, cancel-in-progress: false }

jobs:
  up:
    runs-on: ubuntu-latest
    timeout-minutes: 120 # Allow a minute for each new GPU, and a boot.
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PENDRA_API_KEY: ${{ secrets.PENDRA_API_KEY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22, cache: npm }
      - uses: pulumi/actions@v6 # With no command, it only installs Pulumi.
      - run: npm ci
      - run: pulumi up --stack prod --yes
