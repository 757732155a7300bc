#!/usr/bin/env bash
# Tests swarmscope against the real programs around it. Arguments go to pytest. Needs root.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ ${1:-} != --inside ]]; then
  mkdir -p target
  flock --close target/install.lock tests/interop/install.sh
  # Builds the same program as `cargo test` does, so that nothing is compiled twice.
  cargo test --locked --no-run --quiet
  # Only loopback, so nothing can call home; its own processes, so nothing outlives the run.
  exec unshare --net --mount --pid --fork --kill-child --mount-proc tests/interop/run.sh --inside "$@"
fi
shift
ip link set lo up
tools=$PWD/target/interop
PATH=$tools/venv/bin:$tools/conda/bin:$tools/cargo/bin:$PATH
pytest -q --tb=short -p no:cacheprovider -o testpaths=tests/interop --durations=5 "$@"
