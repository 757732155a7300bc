# prometheus --config.file=prometheus/prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090
global:
  scrape_interval: 5s
  scrape_timeout: 4s
  evaluation_interval: 15s

rule_files: [rules/*.yml]

# To send the alerts on, start Alertmanager with alertmanager.yml and add:
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: swarmscope
    # Prometheus notices changes to these files by itself.
    file_sd_configs:
      - files: [targets/*.json, targets/*.yml]
    # The nodes and endpoints that the hub knows of. A target in both lists is scraped once.
    http_sd_configs:
      - url: http://127.0.0.1:21900/sd
        refresh_interval: 5s
