#!/usr/bin/env bash
# Unpacks current programs from Debian's later suites into target/. Debian 12's own are years old.
set -euo pipefail
tools=$(dirname "$0")/../../target/interop

# unpack FOLDER SUITE PACKAGE...
unpack() (
  [[ -d $tools/$1/usr/bin ]] && exit
  target=$(realpath -m "$tools/$1")
  # With lists of its own, so that this machine's packages stay as they are.
  state=$(mktemp -d)
  trap 'rm -r "$state"' EXIT
  cd "$state"
  mkdir -p lists/partial "$target"
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >sources.list
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Dir::State::status=/dev/null
    -o APT::Sandbox::User=root -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false)
  "${apt[@]}" update
  "${apt[@]}" download "${@:3}"
  for package in *.deb; do dpkg-deb -x "$package" unpacked; done
  mv unpacked/usr "$target"
)

unpack node_exporter testing prometheus-node-exporter
unpack node_exporter_12 bookworm prometheus-node-exporter
unpack prometheus3 unstable prometheus promtool
