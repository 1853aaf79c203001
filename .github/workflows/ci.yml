name: CI

on:
  push:
    branches: [main]
  pull_request:
    # The cache lines are in the description, so an edit to it has to be checked again.
    types: [opened, edited, reopened, synchronize]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # .ci/run expects root on Debian 12. Some tests make a network namespace, which Docker's default profiles forbid.
    # So does Ubuntu 24.04, to a process without SYS_ADMIN.
    container:
      image: rust:1.95-bookworm
      options: --init --cap-add SYS_ADMIN --security-opt seccomp=unconfined --security-opt apparmor=unconfined
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  cache-lines:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - name: Check the commit messages and the description
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          DESCRIPTION: ${{ github.event.pull_request.body }}
        run: |
          scripts/check-cache-lines "$BASE"
          scripts/check-cache-lines "$BASE" - <<<"$DESCRIPTION"

  workflows:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
