# Keeps each rental's owner, placement and cost in gpu-ledger.jsonl, on the branch gpu-ledger. Anyone who can read
# the repository can read that file, so use a private one.
name: Ledger
on:
  schedule:
    # Pendra shows only this month's bill, and GitHub can start a run late, so this is well before midnight.
    - cron: "13 23 * * *"
  workflow_dispatch:
permissions:
  contents: write
concurrency: ledger

jobs:
  merge:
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
      - name: Merge and commit
        shell: bash
        run: |
          branch=$(git ls-remote --heads origin gpu-ledger)
          if [ -n "$branch" ]; then
            git fetch --depth 1 origin gpu-ledger
            git worktree add --detach books FETCH_HEAD
          else
            git worktree add --detach books
            git -C books switch --orphan gpu-ledger
          fi
          # A damaged line fails the job, but tonight's figures are saved first.
          code=0
          npx --no -- pulumi-pendra report --all --ledger books/gpu-ledger.jsonl --days 1 > /dev/null || code=$?
          cd books
          git add gpu-ledger.jsonl
          if ! git diff --cached --quiet; then
            git -c user.name=ledger -c user.email=ledger@example.invalid commit --message "Merge the GPU bill"
            git push origin HEAD:refs/heads/gpu-ledger
          fi
          exit "$code"
