#!/usr/bin/env bash
# Unpacks the builds of Prometheus and node_exporter that pins/debs.txt names into target/interop.
# Needs no root. DEBIAN_MIRROR is the address of a Debian mirror, and defaults to the one that apt uses.
set -euo pipefail
cd "$(dirname "$0")"
tools=../../target/interop
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

grep -v '^#' pins/debs.txt | while read -r folder file checksum; do
  [[ -e $tools/$folder/$checksum ]] && continue
  # shellcheck disable=SC2016
  : "${DEBIAN_MIRROR:=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p)}"
  : "${DEBIAN_MIRROR:?apt knows no Debian mirror here; set this variable to the address of one}"
  if ! curl -fsSL --retry 3 -o "$work/deb" "${DEBIAN_MIRROR%/}/pool/main/$file"; then
    echo "Cannot download $file. If Debian has replaced it, name its successor in tests/interop/pins/debs.txt." >&2
    exit 1
  fi
  sha256sum --quiet -c <<<"$checksum $work/deb"
  mkdir -p "$tools/$folder"
  ar p "$work/deb" data.tar.xz | tar -C "$tools/$folder" -xJ ./usr
  touch "$tools/$folder/$checksum"
done
