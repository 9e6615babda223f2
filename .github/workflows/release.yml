# Builds the packages, and tries each on its own platform. For a tag, it then publishes them.
# See docs/development/releasing.md.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "v$(cargo pkgid --package sidewire | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: .ci/run packages
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/dist

  try:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-15, npm: darwin-arm64, target: aarch64-apple-darwin }
          - { os: macos-15-intel, npm: darwin-x64, target: x86_64-apple-darwin }
          - { os: ubuntu-22.04, npm: linux-x64, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, npm: linux-arm64, target: aarch64-unknown-linux-gnu }
          - { os: windows-2025, npm: win32-x64, target: x86_64-pc-windows-gnu }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: astral-sh/setup-uv@v6
      - run: tar -xzf sidewire-*-${{ matrix.target }}.tar.gz --strip-components 1 && ./sidewire demo
      - run: npm install --global --offline ./sidewire-[0-9]*.tgz ./sidewire-${{ matrix.npm }}-*.tgz && sidewire demo
      - run: uvx --no-index --find-links . sidewire-cli demo

  publish:
    if: github.ref_type == 'tag'
    needs: try
    strategy:
      fail-fast: false
      matrix:
        to: [github, npm, pypi]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - if: matrix.to == 'github'
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
      - if: matrix.to == 'npm'
        uses: actions/setup-node@v4
        with:
          node-version: 24
      # The binaries go first, so that nobody can install the launcher without its own.
      - if: matrix.to == 'npm'
        run: |
          for package in ./sidewire-[a-z]*.tgz ./sidewire-[0-9]*.tgz; do
            name=$(tar -xzOf "$package" package/package.json | jq -r '.name + "@" + .version')
            npm view "$name" version || npm publish "$package"
          done
      - if: matrix.to == 'pypi'
        uses: astral-sh/setup-uv@v6
      - if: matrix.to == 'pypi'
        run: uv publish --trusted-publishing always ./*.whl
