name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.command }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/lint
          - cargo test --locked
          - tests/interop/run.sh probe
          - tests/interop/run.sh rules
          - tests/interop/run.sh page
    container:
      image: rust:1.95.0-bookworm
      # The interop tests make network namespaces.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - name: Install Debian's packages
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update
          apt-get install -y --no-install-recommends chromium fonts-dejavu-core iproute2 npm shellcheck
          rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ${{ matrix.command }}

  # The whole suite needs cgroup v1, which GitHub's own machines lack. It runs as root, so it never
  # runs for a pull request.
  whole:
    name: .ci/run
    if: github.event_name == 'push' && vars.WHOLE_SUITE_RUNNER != ''
    runs-on: ${{ vars.WHOLE_SUITE_RUNNER }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
