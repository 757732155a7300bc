# prometheus --config.file=prometheus/prometheus.yml
global:
  scrape_interval: 5s
  scrape_timeout: 4s
  evaluation_interval: 15s

scrape_configs:
  - job_name: swarmscope
    # Prometheus notices changes to these files by itself.
    file_sd_configs:
      - files: [targets/*.json, targets/*.yml]
