# Sizes each scaled fleet for its load, and replaces GPUs that have died, every five minutes. GitHub can start a
# scheduled run late, or drop it, so give a load that you can foresee a window in the fleet's schedule.
name: Scale
on:
  schedule:
    - cron: "2-59/5 * * * *"
  workflow_dispatch:
permissions:
  contents: read
# The group of up.yml, so that one run at a time deploys. Disable this workflow before you run `up` by hand.
concurrency: { group: pulumi-prod, cancel-in-progress: false }

jobs:
  scale:
    runs-on: ubuntu-latest
    timeout-minutes: 120 # Allow a minute for each new GPU, and a boot.
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PENDRA_API_KEY: ${{ secrets.PENDRA_API_KEY }}
    steps:
      # The branch's head, so that a run which waited, or is run again, doesn't undo a later commit.
      - uses: actions/checkout@v7
        with: { ref: main }
      - uses: actions/setup-node@v7
        with: { node-version: 26, cache: npm }
      - uses: pulumi/actions@v7 # With no command, it only installs Pulumi.
      - run: npm ci
      - name: Update, unless nothing would change
        shell: bash
        run: |
          pulumi stack select prod
          pulumi cancel --yes || true # Releases the lock of a run that was killed, if there is one.
          if pulumi preview --expect-no-changes; then
            # Such a run may have lost a rental that the fleet no longer needs, which no preview shows.
            exec npx --no -- pulumi-pendra recover --yes
          fi
          exec pulumi up --yes
