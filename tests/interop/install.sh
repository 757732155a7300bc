#!/usr/bin/env bash
# Installs what the linters and the interop tests need, at the versions in pins/. The steps run side by
# side, because most wait for the network.
#
#   install.sh                         all of it, on Debian 12 and as root
#   install.sh probe|rules|page|lint   what that one needs, into target/ and without root
#   install.sh release                 what packaging/check.sh needs besides
#
# To renew the pins, remove target/interop and /opt/swarmscope-interop, and run it with PIN=1. It then
# installs the newest versions that requirements/ allows, and writes them to pins/.
set -euo pipefail
cd "$(dirname "$0")"
tools=$(realpath -m ../../target/interop)
# The pool and its workers run as an ordinary user, who may not be able to enter this checkout.
pool=/opt/swarmscope-interop
uv=("$tools/conda/bin/uv" -q --no-python-downloads)

# conda_environment NAME
conda_environment() {
  local folder=$tools/$1 specs=(-f "requirements/$1.conda") pins=pins/$1.conda
  [[ -z ${PIN:-} ]] && cmp -s "$folder/packages" <(cat "requirements/$1.conda" "$pins") && return
  [[ -n ${PIN:-} ]] || specs+=(-f "$pins")
  # Not --quiet, which hides its errors too.
  micromamba create -y -p "$folder" -c conda-forge "${specs[@]}" >/dev/null
  [[ -z ${PIN:-} ]] || find "$folder/conda-meta" -name '*.json' -printf '%f\n' |
    sed -E 's/-([^-]+)-[^-]+$/==\1/' | LC_ALL=C sort >"$pins"
  cat "requirements/$1.conda" "$pins" >"$folder/packages"
}

# python_environment FOLDER PYTHON [FLAG...]. The folder's name is that of its requirements.
python_environment() {
  local name=${1##*/} versions=()
  [[ -n ${PIN:-} ]] || versions=(-c "pins/$name.txt")
  [[ -d $1 ]] || "${uv[@]}" venv --python "$2" "$1"
  "${uv[@]}" pip install --python "$1" -r "requirements/$name.txt" "${versions[@]}" "${@:3}"
  # What conda installed is listed with a path in place of a version, and has its own pin.
  [[ -z ${PIN:-} ]] || "${uv[@]}" pip freeze --python "$1" | grep '==' >"pins/$name.txt"
}

# Debian 12 is a stable release, so its packages get only fixes.
debian_packages() {
  local packages=(busybox chromium docker.io fish fonts-dejavu-core iproute2 iptables openssl
    patchelf prometheus prometheus-alertmanager python3 rpm shellcheck slurm-client slurmctld slurmd
    systemd-container victoria-metrics)
  dpkg -s "${packages[@]}" >/dev/null 2>&1 && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
}

batch_pool() {
  debian_packages
  # After apt has its lists, from which this takes the mirror's address.
  ./unpack_debs.sh
  if [[ ! -e $pool/condor/fetched ]]; then
    ../rigs/condor_pool.sh fetch $pool/condor
    touch $pool/condor/fetched
  fi
  # Byte-compiled now, because the pool's user cannot write here and would compile at every start.
  python_environment $pool/dask /usr/bin/python3 --compile-bytecode
}

pytorch() {
  conda_environment torch
  python_environment "$tools/torch" python3
  conda_environment torch-oldest
}

cargo_tools() {
  # For the builds that run without a network.
  cargo fetch -q --locked
  # Neither Debian nor conda-forge has it. Unoptimised, it builds in a quarter of the time.
  [[ -x $tools/cargo/bin/cargo-deb ]] ||
    CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off \
      nice cargo install -q --locked --no-default-features --root "$tools/cargo" cargo-deb@3.8.0
}

grafana_types() {
  [[ -d grafana/node_modules ]] || npm ci --loglevel=error --no-fund --ignore-scripts --no-audit --prefix grafana
}

steps=()
start() {
  "$@" &
  steps+=($!)
}

# Not in the background, because the steps below use uv.
conda_environment conda
start python_environment "$tools/venv" python3
case ${1:-all} in
  page) start grafana_types ;;
  probe) start pytorch ;;
  rules)
    start ./unpack_debs.sh
    start grafana_types
    ;;
  lint)
    start conda_environment lint
    start grafana_types
    ;;
  release)
    start conda_environment old-glibc
    start apt-get install -y -qq --no-install-recommends qemu-user
    ;;
  all)
    start cargo_tools
    start conda_environment lint
    start grafana_types
    start batch_pool
    start pytorch
    start conda_environment kubernetes
    # Byte-compiled now, because Ray gives its agent only 15 s to start.
    start python_environment "$tools/flower" python3 --compile-bytecode
    start python_environment "$tools/nvflare" python3
    start python_environment "$tools/wandb" python3
    ;;
  *) echo "install.sh: $1 is none of probe, rules, page, lint and release" >&2 && exit 2 ;;
esac

status=0
for step in "${steps[@]}"; do wait "$step" || status=1; done
((status == 0))
