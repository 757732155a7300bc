#!/usr/bin/env bash
# A hub with every source, installed as `init` says. test_deploy.py runs the sources outside.
set -euxo pipefail
cd /test
# shellcheck source=tests/interop/deploy/service.sh
. ./service.sh

install -D -m 600 environment /etc/swarmscope/environment
install -d -g prometheus -m 2775 /etc/prometheus/targets
cp bundle/systemd/hub.conf $drop_ins
mkdir /tmp/ray
echo '[{"labels": {"job": "ray"}, "targets": ["127.0.0.1:8787"]}]' >/tmp/ray/prom_metrics_service_discovery.json
bundle/systemd/install.sh bundle/image/swarmscope

eventually serves '"ray"' sd
for source in manta flower tensorboard rounds_file runs_dir ranks dask condor ray discovery gpu host; do
  eventually serves "swarmscope_source_up{source=\"$source\"} 1"
done
for source in manta tensorboard rounds_file runs_dir ranks; do
  eventually serves "source=\"$source\",name="
done
eventually serves 'swarmscope_condor_held_jobs{'
eventually serves gpu01:21900 sd

: A Flower log takes the place of the SuperLink
echo SWARMSCOPE_FLOWER_LOG=/test/fixtures/flower/sim-legacy.log >>/etc/swarmscope/environment
sed -i '/^flower:/,+1d' $settings
systemctl restart swarmscope
eventually serves 'source="flower",name='

: A node follows no manager
rm $settings /etc/swarmscope/environment
bundle/systemd/install.sh --node bundle/image/swarmscope
eventually serves 'swarmscope_gpus_working 8'
if serves 'source="manta"'; then exit 1; fi
