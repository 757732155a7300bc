{{- if .Values.dashboards.enabled }}
{{- $jobs := list "swarmscope" (regexQuoteMeta .Values.monitors.job | replace "\\." "[.]") | uniq | join "|" }}
{{- /* One ConfigMap each, since `kubectl apply` cannot take them all in one. */}}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
{{- with $ }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "swarmscope.name" . }}-{{ base $path | trimSuffix ".json" }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "swarmscope.labels" . | nindent 4 }}
    {{- toYaml .Values.dashboards.labels | nindent 4 }}
  annotations: {{ toJson .Values.dashboards.annotations }}
data:
  swarmscope-{{ base $path }}: |
    {{- .Files.Get $path | replace "job=\\\"swarmscope\\\"" (printf "job=~\\\"%s\\\"" $jobs) | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
