# swarmscope's settings. `swarmscope --help` lists them all: flag --a.b-c is `a: {b-c: }` here.
# After a change:
#   swarmscope check --config.file=/etc/swarmscope/swarmscope.yml
#   systemctl restart swarmscope

web:
  # Every interface, so that Prometheus can scrape this node. 127.0.0.1:21900 is this machine only.
  listen-address: ":21900"
  # TLS, client certificates and passwords, in Prometheus's format: see security.md.
  # config:
  #   file: /etc/swarmscope/web.yml

# How many GPUs this node has. Fewer is a fault, even after a reboot.
# gpu:
#   expected: 8

# For a node that already runs node_exporter or dcgm-exporter:
# no-collector:
#   host: true
#   gpu: true

# The ids of Flower's SuperNodes on this machine, for `swarmscope why`:
# node:
#   participants: ["1734"]

# The rest is for the hub, the one machine that follows the manager.

# Put MANTA_TOKEN=... in /etc/swarmscope/environment, readable by root only.
# manta:
#   address: manager:50051

# flower:
#   address: localhost:8000
# ray:
#   # /tmp/ray, as the drop-in hub.conf shows it.
#   temp-dir: /run/host-tmp/ray
# runs:
#   dir: /data/runs
# tensorboard:
#   logdir: /data/events
# rounds:
#   file: /data/metrics.csv

# dask:
#   address: localhost:8787
# condor:
#   pool: collector
#   owner: [alice]

# sd:
#   targets: ["gpu[01-16]:21900"]
#   nodes-from: [manta]
#   allow: ["gpu*"]
#   # Writing a file needs the drop-in hub.conf. Prometheus can read /sd without it.
#   file: /etc/prometheus/targets/swarmscope.json
