{{- define "swarmscope.name" -}}
{{ ternary .Release.Name (printf "%s-swarmscope" .Release.Name) (contains "swarmscope" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "swarmscope.selector" -}}
app.kubernetes.io/name: swarmscope
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "swarmscope.labels" -}}
{{ include "swarmscope.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The labels by which kube-prometheus-stack finds monitors and rules. */}}
{{- define "swarmscope.prometheusLabels" -}}
{{ include "swarmscope.labels" . }}
{{ merge (deepCopy .Values.prometheus.labels) (dict "release" .Values.prometheus.release) | toYaml }}
{{- end }}

{{/* What all pods have. A Service's variables would be taken for swarmscope's settings. */}}
{{- define "swarmscope.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "swarmscope.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* What the nodes' and the hub's exporters have in common. */}}
{{- define "swarmscope.exporter" -}}
{{ include "swarmscope.image" . }}
ports:
  - {name: metrics, containerPort: 21900}
livenessProbe:
  httpGet: {path: /-/healthy, port: metrics}
  periodSeconds: 30
  timeoutSeconds: 10
readinessProbe:
  httpGet: {path: /-/ready, port: metrics}
  timeoutSeconds: 10
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "swarmscope.runtimeClass" -}}
{{- if ne .Values.gpu.runtimeClassName "auto" }}
{{- .Values.gpu.runtimeClassName }}
{{- else if lookup "node.k8s.io/v1" "RuntimeClass" "" "nvidia" }}nvidia
{{- end }}
{{- end }}
