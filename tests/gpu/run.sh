#!/usr/bin/env bash
# Checks the rank probe on one real GPU, in under 10 minutes. Needs no root and no network.
# Usage: tests/gpu/run.sh [BINARY] [--device cpu] [--only NAME...] [--keep FOLDER]
# Without BINARY it first builds one, which takes longer.
# PYTHON names a Python, 3.10 or later, that has PyTorch.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
export PYTHONPATH=$root/tests/scoreboard${PYTHONPATH:+:$PYTHONPATH}

if [[ $# -gt 0 && $1 != -* ]]; then
  export SWARMSCOPE_BINARY=$1
  shift
else
  export SWARMSCOPE_BINARY=$root/target/debug/swarmscope
  set -- --build "$@"
fi
exec "${PYTHON:-python3}" "$root/tests/gpu/check.py" "$@"
