# One of several scrapers that split the targets between them, and write to a central store.
# Give each a copy with its own number in both marked places, and the same lists of targets.
#   prometheus --config.file=prometheus/scale/shard.yml --agent --storage.agent.path=data-agent --web.listen-address=127.0.0.1:9090
# Before Prometheus 3.0, --agent is --enable-feature=agent.
global:
  scrape_interval: 15s
  scrape_timeout: 10s
  external_labels:
    shard: "0" # this shard's number

scrape_configs:
  - job_name: swarmscope
    file_sd_configs:
      - files: [../targets/*.json, ../targets/*.yml]
    http_sd_configs:
      - url: http://127.0.0.1:21900/sd
        refresh_interval: 15s
    relabel_configs:
      - source_labels: [__address__]
        action: hashmod
        modulus: 2 # how many shards there are
        target_label: __tmp_shard
      - source_labels: [__tmp_shard]
        action: keep
        regex: "0" # this shard's number

remote_write:
  - url: http://store.example:8428/api/v1/write
