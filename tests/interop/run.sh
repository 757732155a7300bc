#!/usr/bin/env bash
# Tests swarmscope against the real programs around it. Arguments go to pytest. Needs root.
set -euo pipefail
cd "$(dirname "$0")/../.."

mkdir -p target
flock --close target/install.lock tests/interop/install.sh
# Builds the same program as `cargo test` does, so that nothing is compiled twice.
cargo test --locked --no-run --quiet

tools=$PWD/target/interop
PATH=$tools/venv/bin:$tools/conda/bin:$tools/cargo/bin:$PATH
# More workers than cores, because most tests wait. Each is isolated, so fixed ports never clash.
workers=(--tx "7*popen//python=tests/interop/isolated.sh python" --dist loadgroup --no-loadscope-reorder)
# The workers make their own cgroups beneath this one, so that no test can starve another.
group=$(mktemp -d -p "/sys/fs/cgroup/cpu$(sed -n 's/^[0-9]*:cpu://p' /proc/self/cgroup)")
chmod 755 "$group"
trap 'find "$group" -depth -type d -exec rmdir {} + || true' EXIT

run_tests() (
  echo $BASHPID >"$group/cgroup.procs"
  exec tests/interop/isolated.sh pytest -q --tb=short --strict-markers -p no:cacheprovider \
    -o testpaths=tests/interop --durations=10 "$@"
)

if (($#)); then
  run_tests "${workers[@]}" "$@"
else
  status=0
  run_tests -m alone || status=1
  run_tests "${workers[@]}" -m "not alone" || status=1
  ((status == 0))
fi
