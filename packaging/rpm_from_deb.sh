#!/usr/bin/env bash
# Makes an RPM of a .deb's files, so that the two cannot differ. Needs dpkg-deb and rpmbuild.
#
#   rpm_from_deb.sh DEB ARCH FOLDER
set -euo pipefail
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
dpkg-deb -x "$1" "$work/files"
version=$(dpkg-deb -f "$1" Version)

# Only folders of our own belong to the package. The others are the system's.
find "$work/files" -mindepth 1 \
  -type d -path "$work/files*/swarmscope*" -printf '%%dir /%P\n' -o \
  -type f -path "$work/files/etc/*" -printf '%%config(noreplace) /%P\n' -o \
  ! -type d -printf '/%P\n' >"$work/list"

rpmbuild -bb --quiet --target "$2-linux" "$(dirname "$0")/swarmscope.spec" \
  --define "_topdir $work" --define "_tmppath $work" --define "_rpmdir $(realpath "$3")" \
  --define "deb_version ${version%-*}" --define "deb_revision ${version##*-}"
