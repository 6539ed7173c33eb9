# Fails when a GPU was stopped outside Pulumi, or one is billing that no stack holds.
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
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22, cache: npm }
      - uses: pulumi/actions@v6 # With no command, it only installs Pulumi.
      - run: npm ci
      - run: pulumi preview --stack prod --expect-no-changes
      - name: Look for orphans among all the project's stacks
        if: ${{ !cancelled() }}
        shell: bash
        run: |
          pulumi stack ls --json | jq -r '"--stack=" + .[].name' > stacks.txt
          mapfile -t stacks < stacks.txt
          npx --no -- pulumi-pendra orphans "${stacks[@]}"
