# Each alert's description says what to do. Tests: promtool test rules prometheus/tests/*.yml
groups:
  - name: swarmscope-nodes
    rules:
      - alert: NodeDown
        expr: up{job="swarmscope"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Check that the machine is up, then `systemctl status swarmscope` on it.

      # An agent that dies cannot report its node as down.
      - alert: NodeSilent
        expr: |
          group by (instance) (last_over_time(up{job="swarmscope", via="agent"}[1h]))
          unless on (instance) last_over_time(up{job="swarmscope"}[3m])
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped sending"
          description: Check that the machine is up, then its Prometheus agent and its way to the store.

      - alert: SourceDown
        expr: swarmscope_source_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read its {{ $labels.source }} source"
          description: The exporter's log and `swarmscope check` give the cause and the remedy.

      - alert: HostCpuHigh
        expr: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[2m])) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "CPU on {{ $labels.instance }} is above 90%"
          description: If its GPUs are not busy too, give data loading more cores or move other work off.

      - alert: HostMemoryHigh
        expr: 1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Memory on {{ $labels.instance }} is above 90%"
          description: Use fewer loader workers or clients on this node, before the kernel kills one.

      - alert: DiskFilling
        expr: |
          (
            node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.03
            or
            node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.2
            and predict_linear(node_filesystem_avail_bytes[1h], 6 * 3600) < 0
          )
          and node_filesystem_readonly == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.mountpoint }} on {{ $labels.instance }} is full, or will be in 6 hours"
          description: Delete old checkpoints and logs, or write them elsewhere.

  - name: swarmscope-gpus
    rules:
      - alert: GpuLost
        expr: swarmscope_gpu_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is lost or hung"
          description: Move work off the node, read `dmesg`, then reset the GPU or reboot.

      # Within 3 degrees of its own limit, or above 85 if it states none, or already slowed by heat.
      - alert: GpuHot
        expr: |
          swarmscope_gpu_temperature_celsius >= ignoring (limit)
            swarmscope_gpu_temperature_limit_celsius{limit="slowdown"} - 3
          or
          (swarmscope_gpu_temperature_celsius > 85 unless ignoring (limit) swarmscope_gpu_temperature_limit_celsius{limit="slowdown"})
          or
          (swarmscope_gpu_temperature_celsius and ignoring (reason) swarmscope_gpu_throttled{reason=~".w_thermal"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is hot"
          description: Check the fans and airflow, or lower the power limit with `nvidia-smi -pl`.

      # By time, because increase() misses a counter that is born at 1.
      - alert: GpuXidError
        expr: time() - swarmscope_gpu_xid_last_timestamp_seconds < 900
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} reported Xid {{ $labels.xid }}"
          description: 13, 31 and 43 usually mean a bug in the program; 48, 79 and 95 mean the hardware.

      - alert: GpuUncorrectedEcc
        expr: swarmscope_gpu_ecc_errors_total{kind="uncorrected"} > 0
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} had an uncorrected memory error"
          description: Resume from a checkpoint written before it, and reset the GPU.

      # Only information, because some frameworks reserve nearly all memory on purpose.
      - alert: GpuMemoryHigh
        expr: swarmscope_gpu_memory_used_bytes / swarmscope_gpu_memory_total_bytes > 0.9
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Memory of GPU {{ $labels.gpu }} on {{ $labels.instance }} is above 90%"
          description: If the framework does not reserve it on purpose, lower the batch size.

      - alert: GpuMemoryHeldWhileIdle
        expr: |
          swarmscope_gpu_memory_used_bytes / swarmscope_gpu_memory_total_bytes > 0.1
          and max_over_time(swarmscope_gpu_utilization_ratio[5m]) < 0.02
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is idle but its memory is held"
          description: Find the process in the GPUs dashboard, and end it if it is a leftover.

      # Half an hour outlasts a start-up, an evaluation or a checkpoint. The window sees work that
      # falls between two evaluations. A job whose name came late has two info series for a while.
      - alert: JobGpuIdle
        expr: |
          (
            swarmscope_job_gpu_info and on (instance, uuid)
            (swarmscope_gpu_utilization_ratio and max_over_time(swarmscope_gpu_utilization_ratio[2m]) < 0.02)
          )
          * on (instance, job_id) group_left (scheduler, user, name, namespace)
          topk by (instance, job_id) (1, swarmscope_job_info)
        for: 30m
        labels: {severity: warning, audience: user}
        annotations:
          summary: >-
            Job {{ or (and $labels.namespace $labels.name) $labels.job_id }}{{ with or $labels.user $labels.namespace }} of {{ . }}{{ end }}
            has left GPU {{ $labels.gpu }} on {{ $labels.instance }} idle for 30 minutes
          description: End the job if it has hung or is done. If it needs fewer GPUs, ask for fewer; if not, check that the program uses them all.

  - name: swarmscope-runs
    rules:
      # Five of its own rounds and at least two minutes; an hour while its round time is unknown.
      # TensorBoard's writers flush only every two minutes, so runs that may be theirs get ten.
      # Ranks have RunHung.
      - alert: RunStalled
        expr: |
          time() - (swarmscope_run_last_progress_timestamp_seconds or swarmscope_run_start_timestamp_seconds)
          > (
            clamp_min(5 * swarmscope_run_round_duration_seconds, 120)
            or 3600 * group without (state, reason) (swarmscope_run_state)
          )
          and on (instance, run) swarmscope_run_state{state="running"}
          unless on (instance, run) (
            time() - swarmscope_run_last_progress_timestamp_seconds < 600
            and on (instance, run) swarmscope_run_info{source=~"tensorboard|runs_dir"}
          )
          unless on (run) swarmscope_run_info{source="ranks"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Run {{ $labels.run }} has stopped making progress"
          description: See in the Training run dashboard who is still on a task, and check that node.

      # NaN is the only value that differs from itself.
      - alert: RunDiverged
        expr: |
          (swarmscope_run_value != swarmscope_run_value or abs(swarmscope_run_value) == Inf)
          unless on (instance, run)
          time() - (swarmscope_run_end_timestamp_seconds or swarmscope_run_last_progress_timestamp_seconds) > 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.metric }} of run {{ $labels.run }} is NaN or infinite"
          description: Find the participant in the Training run dashboard; lower the learning rate or check its data.

      # Each of a job's machines reports it, so the last to see it fail speaks for all.
      - alert: RunFailed
        expr: |
          (
            swarmscope_run_state{state="failed"} unless on (run) swarmscope_run_info{source="ranks"}
            or swarmscope_run_state{state="failed"} and on (job, instance, run) topk by (run) (1,
              (swarmscope_run_end_timestamp_seconds or swarmscope_run_last_progress_timestamp_seconds)
              and on (instance, run) swarmscope_run_state{state="failed"}
              unless on (run) swarmscope_rank_up == 1
            )
          )
          unless on (instance, run)
          time() - (swarmscope_run_end_timestamp_seconds or swarmscope_run_last_progress_timestamp_seconds) > 3600
        labels: {severity: critical}
        annotations:
          summary: "Run {{ $labels.run }} failed ({{ $labels.reason }})"
          description: See its failures in the Training run dashboard, then the manager's log.

      - alert: ParticipantsDroppingOut
        expr: |
          swarmscope_run_previous_reports < 0.8 * max_over_time(swarmscope_run_previous_reports[6h])
          and on (instance, run) swarmscope_run_state{state="running"}
          unless on (run) swarmscope_run_info{source="ranks"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Run {{ $labels.run }} has lost over a fifth of its participants"
          description: See in the Training run dashboard who is behind or offline, and check those nodes.

  - name: swarmscope-batch
    rules:
      # A started worker counts only where the scheduler is followed, and so could be seen to connect.
      - alert: WorkersNotArriving
        expr: |
          swarmscope_dask_cluster_workers{state="queued"} > 0
          or (
            swarmscope_dask_cluster_workers{state="started"} > 0
            and ignoring (state) swarmscope_dask_cluster_workers{state="connected"}
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workers for {{ $labels.cluster }} stay {{ $labels.state }}"
          description: If queued, ask for less or wait for the pool. If started, check the firewall and the job's log.

      - alert: JobsHeld
        expr: swarmscope_condor_held_jobs{reason!~"by_user|submitted_on_hold|spooling"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Jobs of {{ $labels.owner }} are held ({{ $labels.reason }})"
          description: Read the cause with `swarmscope nodes`, mend it, then run `condor_release`.

      - alert: DaskWorkerNearMemoryLimit
        expr: swarmscope_dask_worker_memory_bytes / swarmscope_dask_worker_memory_limit_bytes > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Dask worker {{ $labels.worker }} is above 80% of its memory limit"
          description: Dask pauses it now and restarts it at 95%. Use smaller partitions or more memory.

      - alert: DaskWorkerSpilling
        expr: rate(dask_worker_spill_bytes_total{activity="disk-write"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Dask worker {{ $labels.worker }} keeps spilling to disk"
          description: Ask for more memory, or keep fewer results at once.

      # HTCondor's memory use is a peak, so a low one is low for good.
      - alert: RequestsFarAboveUse
        expr: |
          label_replace(swarmscope_condor_used_memory_bytes / swarmscope_condor_requested_memory_bytes < 0.25, "resource", "memory", "", "")
          or label_replace(swarmscope_condor_used_cpus / swarmscope_condor_requested_cpus < 0.25, "resource", "CPU", "", "")
          or label_replace(swarmscope_condor_used_gpus / swarmscope_condor_requested_gpus < 0.25, "resource", "GPU", "", "")
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Jobs of {{ $labels.owner }} use under a quarter of the {{ $labels.resource }} that they asked for"
          description: Ask for less. Smaller jobs start sooner and cost less of your share.
