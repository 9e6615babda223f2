name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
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
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Allow the user namespaces of .ci/isolated
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends fish zsh
      # The other two steps, `recordings` and `llama`, need files that are not in the repository.
      - run: .ci/run lint test terminal agents differential archive dashboards

  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/archive
      - run: target/release/sidewire demo
      - uses: actions/upload-artifact@v4
        with:
          name: sidewire-${{ runner.os }}-${{ runner.arch }}
          path: target/dist/*.tar.gz
