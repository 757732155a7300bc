#!/usr/bin/env bash
# Tests the files that release.sh has built into dist/. Needs what the interop tests need, on x86-64.
set -euo pipefail
cd "$(dirname "$0")/.."
# The release whose .deb must be upgradable.
earlier=74d0057
tools=$PWD/target/interop

tests/interop/install.sh
tests/interop/install.sh release
if [[ ! -e $tools/$earlier.deb ]]; then
  work=$(mktemp -d)
  trap 'rm -r "$work"' EXIT
  git archive $earlier | tar -C "$work" -x
  (cd "$work" && "$tools/cargo/bin/cargo-deb" --locked --profile=dev --fast -o "$tools/$earlier.deb")
fi
EARLIER_DEB=$tools/$earlier.deb PREPARED=1 WORKERS=1 tests/interop/run.sh tests/interop/on_demand_release.py "$@"
