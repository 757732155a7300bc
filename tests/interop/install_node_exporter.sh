#!/usr/bin/env bash
# Unpacks a current node_exporter from Debian's testing suite into target/. Debian 12's is years old.
set -euo pipefail
target=$(dirname "$0")/../../target/interop/node_exporter
[[ -x $target/usr/bin/prometheus-node-exporter ]] && exit
mkdir -p "$target"
target=$(realpath "$target")

# With lists of its own, so that this machine's packages stay as they are.
state=$(mktemp -d)
trap 'rm -r "$state"' EXIT
cd "$state"
mkdir -p lists/partial
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror testing main" >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
  -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Dir::State::status=/dev/null
  -o APT::Sandbox::User=root -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false)
"${apt[@]}" update
"${apt[@]}" download prometheus-node-exporter
dpkg-deb -x prometheus-node-exporter_*.deb "$target"
