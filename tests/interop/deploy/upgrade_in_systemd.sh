#!/usr/bin/env bash
# An earlier release's .deb is upgraded. on_demand_release.py runs this inside with_systemd.sh.
set -euxo pipefail
cd /test
# shellcheck source=tests/interop/deploy/service.sh
. ./service.sh

dpkg -i earlier.deb
printf 'sd:\n  targets: gpu01\n' >>$settings
systemctl restart swarmscope
eventually serves 'swarmscope_build_info{version="0.1.0"'
cp $settings edited.yml

# With no terminal, dpkg fails if it has to ask which settings to keep.
dpkg -i new.deb
cmp edited.yml $settings
eventually serves "swarmscope_build_info{version=\"$(<version)\""
eventually serves gpu01:21900 sd
systemctl is-enabled swarmscope
