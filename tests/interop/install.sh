#!/usr/bin/env bash
# Installs what the linters and the interop tests need: Debian's packages, and the rest in target/
# and /opt/swarmscope-interop. The steps run side by side, because most wait for the network.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=$PWD/target/interop
# The pool and its workers run as an ordinary user, who may not be able to enter this checkout.
pool=/opt/swarmscope-interop

# conda_environment NAME PACKAGE...
conda_environment() {
  local folder=$tools/$1
  [[ -e $folder/packages && $(<"$folder/packages") == "${*:2}" ]] && return
  micromamba create -q -y -p "$folder" -c conda-forge "${@:2}"
  echo "${*:2}" >"$folder/packages"
}

# python_environment FOLDER PYTHON REQUIREMENTS [FLAG...]
python_environment() {
  local uv=("$tools/conda/bin/uv" -q --no-python-downloads)
  [[ -d $1 ]] || "${uv[@]}" venv --python "$2" "$1"
  "${uv[@]}" pip install --python "$1" -r "tests/interop/$3" "${@:4}"
}

debian_packages() {
  local packages=(busybox chromium docker.io fish fonts-dejavu-core iproute2 iptables openssl
    patchelf prometheus prometheus-alertmanager python3 shellcheck slurm-client slurmctld slurmd
    systemd-container victoria-metrics)
  dpkg -s "${packages[@]}" >/dev/null 2>&1 && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
}

batch_pool() {
  debian_packages
  tests/interop/install_current.sh
  if [[ ! -e $pool/condor/fetched ]]; then
    tests/rigs/condor_pool.sh fetch $pool/condor
    touch $pool/condor/fetched
  fi
  # Byte-compiled now, because the pool's user cannot write here and would compile at every start.
  python_environment $pool/dask /usr/bin/python3 requirements-dask.txt --compile-bytecode
}

pytorch() {
  conda_environment torch python=3.11 pip numpy 'pytorch=2.13.0=cpu_generic*'
  python_environment "$tools/torch" python3 requirements-torch.txt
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
  [[ -d tests/interop/grafana/node_modules ]] ||
    npm ci --silent --ignore-scripts --no-audit --prefix tests/interop/grafana
}

cargo_tools & steps=($!)
grafana_types & steps+=($!)
# Not in the background, because the steps below use uv.
conda_environment conda docker-compose uv
batch_pool & steps+=($!)
pytorch & steps+=($!)
conda_environment kubernetes kubernetes-helm=4.2.0 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 & steps+=($!)
python_environment "$tools/venv" python3 requirements.txt & steps+=($!)
# Byte-compiled now, because Ray gives its agent only 15 s to start.
python_environment "$tools/flower" python3 requirements-flower.txt --compile-bytecode & steps+=($!)
python_environment "$tools/nvflare" python3 requirements-nvflare.txt & steps+=($!)
python_environment "$tools/wandb" python3 requirements-wandb.txt & steps+=($!)

status=0
for step in "${steps[@]}"; do wait "$step" || status=1; done
((status == 0))
