apiVersion: v2
name: swarmscope
description: Host, GPU and pod metrics for training clusters, in place of node_exporter and dcgm-exporter
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.25.0-0"
keywords: [prometheus, gpu, exporter, training]
