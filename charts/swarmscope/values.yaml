# The image that the repository's Dockerfile builds. Push it to a registry that your nodes can reach.
image:
  repository: swarmscope
  # Empty is the chart's own version.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One pod on each node. Its namespace must have the Pod Security level `privileged`.
nodes:
  enabled: true
  # Further flags and variables, such as `--gpu.expected=8`.
  args: []
  env: []
  # A folder on each node in which training pods leave their ranks' files.
  ranksHostPath: ""
  # The kubelet's --root-dir. k0s has /var/lib/k0s/kubelet.
  kubeletRoot: /var/lib/kubelet
  # There is no CPU limit, since a throttled exporter misses its deadlines. NVIDIA's library needs
  # memory of its own, so the limit is far above the request.
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 256Mi}
  tolerations:
    - operator: Exists
  nodeSelector: {}
  priorityClassName: ""
  podAnnotations: {}

gpu:
  # The runtime class that gives a container NVIDIA's library. `auto` is `nvidia` if the cluster has
  # that class. Empty suits a cluster whose default runtime is NVIDIA's, and AMD's GPUs.
  runtimeClassName: auto
  # Only nodes on which this label is "true" get the runtime class.
  nodeLabel: nvidia.com/gpu.present
  # Also export dcgm-exporter's series, with `pod`, `namespace` and `container`.
  dcgmNames: false

# A second container in the nodes' pods, which runs as root and has no port. It copies which pod was
# given which GPU. Without it, a GPU shows as a pod's only while the pod has a process on it.
relay:
  enabled: true
  # Also copy NVIDIA's errors from the kernel's log. This gives the relay the capability SYSLOG.
  kernelLog: true
  resources:
    requests: {cpu: 5m, memory: 8Mi}
    limits: {memory: 64Mi}

# One pod that follows a manager or a volume of runs. It passes the Pod Security level `restricted`.
hub:
  enabled: false
  manta:
    address: ""
    # A Secret with the key `token`.
    tokenSecret: ""
  flower:
    address: ""
    tokenSecret: ""
  # PersistentVolumeClaims, which are mounted read-only: one with runs' logs, and one with ranks' files.
  runsClaim: ""
  ranksClaim: ""
  args: []
  env: []
  # Set the user or the groups that may read those volumes.
  podSecurityContext: {runAsUser: 65534, runAsGroup: 65534}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 2Gi}
  tolerations: []
  nodeSelector: {}

# The rest is for kube-prometheus-stack. Monitors and rules need its CRDs.
prometheus:
  # The name of its Helm release, by which it selects monitors and rules.
  release: kube-prometheus-stack
  # Further labels for those.
  labels: {}

monitors:
  enabled: false
  interval: 15s
  # The nodes' `job` label. The stack's node rules and dashboards need this one. If the stack's own
  # node-exporter stays on, make it `swarmscope`.
  job: node-exporter

rules:
  enabled: false
  # The stack's Alertmanager mutes `info`. Choose `warning` where pods with GPUs are meant to be busy.
  idlePodSeverity: info

dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
