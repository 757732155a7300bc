# Prometheus as the central store. The rules join series from every shard, so they run only here.
#   prometheus --config.file=prometheus/scale/central.yml --web.enable-remote-write-receiver
global:
  evaluation_interval: 15s

rule_files: [../rules/*.yml]
