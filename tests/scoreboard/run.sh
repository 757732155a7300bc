#!/usr/bin/env bash
# Scores `swarmscope why` on real PyTorch jobs with planted troubles. Needs root; see --help.
set -euo pipefail
cd "$(dirname "$0")/../.."

mkdir -p target
flock --close target/install.lock tests/interop/install.sh
# Builds the same program as `cargo test` does, so that nothing is compiled twice.
cargo test --locked --no-run --quiet
exec tests/interop/isolated.sh target/interop/venv/bin/python tests/scoreboard/score.py "$@"
