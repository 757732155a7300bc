# For a node that cannot be reached, as behind NAT: it scrapes itself and writes to a central store.
#   prometheus --config.file=prometheus/scale/agent.yml --agent --storage.agent.path=data-agent --web.listen-address=127.0.0.1:9090
# Before Prometheus 3.0, --agent is --enable-feature=agent.
global:
  scrape_interval: 15s
  scrape_timeout: 10s
  external_labels:
    # Lets the NodeSilent alert watch this node.
    via: agent

scrape_configs:
  - job_name: swarmscope
    static_configs:
      - targets: ["127.0.0.1:21900"]
        labels:
          # Must differ on every node, since they all have the same address.
          instance: this-node.example

remote_write:
  # Across the internet, use https and add basic_auth or tls_config.
  - url: http://store.example:8428/api/v1/write
