# Destroys any stack that gpu-per-pull-request.yml left behind. That workflow can't be relied on to try again
# when the pull request closes, since GitHub starts no run for one that has a merge conflict.
name: Tear down leftover GPUs
on:
  schedule:
    - cron: "43 * * * *"
  workflow_dispatch:
permissions:
  contents: read
env:
  ORGANISATION: your-organisation # As in gpu-per-pull-request.yml. A token may reach the stacks of several.
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}

jobs:
  find:
    runs-on: ubuntu-latest
    outputs:
      numbers: ${{ steps.find.outputs.numbers }}
    steps:
      - uses: actions/checkout@v7
      - uses: pulumi/actions@v7 # With no command, it only installs Pulumi.
      - name: List this project's pull request stacks whose last update began over two hours ago
        id: find
        shell: bash
        run: |
          names=$(pulumi stack ls --organization "$ORGANISATION" --json | jq -r '.[].name | select(test("(^|/)pr-[0-9]+$"))')
          for name in $names; do
            # The list gives no time for a stack that is updating, or whose update was killed, but the history does.
            pulumi stack history --stack "$name" --page-size 1 --json | jq --arg name "$name" '.[0] // empty
              | select(.startTime < (now - 7200 | todate)) | $name | capture("(?<n>[0-9]+)$").n'
          done > stale.json
          echo "numbers=$(jq -cs . stale.json)" >> "$GITHUB_OUTPUT"

  teardown:
    needs: find
    if: needs.find.outputs.numbers != '[]'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        number: ${{ fromJSON(needs.find.outputs.numbers) }}
    # The pull request's own group, so that this waits for any tests that are using the GPU.
    concurrency:
      group: gpu-${{ matrix.number }}
      cancel-in-progress: false
    env:
      PENDRA_API_KEY: ${{ secrets.PENDRA_API_KEY }}
      NUMBER: ${{ matrix.number }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 26, cache: npm }
      - uses: pulumi/actions@v7
      - run: npm ci
      - run: pulumi stack select --create "$ORGANISATION/pr-$NUMBER"
      - run: pulumi cancel --yes || true # Releases the lock of a run that was killed, if there is one.
      # recover stops any rental that such a run lost. If it fails, the other GPUs must still stop, but the stack
      # is kept, because it holds the only proof of whose the lost rental is.
      - name: Tear down
        shell: bash
        run: |
          if npx --no -- pulumi-pendra recover --yes; then
            exec pulumi destroy --yes --remove
          fi
          pulumi destroy --yes
          echo "::error::recover failed, so a GPU may still be billing. The stack was kept."
          exit 1
