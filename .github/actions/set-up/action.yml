name: Set up
description: What .ci/run needs on Ubuntu, and may not install there by itself

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: "3.11"
    - uses: mamba-org/setup-micromamba@v2
    - shell: bash
      run: >-
        rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
        --target aarch64-apple-darwin,aarch64-unknown-linux-gnu,x86_64-apple-darwin,x86_64-pc-windows-gnu
    - name: Allow the user namespaces of .ci/isolated
      shell: bash
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - shell: bash
      run: >-
        sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends
        bubblewrap fish gcc-mingw-w64-x86-64-win32 nasm socat zsh
