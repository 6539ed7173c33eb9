# Shows what a pull request does to the GPU bill, in one comment that is kept up to date. It rents nothing.
name: Preview
on: pull_request
permissions:
  contents: read
concurrency:
  group: preview-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  preview:
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
      PENDRA_API_KEY: ${{ secrets.PENDRA_API_KEY }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 26, cache: npm }
      - uses: pulumi/actions@v7 # With no command, it only installs Pulumi.
      - run: npm ci
      - run: pulumi preview --stack prod --diff
      - id: cost
        run: npx --no -- pulumi-pendra cost --stack prod --markdown --max-increase 1000 > cost.md
      # A change that is over the limit fails the job, and still gets its comment.
      - name: Comment
        if: ${{ !cancelled() && steps.cost.outcome != 'skipped' }}
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          test -s cost.md
          MARKER=$(head -n 1 cost.md)
          export MARKER
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER)))'
          id=$(gh api "$issues/$NUMBER/comments" --paginate --jq ".[] | $ours | .id" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@cost.md
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@cost.md
          fi

  # A fork and Dependabot get no secrets, so their program is previewed as a new stack against the simulator.
  # This job needs the two files that the save-catalogue command writes, so commit them.
  simulated:
    if: github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]'
    runs-on: ubuntu-latest
    env:
      PULUMI_BACKEND_URL: file://~
      PULUMI_CONFIG_PASSPHRASE: throwaway
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 26, cache: npm }
      - uses: pulumi/actions@v7 # With no command, it only installs Pulumi.
      - run: npm ci
      - run: pulumi stack init simulated
      - run: npx --no -- pulumi-pendra simulate --catalogue pendra/catalogue.json --models pendra/models.json -- pulumi preview
