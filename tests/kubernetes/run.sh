#!/usr/bin/env bash
# Runs the chart's pod beside a real kubelet and a real Slurm, in an emulated machine with cgroup v2,
# and compares its figures with theirs. Usage: run.sh [BINARY]. Needs what the interop tests need.
set -euo pipefail
cd "$(dirname "$0")/../.."
tests/interop/install.sh
tests/rigs/install_vm.sh
(($#)) || cargo build --locked --release
binary=$(realpath "${1:-target/release/swarmscope}")

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export PYTHONPATH=$PWD/tests/interop PYTHONDONTWRITEBYTECODE=1
python=$PWD/target/interop/venv/bin/python
# Helm and the compiler would take minutes in the emulated machine.
"$python" tests/kubernetes/prepare.py "$binary" "$work"
GPUS=$(echo GPU-fa4e0000-0000-4000-8000-00000000000{4,5,6,7}) PYTHON=$PWD/target/interop/flower/bin/python \
  VM_CPUS=2 VM_MEMORY=4G VM_SECONDS=1500 VM_ENV=PYTHONDONTWRITEBYTECODE \
  tests/rigs/kubernetes/with_kubelet.sh "$python" -u tests/kubernetes/compare.py "$work"
