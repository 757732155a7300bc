apiVersion: 1
datasources:
  - name: Prometheus
    uid: swarmscope-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    isDefault: true
    jsonData:
      # Keep this equal to Prometheus's scrape_interval.
      timeInterval: 5s
