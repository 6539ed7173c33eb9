name: Up
on:
  push:
    branches: [main]
permissions:
  contents: read
# One run at a time. A new commit waits, since a run that is cancelled leaves its rollout half done.
concurrency: { group: pulumi-prod, cancel-in-progress: false }

jobs:
  up:
    runs-on: ubuntu-latest
    timeout-minutes: 120 # Allow a minute for each new GPU, and a boot.
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PENDRA_API_KEY: ${{ secrets.PENDRA_API_KEY }}
    steps:
      # The branch's head, so that a run which waited, or is run again, doesn't deploy an older commit.
      - uses: actions/checkout@v7
        with: { ref: main }
      - uses: actions/setup-node@v7
        with: { node-version: 26, cache: npm }
      - uses: pulumi/actions@v7 # With no command, it only installs Pulumi.
      - run: npm ci
      # Releases the lock of a run that was killed. It would also break a live update, so deploy only from this group.
      - run: pulumi cancel --stack prod --yes || true
      # GitHub signals only a cancelled step's shell, so Pulumi takes the shell's place.
      - run: exec pulumi up --stack prod --yes
