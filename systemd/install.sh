#!/bin/sh
# For machines without dpkg. Run as root:
#   install.sh PATH_TO_SWARMSCOPE           installs or upgrades, keeping the settings
#   install.sh --node PATH_TO_SWARMSCOPE    the same without the hub's settings, which `init` adds
#   install.sh --remove                     removes all but the settings
set -eu
here=$(dirname "$0")
unit=/etc/systemd/system/swarmscope.service
settings=/etc/swarmscope/swarmscope.yml

if [ "${1:-}" = --remove ]; then
  systemctl disable --now swarmscope
  rm -f "$unit" /usr/local/bin/swarmscope
  systemctl daemon-reload
  exit
fi
offered=$here/swarmscope.yml
if [ "${1:-}" = --node ]; then
  shift
  [ ! -e "$here/node.yml" ] || offered=$here/node.yml
fi
if [ ! -f "${1:-}" ]; then
  echo "usage: $0 [--node] PATH_TO_SWARMSCOPE | --remove" >&2
  exit 2
fi

# put MODE SOURCE TARGET. By rename, which works while the old program runs, and leaves no half of
# a file on a full disk.
put() {
  if ! install -D -m "$1" "$2" "$3.new" || ! sync "$3.new"; then
    rm -f "$3.new"
    exit 1
  fi
  mv "$3.new" "$3"
}

put 755 "$1" /usr/local/bin/swarmscope
put 644 "$here/swarmscope.service" "$unit"
if [ ! -e "$settings" ]; then
  put 644 "$offered" "$settings"
  if [ -e "$here/node.yml" ] && ! cmp -s "$offered" "$here/node.yml"; then
    echo "This machine is now the hub. On every other one, use --node."
  fi
elif ! cmp -s "$offered" "$settings"; then
  echo "Kept $settings, which differs from $offered. To use that one, copy it there and restart swarmscope."
fi
systemctl daemon-reload
systemctl enable swarmscope
systemctl restart swarmscope
