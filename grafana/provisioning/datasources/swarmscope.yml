apiVersion: 1
datasources:
  - name: Prometheus
    uid: swarmscope-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    isDefault: true
    jsonData:
      # At least the longest scrape_interval in use, or rates have gaps. prometheus/scale/ has 15s.
      timeInterval: 15s
