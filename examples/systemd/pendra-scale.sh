#!/usr/bin/env bash
# Deploys the head of main to the stack prod, unless nothing would change. Run it in a clone of your project that
# nothing else uses, because it discards changes there. Install it outside that clone.
set -euo pipefail

# If the fetch fails, so does the run: an old checkout would undo whatever has been deployed since.
git fetch origin main
git checkout --force --detach FETCH_HEAD
npm ci
pulumi stack select prod

# `pulumi cancel` would break someone else's update, so it runs only after one of ours was cut short.
unfinished=.git/pendra-scale-unfinished
if [ -e "$unfinished" ]; then pulumi cancel --yes || true; fi
touch "$unfinished"

code=0
if pulumi preview --expect-no-changes; then
  # A run that was cut short may have lost a rental that the fleet no longer needs, which no preview shows.
  npx --no -- pulumi-pendra recover --yes || code=$?
else
  pulumi up --yes || code=$?
fi
# A code above 128 can mean that a signal ended the command, which leaves its lock. 255 is Pulumi's own failure.
if [ "$code" -le 128 ] || [ "$code" -eq 255 ]; then rm "$unfinished"; fi
exit "$code"
