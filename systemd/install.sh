#!/bin/sh
# For machines without dpkg. Run as root:
#   install.sh PATH_TO_SWARMSCOPE    installs or upgrades, keeping the settings
#   install.sh --remove              removes all but the settings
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
if [ ! -f "${1:-}" ]; then
  echo "usage: $0 PATH_TO_SWARMSCOPE | --remove" >&2
  exit 2
fi

# By rename, which works while the old program runs.
install -D -m 755 "$1" /usr/local/bin/swarmscope.new
mv /usr/local/bin/swarmscope.new /usr/local/bin/swarmscope
install -m 644 "$here/swarmscope.service" "$unit"
[ -e "$settings" ] || install -D -m 644 "$here/swarmscope.yml" "$settings"
systemctl daemon-reload
systemctl enable swarmscope
systemctl restart swarmscope
