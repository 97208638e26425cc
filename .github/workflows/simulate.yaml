name: simulate

on:
  schedule:
    - cron: '17 3 * * *'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The tests run the same seeds every time. Each run of this workflow takes a range that no earlier run has had.
  fresh-seeds:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - run: npm ci --ignore-scripts
      - name: Run the simulator
        env:
          SEEDS: 100000
          # Runs by hand usually start at seed 1.
          FIRST_SEED: 10000000
        run: |
          from=$((FIRST_SEED + GITHUB_RUN_NUMBER * SEEDS))
          echo "To repeat this run, at commit $GITHUB_SHA: npm run simulate -- --from $from --seeds $SEEDS" | tee -a "$GITHUB_STEP_SUMMARY"
          npm run simulate -- --from "$from" --seeds "$SEEDS"
