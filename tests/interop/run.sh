#!/usr/bin/env bash
# Tests swarmscope against the real programs around it. Arguments go to pytest. Needs root.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ ${1:-} != --inside ]]; then
  tests/interop/install.sh
  cargo build --locked
  # Only loopback, so nothing can call home; its own processes, so nothing outlives the run.
  exec unshare --net --mount --pid --fork --kill-child --mount-proc tests/interop/run.sh --inside "$@"
fi
shift
ip link set lo up
tools=$PWD/target/interop
PATH=$tools/venv/bin:$tools/conda/bin:$tools/cargo/bin:$PATH
pytest -q --tb=short -p no:cacheprovider -o testpaths=tests/interop --durations=5 "$@"
