#!/usr/bin/env bash
# Installs what the linters and the interop tests need: Debian's packages, and the rest in target/.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=target/interop

packages=(iproute2 prometheus prometheus-node-exporter shellcheck)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

[[ -d $tools/venv ]] || python3 -m venv $tools/venv
$tools/venv/bin/pip install -q --disable-pip-version-check -r tests/interop/requirements.txt
