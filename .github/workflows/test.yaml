name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      matrix:
        node: [20, 24]
    steps:
      - uses: actions/checkout@v4
        with:
          # The tests build the released agent from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # The tests fetch their servers with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: npm ci --ignore-scripts
      - run: npm run lint
      - run: npm run typecheck
      # This runs before any server is fetched, to show that it needs none.
      - run: npm run test:quick
      # Partitions are made with network namespaces, which need root.
      - run: sudo env "PATH=$PATH" CI=true npm test

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          # The tests build the released agent from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          micromamba create -y -p "$RUNNER_TEMP/tools" -c conda-forge nomad actionlint
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
      - run: actionlint
      - uses: helm/kind-action@v1
      - run: npm ci --ignore-scripts
      # The test of bare hosts builds a Debian system.
      - run: sudo apt-get install -y debian-archive-keyring
      # It needs root, and so does Nomad.
      - run: sudo env "PATH=$PATH" "KUBECONFIG=$HOME/.kube/config" CI=true npm run test:e2e
