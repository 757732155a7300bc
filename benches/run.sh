#!/usr/bin/env bash
# Measures swarmscope beside its peers, and prints the ratios. Needs Debian 12 and root.
# Usage: benches/run.sh [--binary FILE] [NAME...]; --help lists the names.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/target/bench

if [[ ${1:-} != --inside ]]; then
  packages=(chromium curl iproute2 libdrm-dev libprotobuf-dev prometheus protobuf-compiler python3-venv wrk)
  if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
  fi
  tests/interop/unpack_debs.sh
  [[ -d $tools/venv ]] || python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install -q --disable-pip-version-check -r benches/requirements.txt
  [[ -x $tools/cargo/bin/all-smi ]] || cargo install -q --locked --root "$tools/cargo" all-smi@0.22.0
  if [[ " $* " =~ \ (probe|diagnosis|attach)\  ]]; then
    [[ -d $tools/torch ]] ||
      micromamba create -q -y -p "$tools/torch" -c conda-forge python=3.11 pip numpy 'pytorch=2.13.0=cpu_generic*'
    "$tools/torch/bin/pip" install -q --disable-pip-version-check --root-user-action=ignore \
      traceml-ai==0.5.0 tabulate==0.10.0
  fi
  cargo build --locked --release
  # Only loopback, so that no peer can call home.
  exec unshare --net --mount --pid --fork --kill-child --mount-proc benches/run.sh --inside "$@"
fi
ip link set lo up
PATH=$tools/venv/bin:$tools/cargo/bin:$PATH PYTHONPATH=tests/interop:tests/scoreboard \
  python benches/main.py "${@:2}"
