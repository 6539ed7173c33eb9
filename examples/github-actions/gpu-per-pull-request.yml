# Rents a GPU for a pull request's tests, and tears it down however they end.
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
  STACK: pr-${{ github.event.number }}

jobs:
  test:
    if: github.event.action != 'closed' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PENDRA_API_KEY: ${{ secrets.PENDRA_API_KEY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22, cache: npm }
      - uses: pulumi/actions@v6 # With no command, it only installs Pulumi.
      - run: npm ci
      - run: pulumi stack select --create "$STACK"
      - run: pulumi up --yes
      - run: OPENAI_BASE_URL="$(pulumi stack output inferenceUrl)" npm test
        env:
          PENDRA_API_KEY: "" # The tests get a key that can't rent.
          OPENAI_API_KEY: ${{ secrets.PENDRA_APP_KEY }}

  # A job of its own, so that it also runs when the first was cancelled, timed out or lost its runner.
  teardown:
    needs: test
    if: always() && github.event.pull_request.head.repo.full_name == github.repository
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
      - run: pulumi stack select --create "$STACK"
      - run: pulumi cancel --yes || true # Releases the lock of a run that was killed, if there is one.
      - run: pulumi destroy --yes --remove
