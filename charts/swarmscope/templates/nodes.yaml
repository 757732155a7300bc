{{- if .Values.nodes.enabled }}
{{- $runtimeClass := include "swarmscope.runtimeClass" . }}
{{- /* A node without GPUs lacks NVIDIA's runtime, so with a runtime class there are two DaemonSets. */}}
{{- range $kind := ternary (list "node" "gpu") (list "node") (ne $runtimeClass "") }}
{{- with $ }}
{{- $mayHaveGpus := or (eq $kind "gpu") (not $runtimeClass) }}
{{- $hasRelay := .Values.relay.enabled }}
{{- $readsKernelLog := and $hasRelay $mayHaveGpus .Values.relay.kernelLog }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "swarmscope.name" . }}-{{ $kind }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "swarmscope.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "swarmscope.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $kind }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "swarmscope.labels" . | nindent 8 }}
        app.kubernetes.io/component: {{ $kind }}
      annotations: {{ merge (dict "kubectl.kubernetes.io/default-container" "swarmscope") .Values.nodes.podAnnotations | toJson }}
    spec:
      {{- include "swarmscope.pod" . | nindent 6 }}
      # NVIDIA's driver lists only the processes that its caller can see.
      hostPID: true
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.nodes.nodeSelector | toJson }}
      tolerations: {{ toJson .Values.nodes.tolerations }}
      {{- with .Values.nodes.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- if eq $kind "gpu" }}
      runtimeClassName: {{ quote $runtimeClass }}
      {{- end }}
      {{- if $runtimeClass }}
      # The GPU Operator pauses its own pods for a new driver, which an open library would block too.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: {{ quote .Values.gpu.nodeLabel }}, operator: {{ ternary "In" "NotIn" $mayHaveGpus }}, values: ["true"]}
                  - {key: nvidia.com/gpu.deploy.device-plugin, operator: NotIn, values: [paused-for-driver-upgrade]}
      {{- end }}
      securityContext:
        runAsUser: 65534
        # With group 0, the container runtime's socket below /host would be writable.
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: swarmscope
          {{- include "swarmscope.exporter" . | nindent 10 }}
          args: {{ prepend .Values.nodes.args "serve" | toJson }}
          # Variables and not flags, so that `kubectl exec POD -- swarmscope check` has the same settings.
          env:
            - name: SWARMSCOPE_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - {name: SWARMSCOPE_WEB_LISTEN_ADDRESS, value: ":21900"}
            - {name: SWARMSCOPE_WEB_PAGE, value: local}
            - {name: SWARMSCOPE_PATH_ROOTFS, value: /host}
            - {name: SWARMSCOPE_PATH_PROCFS, value: /host/proc}
            - {name: SWARMSCOPE_PATH_SYSFS, value: /host/sys}
            - {name: SWARMSCOPE_PATH_UDEV_DATA, value: /host/run/udev/data}
            - name: SWARMSCOPE_COLLECTOR_FILESYSTEM_MOUNT_POINTS_EXCLUDE
              value: {{ printf "^/(dev|proc|sys|run/(credentials|containerd|containers|k3s|netns|nvidia)/.+|var/lib/(docker|containerd|containers)/.+|%s/.+)($|/)" (.Values.nodes.kubeletRoot | trimAll "/" | regexQuoteMeta) | quote }}
            - {name: SWARMSCOPE_GPU_DCGM_NAMES, value: {{ quote .Values.gpu.dcgmNames }}}
            {{- if $mayHaveGpus }}
            # A container that has lost its GPUs gets them back only by a restart.
            - {name: SWARMSCOPE_GPU_EXIT_AFTER, value: 10m}
            # This shows it all GPUs without taking any from the scheduler.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- end }}
            {{- if $hasRelay }}
            - {name: SWARMSCOPE_PATH_POD_RESOURCES, value: /relay/pod-resources}
            {{- end }}
            {{- if $readsKernelLog }}
            - {name: SWARMSCOPE_PATH_KMSG, value: /relay/kmsg}
            {{- end }}
            {{- with .Values.nodes.ranksHostPath }}
            - {name: SWARMSCOPE_RANKS_DIR, value: {{ print "/host" . | quote }}}
            {{- end }}
            {{- range .Values.nodes.env }}
            - {{ toJson . }}
            {{- end }}
          resources: {{ toJson .Values.nodes.resources }}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            {{- if $hasRelay }}
            - {name: relay, mountPath: /relay, readOnly: true}
        # Only root may open the kubelet's socket. This container sees no other file of the node.
        - name: relay
          {{- include "swarmscope.image" . | nindent 10 }}
          args:
            - relay
            - /relay
            - --path.pod-resources=/pod-resources/kubelet.sock
            {{- if $readsKernelLog }}
            - --kernel-log
            {{- end }}
          securityContext:
            # Its group stays 65534, so it cannot reach the node's files through root's processes in /proc.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]{{ if $readsKernelLog }}, add: [SYSLOG]{{ end }}}
          resources: {{ toJson .Values.relay.resources }}
          volumeMounts:
            - {name: pod-resources, mountPath: /pod-resources, readOnly: true}
            - {name: relay, mountPath: /relay}
            {{- end }}
      volumes:
        - name: host
          hostPath: {path: /}
        {{- if $hasRelay }}
        - name: pod-resources
          hostPath: {path: {{ print .Values.nodes.kubeletRoot "/pod-resources" | clean | quote }}, type: Directory}
        - name: relay
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
