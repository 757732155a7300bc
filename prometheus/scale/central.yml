# Prometheus as the central store. The rules join series from every shard, so they run only here.
#   prometheus --config.file=prometheus/scale/central.yml --storage.tsdb.path=data --web.enable-remote-write-receiver --web.listen-address=ADDRESS:9090
# Whoever reaches ADDRESS can read and write every series, so choose a private one or add --web.config.file.
global:
  evaluation_interval: 15s

rule_files: [../rules/*.yml]
