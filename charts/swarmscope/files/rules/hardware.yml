# Generated from prometheus/rules/hardware.yml.
# An alert for each hardware fault. The exporters find them, as for the page and `swarmscope check`.
# `swarmscope:inferred:fault` adds those that a node has forgotten in a restart.
groups:
  - name: swarmscope-inferred-faults
    interval: 1m
    rules:
      # It outlasts a day without Prometheus. The name tells apart machines that had the same address.
      - record: swarmscope:instance:most_gpus
        expr: |
          max by (job, instance, nodename) (
            swarmscope_machine_info * on (job, instance) group_left () swarmscope_gpus_seen
            or last_over_time(swarmscope:instance:most_gpus[1d]) and on (job, instance) up
          )
          unless on (job, instance) swarmscope_gpus_expected

      - record: swarmscope:instance:missing_gpus
        expr: |
          max by (job, instance) (swarmscope:instance:most_gpus and on (job, instance, nodename) swarmscope_machine_info)
          - max by (job, instance) (swarmscope_gpus_seen or 0 * up) > 0
          unless on (job, instance) swarmscope_gpu_driver_status{status=~"loading|released"}

      - record: swarmscope:inferred:fault
        labels: {fault: gpus_missing}
        expr: |
          up and on (job, instance) swarmscope:instance:missing_gpus
          unless on (job, instance) swarmscope_gpu_driver_status{status!="ok"}

      - record: swarmscope:inferred:fault
        labels: {fault: gpu_driver_down}
        expr: |
          up and on (job, instance) swarmscope:instance:missing_gpus
          and on (job, instance) swarmscope_gpu_driver_status{status!="ok"}

  - name: swarmscope-faults
    rules:
      # A pod that is not restarted is gone soon after its kill, so the window keeps it. The node's own
      # fault shows that the kill is new, also where the pod's series is.
      - record: swarmscope:pod:oom_killed
        expr: |
          (
            max_over_time(swarmscope_job_oom_kills_total[16m]) > 0
            unless max_over_time(swarmscope_job_oom_kills_total[16m]) == last_over_time(swarmscope_job_oom_kills_total[5m] offset 16m)
          )
          * on (instance, job_id) group_left (name, namespace)
          topk by (instance, job_id) (1, max_over_time(swarmscope_job_info{scheduler="kubernetes", name!=""}[16m]))
          and on (instance) swarmscope_hardware_fault{fault="oom_kill"}

      - alert: PodOomKill
        expr: swarmscope:pod:oom_killed
        labels: {severity: warning, audience: user}
        annotations:
          summary: "Pod {{ $labels.name }} of {{ $labels.namespace }} on {{ $labels.instance }} had a process killed for lack of memory"
          description: "`kubectl describe pod -n {{ $labels.namespace }} {{ $labels.name }}` names the container. Raise its memory limit, or use fewer loader workers."

      # Generated from the table of faults, down to the end.
      - alert: GpuLost
        expr: swarmscope_hardware_fault{fault="gpu_lost"}
        for: 1m
        labels: {severity: critical, audience: operator, fault: gpu_lost}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The GPU is lost or hung{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Drain the node with `kubectl drain`, read `dmesg`, then reset the GPU or reboot."
      - alert: GpusMissing
        expr: swarmscope_hardware_fault{fault="gpus_missing"} or swarmscope:inferred:fault{fault="gpus_missing"}
        for: 5m
        labels: {severity: critical, audience: operator, fault: gpus_missing}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: GPUs are missing{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Compare `lspci` with `nvidia-smi -L`. Power-cycle the node, and if that does not help, have the card reseated or replaced."
      - alert: GpuDriverDown
        expr: swarmscope_hardware_fault{fault="gpu_driver_down"} or swarmscope:inferred:fault{fault="gpu_driver_down"}
        for: 5m
        labels: {severity: critical, audience: operator, fault: gpu_driver_down}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The GPU driver does not work{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Run `nvidia-smi`. After an update, rebuild and load the kernel module, or reboot."
      - alert: GpuAccessDenied
        expr: swarmscope_hardware_fault{fault="gpu_denied"}
        for: 5m
        labels: {severity: warning, audience: operator, fault: gpu_denied}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: swarmscope may not read the GPU{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Set the chart's `gpu.runtimeClassName`, and delete swarmscope's pod on that node."
      - alert: GpusReleased
        expr: swarmscope_hardware_fault{fault="gpus_released"}
        for: 30m
        labels: {severity: warning, audience: operator, fault: gpus_released}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The GPUs are not watched{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Send swarmscope `SIGUSR2` once the work on the driver is done."
      - alert: GpuXidError
        expr: label_replace(swarmscope_hardware_fault{fault="gpu_xid_hardware"}, "xid", "$1", "part", "(.*)")
        for: 0m
        labels: {severity: critical, audience: operator, fault: gpu_xid_hardware}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The driver reported broken hardware{{ with $labels.part }} (Xid {{ . }}){{ end }}"
          description: "Drain the node with `kubectl drain`, and reboot it. If it comes back, have the GPU replaced."
      - alert: GpuXidError
        expr: label_replace(swarmscope_hardware_fault{fault="gpu_xid_program"}, "xid", "$1", "part", "(.*)")
        for: 0m
        labels: {severity: warning, audience: user, fault: gpu_xid_program}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: A program crashed on the GPU, most likely by its own bug{{ with $labels.part }} (Xid {{ . }}){{ end }}"
          description: "Run it again with `CUDA_LAUNCH_BLOCKING=1` or under `compute-sanitizer`. Suspect the GPU only if other programs fail on it too."
      - alert: GpuXidError
        expr: label_replace(swarmscope_hardware_fault{fault="gpu_xid"}, "xid", "$1", "part", "(.*)")
        for: 0m
        labels: {severity: warning, audience: operator, fault: gpu_xid}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The driver reported an error{{ with $labels.part }} (Xid {{ . }}){{ end }}"
          description: "Restart the job that it hit. If it comes back, read `dmesg` and look the code up in NVIDIA's Xid catalogue."
      - alert: GpuXidError
        expr: label_replace(swarmscope_hardware_fault{fault="gpu_xid_notice"}, "xid", "$1", "part", "(.*)")
        for: 0m
        labels: {severity: info, audience: operator, fault: gpu_xid_notice}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The driver reported an event that is harmless by itself{{ with $labels.part }} (Xid {{ . }}){{ end }}"
          description: "Nothing, unless another fault comes with it."
      - alert: GpuUncorrectedEcc
        expr: swarmscope_hardware_fault{fault="gpu_uncorrected_ecc"}
        for: 0m
        labels: {severity: critical, audience: operator, fault: gpu_uncorrected_ecc}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The GPU's memory had an uncorrected ECC error{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Resume from a checkpoint written before it, and reset the GPU."
      - alert: GpuRowRemapFailed
        expr: swarmscope_hardware_fault{fault="gpu_remap_failed"}
        for: 0m
        labels: {severity: critical, audience: operator, fault: gpu_remap_failed}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The GPU could not replace a bad row of memory{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Cordon the node with `kubectl cordon`, and have the GPU replaced."
      - alert: GpuRowRemapPending
        expr: swarmscope_hardware_fault{fault="gpu_remap_pending"}
        for: 0m
        labels: {severity: warning, audience: operator, fault: gpu_remap_pending}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: Bad memory waits to be replaced{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Reset the GPU when its job has ended."
      - alert: GpuMemoryWornOut
        expr: swarmscope_hardware_fault{fault="gpu_memory_worn_out"}
        for: 0m
        labels: {severity: critical, audience: operator, fault: gpu_memory_worn_out}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The GPU's on-chip memory has had more errors than its maker allows{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Cordon the node with `kubectl cordon`, and have the GPU replaced."
      - alert: GpuNeedsRecovery
        expr: swarmscope_hardware_fault{fault="gpu_recovery_action"}
        for: 0m
        labels: {severity: critical, audience: operator, fault: gpu_recovery_action}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The driver asks for a recovery{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Drain the node with `kubectl drain`, then do what the driver asks."
      - alert: GpuEccOff
        expr: swarmscope_hardware_fault{fault="gpu_ecc_off"}
        for: 15m
        labels: {severity: warning, audience: operator, fault: gpu_ecc_off}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: ECC is off, so memory errors go unnoticed{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Run `nvidia-smi -e 1` and reboot."
      - alert: GpuHot
        expr: swarmscope_hardware_fault{fault="gpu_hot"}
        for: 5m
        labels: {severity: warning, audience: operator, fault: gpu_hot}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The GPU is too hot{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Check the fans and airflow, or lower the power limit with `nvidia-smi -pl`."
      - alert: GpuMemoryHot
        expr: swarmscope_hardware_fault{fault="gpu_memory_hot"}
        for: 5m
        labels: {severity: warning, audience: operator, fault: gpu_memory_hot}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The GPU's memory is too hot{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Check the airflow. If the chip itself is cool, have the heat sink's contact checked."
      - alert: GpuPowerBrake
        expr: swarmscope_hardware_fault{fault="gpu_power_brake"}
        for: 2m
        labels: {severity: warning, audience: operator, fault: gpu_power_brake}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The node's power brake slows the GPU{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Check the power supplies and their cables, and the BMC's event log."
      - alert: GpuNvlinksDown
        expr: swarmscope_hardware_fault{fault="gpu_nvlinks_down"}
        for: 2m
        labels: {severity: critical, audience: operator, fault: gpu_nvlinks_down}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: NVLinks are down{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Look at `nvidia-smi nvlink -s` and the fabric manager's log, then reset the GPUs or reboot."
      - alert: GpuFabricDown
        expr: swarmscope_hardware_fault{fault="gpu_fabric_down"}
        for: 5m
        labels: {severity: critical, audience: operator, fault: gpu_fabric_down}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: GPUs have not joined the NVLink fabric, so CUDA cannot start{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Read the log of `nvidia-fabricmanager`, which the GPU Operator runs in the driver's pod. Its version must be the driver's."
      - alert: GpuSwitchError
        expr: swarmscope_hardware_fault{fault="gpu_switch_error"}
        for: 0m
        labels: {severity: critical, audience: operator, fault: gpu_switch_error}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: An NVSwitch reported a fatal error{{ with $labels.part }} (SXid {{ . }}){{ end }}"
          description: "Drain the node with `kubectl drain` and reboot it. If it comes back, have the GPU board looked at."
      - alert: GpuSwitchError
        expr: swarmscope_hardware_fault{fault="gpu_switch_notice"}
        for: 0m
        labels: {severity: info, audience: operator, fault: gpu_switch_notice}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: An NVSwitch reported an error that is not fatal{{ with $labels.part }} (SXid {{ . }}){{ end }}"
          description: "Nothing, unless it keeps coming or jobs slow down."
      - alert: GpuPcieNarrow
        expr: swarmscope_hardware_fault{fault="gpu_pcie_narrow"}
        for: 10m
        labels: {severity: warning, audience: operator, fault: gpu_pcie_narrow}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The PCIe link is narrow under load{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Power-cycle the node, and if that does not help, have the card and its riser reseated."
      - alert: MountHung
        expr: swarmscope_hardware_fault{fault="mount_hung"}
        for: 5m
        labels: {severity: critical, audience: operator, fault: mount_hung}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: A mount does not answer{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Check its server or disk and the network to it, then mount it again."
      - alert: InodesExhausted
        expr: swarmscope_hardware_fault{fault="no_inodes"}
        for: 5m
        labels: {severity: critical, audience: operator, fault: no_inodes}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: A file system is out of inodes, so new files fail{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Find the folders with the most files with `du --inodes`, and delete or pack them."
      - alert: FilesystemReadOnly
        expr: swarmscope_hardware_fault{fault="remounted_read_only"}
        for: 1m
        labels: {severity: critical, audience: operator, fault: remounted_read_only}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: A file system has become read-only{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Look for disk errors in `dmesg`. Unmount and repair it before anything is written again."
      - alert: HostOomKill
        expr: swarmscope_hardware_fault{fault="oom_kill"} unless on (instance) swarmscope:pod:oom_killed
        for: 0m
        labels: {severity: warning, audience: user, fault: oom_kill}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: The kernel killed a process for lack of memory{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "`dmesg` names it. Use fewer loader workers, or ask for more memory."
      - alert: InfinibandPortDown
        expr: swarmscope_hardware_fault{fault="infiniband_down"}
        for: 2m
        labels: {severity: critical, audience: operator, fault: infiniband_down}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: An InfiniBand or RoCE port is down{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Look at `ibstat`, then check the cable, the switch's port and the subnet manager."
      - alert: InfinibandPortSlow
        expr: swarmscope_hardware_fault{fault="infiniband_slow"}
        for: 10m
        labels: {severity: warning, audience: operator, fault: infiniband_slow}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: An InfiniBand or RoCE port runs below its speed{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Compare the rates in `ibstat`, then reseat or replace the cable."
      - alert: InfinibandPortFlapping
        expr: swarmscope_hardware_fault{fault="infiniband_flapping"}
        for: 0m
        labels: {severity: warning, audience: operator, fault: infiniband_flapping}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}: An InfiniBand or RoCE port keeps losing its link{{ with $labels.part }} ({{ . }}){{ end }}"
          description: "Clean, reseat or replace the cable, then try another port of the switch."
