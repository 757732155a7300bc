#!/usr/bin/env bash
# Installs what the linters and the interop tests need: Debian's packages, and the rest in target/
# and /opt/swarmscope-interop.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=target/interop

packages=(busybox chromium docker.io fonts-dejavu-core iproute2 iptables openssl patchelf
  prometheus prometheus-node-exporter python3-venv shellcheck systemd-container victoria-metrics)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

python_environment() {
  [[ -d $tools/$1 ]] || python3 -m venv "$tools/$1"
  "$tools/$1/bin/pip" install -q --disable-pip-version-check -r "tests/interop/$2"
}
python_environment venv requirements.txt
python_environment flower requirements-flower.txt

[[ -x $tools/conda/bin/docker-compose ]] ||
  micromamba create -q -y -p "$PWD/$tools/conda" -c conda-forge docker-compose

# Unoptimised, because it then builds in a quarter of the time.
[[ -x $tools/cargo/bin/cargo-deb ]] ||
  CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off \
    cargo install -q --locked --no-default-features --root $tools/cargo cargo-deb@3.8.0

[[ -d tests/interop/grafana/node_modules ]] ||
  npm ci --silent --ignore-scripts --prefix tests/interop/grafana

# The pool and its workers run as an ordinary user, who may not be able to enter this checkout.
pool=/opt/swarmscope-interop
if [[ ! -e $pool/condor/fetched ]]; then
  tests/rigs/condor_pool.sh fetch $pool/condor
  touch $pool/condor/fetched
fi
[[ -d $pool/dask ]] || /usr/bin/python3 -m venv $pool/dask
$pool/dask/bin/pip install -q --disable-pip-version-check -r tests/interop/requirements-dask.txt

# For the builds that run without a network.
if ! cmp -s Cargo.lock $tools/vendored.lock; then
  cargo vendor -q --locked $tools/vendor >/dev/null
  cp Cargo.lock $tools/vendored.lock
fi
