{{- if .Values.rules.enabled }}
{{- $jobs := list "swarmscope" (regexQuoteMeta .Values.monitors.job | replace "\\." "[.]") | uniq | join "|" }}
{{- range $path, $_ := .Files.Glob "files/rules/*.yml" }}
{{- with $ }}
{{- /* The files hold Prometheus's own templates, so they must not pass through `tpl`. */}}
{{- $rules := .Files.Get $path | replace "job=\"swarmscope\"" (printf "job=~%q" $jobs) | replace "IDLE_POD_SEVERITY" .Values.rules.idlePodSeverity }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "swarmscope.name" . }}-{{ base $path | trimSuffix ".yml" }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "swarmscope.prometheusLabels" . | nindent 4 }}
spec:
  {{- fromYaml $rules | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .Values.monitors.enabled .Values.nodes.enabled (eq .Values.monitors.job "node-exporter") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "swarmscope.name" . }}-stack
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "swarmscope.prometheusLabels" . | nindent 4 }}
spec:
  groups:
    - name: swarmscope-stack
      rules:
        # The stack's rule of this name finds the node through the exporter's pod, whose labels are dropped.
        - record: node:node_num_cpu:sum
          expr: count by (cluster, node) (node_cpu_seconds_total{job="node-exporter", mode="idle", pod=""})
{{- end }}
