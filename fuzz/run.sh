#!/usr/bin/env bash
# Fuzzes each parser for SECONDS (default 180), or only the TARGETs. Needs cargo-fuzz.
# Usage: fuzz/run.sh [SECONDS [TARGET...]]. Put a finding in tests/fixtures/fuzz/TARGET to keep it as a test.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-180}
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(cargo fuzz list)

declare -A recorded=([dask]=dask [flower_frames]=flower [flower_log]=flower [procfs]=host/proc
  [sysfs]=host/sys [tensorboard]=tensorboard)
status=0
for target in "${targets[@]}"; do
  mkdir -p "fuzz/corpus/$target"
  seeds=()
  for folder in "fuzz/$target" "${recorded[$target]:-none}"; do
    if [[ -d tests/fixtures/$folder ]]; then seeds+=("tests/fixtures/$folder"); fi
  done
  # No sanitizer, so that stable Rust will do: the parsers have no unsafe code.
  cargo fuzz run --sanitizer none --codegen-units 16 "$target" "fuzz/corpus/$target" "${seeds[@]}" -- \
    -max_total_time="$seconds" -max_len=4096 -timeout=10 -rss_limit_mb=512 || status=1
done
exit $status
