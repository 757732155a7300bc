apiVersion: 1
providers:
  - name: swarmscope
    type: file
    folder: swarmscope
    allowUiUpdates: false
    updateIntervalSeconds: 30
    options:
      path: /etc/grafana/dashboards
