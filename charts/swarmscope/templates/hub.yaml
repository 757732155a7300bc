{{- if .Values.hub.enabled }}
{{- $hub := .Values.hub }}
{{- if not (or $hub.manta.address $hub.flower.address $hub.runsClaim $hub.ranksClaim $hub.args $hub.env) }}
{{- fail "the hub has nothing to follow; set hub.manta.address, hub.flower.address, hub.runsClaim or hub.ranksClaim" }}
{{- end }}
{{- /* Each volume's source, by the folder that it is mounted on. */}}
{{- $volumes := dict }}
{{- range $folder, $claim := dict "runs" $hub.runsClaim "ranks" $hub.ranksClaim }}
{{- if $claim }}{{ $_ := set $volumes $folder (dict "persistentVolumeClaim" (dict "claimName" $claim "readOnly" true)) }}{{ end }}
{{- end }}
{{- range $folder, $secret := dict "manta" $hub.manta.tokenSecret "flower" $hub.flower.tokenSecret }}
{{- if $secret }}{{ $_ := set $volumes $folder (dict "secret" (dict "secretName" $secret)) }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "swarmscope.name" . }}-hub
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "swarmscope.labels" . | nindent 4 }}
spec:
  replicas: 1
  # Two hubs at once would export each run twice.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "swarmscope.selector" . | nindent 6 }}
      app.kubernetes.io/component: hub
  template:
    metadata:
      labels:
        {{- include "swarmscope.labels" . | nindent 8 }}
        app.kubernetes.io/component: hub
    spec:
      {{- include "swarmscope.pod" . | nindent 6 }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") $hub.nodeSelector | toJson }}
      tolerations: {{ toJson $hub.tolerations }}
      securityContext: {{ merge (deepCopy $hub.podSecurityContext) (dict "seccompProfile" (dict "type" "RuntimeDefault")) | toJson }}
      containers:
        - name: swarmscope
          {{- include "swarmscope.exporter" . | nindent 10 }}
          args: {{ prepend $hub.args "serve" | toJson }}
          env:
            - {name: SWARMSCOPE_WEB_LISTEN_ADDRESS, value: ":21900"}
            - {name: SWARMSCOPE_WEB_PAGE, value: local}
            - {name: SWARMSCOPE_NO_COLLECTOR_HOST, value: "true"}
            - {name: SWARMSCOPE_NO_COLLECTOR_GPU, value: "true"}
            - {name: SWARMSCOPE_NO_COLLECTOR_JOBS, value: "true"}
            {{- range $name, $source := dict "manta" $hub.manta "flower" $hub.flower }}
            {{- with $source.address }}
            - {name: SWARMSCOPE_{{ upper $name }}_ADDRESS, value: {{ quote . }}}
            {{- end }}
            {{- if $source.tokenSecret }}
            - {name: SWARMSCOPE_{{ upper $name }}_TOKEN_FILE, value: /{{ $name }}/token}
            {{- end }}
            {{- end }}
            {{- if $hub.runsClaim }}
            - {name: SWARMSCOPE_RUNS_DIR, value: /runs}
            {{- end }}
            {{- if $hub.ranksClaim }}
            - {name: SWARMSCOPE_RANKS_DIR, value: /ranks}
            - {name: SWARMSCOPE_RANKS_ALL_MACHINES, value: "true"}
            {{- end }}
            {{- range $hub.env }}
            - {{ toJson . }}
            {{- end }}
          resources: {{ toJson $hub.resources }}
          volumeMounts:
            {{- range $folder, $_ := $volumes }}
            - {name: {{ $folder }}, mountPath: /{{ $folder }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $folder, $source := $volumes }}
        - {{ merge (dict "name" $folder) $source | toJson }}
        {{- end }}
{{- end }}
