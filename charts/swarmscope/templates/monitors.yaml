{{- if .Values.monitors.enabled }}
{{- if and .Values.nodes.enabled (eq .Values.monitors.job "node-exporter") }}
{{- range (lookup "apps/v1" "DaemonSet" "" "").items }}
{{- if has (dig "metadata" "labels" "app.kubernetes.io/name" "" .) (list "prometheus-node-exporter" "node-exporter") }}
{{- fail (printf "the DaemonSet %s/%s would count each node a second time; turn it off with the stack's nodeExporter.enabled=false, or set monitors.job=swarmscope" .metadata.namespace .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $kind, $isOn := dict "node" .Values.nodes.enabled "hub" .Values.hub.enabled }}
{{- if $isOn }}
{{- with $ }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "swarmscope.name" . }}-{{ $kind }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "swarmscope.prometheusLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "swarmscope.selector" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: {{ ternary "[node, gpu]" "[hub]" (eq $kind "node") }}}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.monitors.interval }}
      honorLabels: true
      relabelings:
        {{- if eq $kind "node" }}
        - {action: replace, targetLabel: job, replacement: {{ quote .Values.monitors.job }}}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        {{- else }}
        - {action: replace, targetLabel: job, replacement: swarmscope}
        - {action: replace, targetLabel: instance, replacement: {{ include "swarmscope.name" . }}-hub}
        {{- end }}
        # These would be swarmscope's own pod, where users expect the pod that holds a GPU.
        - {action: labeldrop, regex: pod|namespace|container|endpoint|service}
      {{- if eq $kind "node" }}
      metricRelabelings:
        # The stack's rules sum up CPUs by `node`.
        - {action: replace, targetLabel: node, sourceLabels: [__name__, instance], regex: "node_cpu_seconds_total;(.+)"}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
