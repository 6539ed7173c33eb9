# Rents a GPU for a pull request's tests, and tears it down however they end.
# Use it with leftover-teardown.yml, which catches a teardown that failed or never ran.
name: GPU tests
on:
  pull_request:
    types: [opened, synchronize, reopened, closed]
permissions:
  contents: read
concurrency:
  group: gpu-${{ github.event.number }}
  cancel-in-progress: false
env:
  STACK: your-organisation/pr-${{ github.event.number }}

jobs:
  test:
    # Runs for a fork or for Dependabot get no secrets.
    if: >-
      github.event.action != 'closed'
      && github.event.pull_request.head.repo.full_name == github.repository
      && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PENDRA_API_KEY: ${{ secrets.PENDRA_API_KEY }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 26, cache: npm }
      - uses: pulumi/actions@v7 # With no command, it only installs Pulumi.
      - run: npm ci
      - run: pulumi stack select --create "$STACK"
      - run: pulumi cancel --yes || true # Releases the lock of a run that was killed, if there is one.
      # GitHub signals only a cancelled step's shell, so Pulumi takes the shell's place.
      - run: exec pulumi up --yes
      - run: OPENAI_BASE_URL="$(pulumi stack output inferenceUrl)" npm test
        env:
          PENDRA_API_KEY: "" # The tests get a key that can't rent.
          OPENAI_API_KEY: ${{ secrets.PENDRA_APP_KEY }}

  # A job of its own, so that it also runs when the first was cancelled, timed out or lost its runner.
  teardown:
    needs: test
    if: >-
      always()
      && github.event.pull_request.head.repo.full_name == github.repository
      && github.actor != 'dependabot[bot]'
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
      - run: pulumi stack select --create "$STACK"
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
