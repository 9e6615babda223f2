name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      # The other two steps, `recordings` and `llama`, need files that are not in the repository.
      - run: .ci/run lint targets test terminal agents differential installs dashboards

  # From source, with each platform's own compiler.
  native:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, ubuntu-24.04-arm, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install ${{ env.RUSTUP_TOOLCHAIN }} --profile minimal
      - if: runner.os == 'Windows'
        uses: ilammy/setup-nasm@v1
      - run: cargo run --locked -- demo
