#!/usr/bin/env bash
# Tests swarmscope against the real programs around it. Further arguments go to pytest.
#
#   run.sh probe|rules|page   one tier, as any user on Linux
#   run.sh                    every test, on Debian 12 with cgroup v1 and as root
#
# WORKERS is the number of tests that run at once. PREPARED=1 leaves out installing and building.
set -euo pipefail
cd "$(dirname "$0")/../.."
refuse() { echo "run.sh: $1" >&2 && exit 2; }

tier=${1:-}
case $tier in
  probe) files=(tests/interop/test_{pytorch*,guard,redaction}.py) ;;
  rules) files=(tests/interop/test_{dashboards,fault_alerts,gpus,healthy_week,ranks_cases,ranks_windows,why}.py) ;;
  page) files=(tests/interop/test_page*.py) ;;
  *) tier= ;;
esac
[[ -z $tier ]] || shift
if [[ -z $tier ]] && [[ $EUID != 0 || ! -e /sys/fs/cgroup/cpu/cpu.shares ]]; then
  refuse "the whole suite needs root and cgroup v1; \`run.sh probe\`, \`run.sh rules\` and \`run.sh page\` need neither"
fi
[[ $tier != page ]] || command -v chromium >/dev/null || refuse "the page's tests need chromium on the PATH; install it"

if [[ -z ${PREPARED:-} ]]; then
  mkdir -p target
  flock --close target/install.lock tests/interop/install.sh "${tier:-all}"
  # Builds the same program as `cargo test` does, so that nothing is compiled twice.
  cargo test --locked --no-run --quiet
fi
tests/interop/isolated.sh true || refuse "cannot make namespaces; install iproute2, and allow unprivileged user namespaces"

tools=$PWD/target/interop
PATH=$tools/venv/bin:$tools/conda/bin:$tools/cargo/bin:$tools/prometheus2/usr/bin:$PATH

if [[ -n $tier ]]; then
  : "${WORKERS:=$(nproc)}"
else
  # More workers than cores, because most tests wait. Each worker makes its own cgroup beneath this
  # one, so that no test can starve another.
  : "${WORKERS:=7}"
  CPU_GROUP=$(mktemp -d -p "/sys/fs/cgroup/cpu$(sed -n 's/^[0-9]*:cpu://p' /proc/self/cgroup)")
  export CPU_GROUP
  chmod 755 "$CPU_GROUP"
  trap 'find "$CPU_GROUP" -depth -type d -exec rmdir {} + || true' EXIT
fi
# Each worker is isolated, so fixed ports never clash.
workers=(--tx "$WORKERS*popen//python=tests/interop/isolated.sh python" --dist loadgroup --no-loadscope-reorder)

run_tests() (
  [[ -n $tier ]] || echo $BASHPID >"$CPU_GROUP/cgroup.procs"
  exec tests/interop/isolated.sh pytest -q --tb=short --strict-markers -p no:cacheprovider \
    --durations=10 "$@"
)

if [[ -n $tier ]]; then
  run_tests "${workers[@]}" "${files[@]}" "$@"
elif (($#)); then
  run_tests "${workers[@]}" -o testpaths=tests/interop "$@"
else
  status=0
  run_tests tests/interop -m alone || status=1
  run_tests tests/interop "${workers[@]}" -m "not alone" || status=1
  ((status == 0))
fi
