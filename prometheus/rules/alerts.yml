# Each alert's description says what to do. Tests: promtool test rules prometheus/tests/*.yml
# What a healthy cluster can also look like is `info`. Series that other programs export too count
# only from the scrape jobs that swarmscope names, or from swarmscope itself under any job's name.
groups:
  - name: swarmscope-nodes
    rules:
      - alert: NodeDown
        expr: up{job="swarmscope"} == 0
        for: 1m
        labels: {severity: critical, audience: operator}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Check that the machine is up, then `systemctl status swarmscope` on it.

      # An agent that dies cannot report its node as down.
      - alert: NodeSilent
        expr: |
          group by (instance) (last_over_time(up{job="swarmscope", via="agent"}[1h]))
          unless on (instance) last_over_time(up{job="swarmscope"}[3m])
        labels: {severity: critical, audience: operator}
        annotations:
          summary: "{{ $labels.instance }} has stopped sending"
          description: Check that the machine is up, then its Prometheus agent and its way to the store.

      # Where GPUs are lost or their driver is down, that fault's own alert says more.
      - alert: SourceDown
        expr: |
          swarmscope_source_up == 0 unless (
            swarmscope_source_up{source="gpu"} and on (instance) (
              swarmscope_hardware_fault{fault=~"gpu_lost|gpus_missing|gpu_driver_down|gpu_denied"}
              or swarmscope:instance:missing_gpus
            )
          )
        for: 2m
        labels: {severity: warning, audience: operator}
        annotations:
          summary: "{{ $labels.instance }} cannot read its {{ $labels.source }} source"
          description: The exporter's log and `swarmscope check` give the cause and the remedy.

      - alert: HostMemoryHigh
        expr: |
          1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes > 0.9
          and on (job, instance) (up{job="swarmscope"} or swarmscope_build_info)
        for: 5m
        labels: {severity: warning, audience: operator}
        annotations:
          summary: "Memory on {{ $labels.instance }} is above 90%"
          description: Use fewer loader workers or clients on this node, before the kernel kills one.

  # It reads a series for every CPU, so it runs seldom.
  - name: swarmscope-cpus
    interval: 2m
    rules:
      # The busiest GPU of each node whose CPUs are above 90%, or 0 if none reports its use.
      - record: swarmscope:instance:gpu_use_at_full_cpu
        expr: |
          max by (instance) (
            avg_over_time(swarmscope_gpus_highest_utilization_ratio[4m])
            or 0 * (up{job="swarmscope"} or swarmscope_build_info)
          )
          and on (instance) (
            avg by (job, instance) (rate(node_cpu_seconds_total{mode="idle"}[2m])) < 0.1
            and on (job, instance) (up{job="swarmscope"} or swarmscope_build_info)
          )

      - alert: HostCpuHigh
        expr: swarmscope:instance:gpu_use_at_full_cpu >= 0.02 < 0.5
        for: 15m
        labels: {severity: warning, audience: user}
        annotations:
          summary: "CPU on {{ $labels.instance }} is above 90%, and its GPUs mostly wait"
          description: Give data loading more cores, or move other work off.

      # With no GPU at work, full CPUs are the work itself.
      - alert: HostCpuHigh
        expr: swarmscope:instance:gpu_use_at_full_cpu < 0.02
        for: 15m
        labels: {severity: info, audience: user}
        annotations:
          summary: "CPU on {{ $labels.instance }} is above 90%"
          description: If its work is too slow, spread it over more nodes.

  - name: swarmscope-disks
    interval: 1m
    rules:
      # Only those over half full, which keeps the trends below cheap. A shared one has no node.
      - record: swarmscope:filesystem:free_ratio
        expr: |
          min by (device, fstype) (
            node_filesystem_avail_bytes{fstype=~"nfs.*|cifs|smb.*|lustre|gpfs|beegfs|ceph|wekafs|panfs|fuse.(ceph.*|glusterfs|juicefs)"} / node_filesystem_size_bytes{fstype=~"nfs.*|cifs|smb.*|lustre|gpfs|beegfs|ceph|wekafs|panfs|fuse.(ceph.*|glusterfs|juicefs)"} < 0.5
            and node_filesystem_readonly{fstype=~"nfs.*|cifs|smb.*|lustre|gpfs|beegfs|ceph|wekafs|panfs|fuse.(ceph.*|glusterfs|juicefs)"} == 0
            and on (job, instance) (up{job="swarmscope"} or swarmscope_build_info)
          )
          or (
            node_filesystem_avail_bytes{fstype!~"nfs.*|cifs|smb.*|lustre|gpfs|beegfs|ceph|wekafs|panfs|fuse.(ceph.*|glusterfs|juicefs)"} / node_filesystem_size_bytes < 0.5
            and node_filesystem_readonly == 0
            and on (job, instance) (up{job="swarmscope"} or swarmscope_build_info)
          )

      # A steady writer must still be writing. Checkpoints fill a disk in steps: it lost enough in each
      # of three hours, yet stood still for most of the middle one, which one long copy cannot do.
      - alert: DiskFilling
        expr: |
          swarmscope:filesystem:free_ratio < 0.03
          or swarmscope:filesystem:free_ratio < 0.2 and (
            predict_linear(swarmscope:filesystem:free_ratio[1h], 6 * 3600) < 0
            and predict_linear(swarmscope:filesystem:free_ratio[150s], 6 * 3600) < 0
            or
            swarmscope:filesystem:free_ratio offset 1h - swarmscope:filesystem:free_ratio > swarmscope:filesystem:free_ratio / 6
            and swarmscope:filesystem:free_ratio offset 2h - swarmscope:filesystem:free_ratio offset 1h > swarmscope:filesystem:free_ratio / 6
            and swarmscope:filesystem:free_ratio offset 3h - swarmscope:filesystem:free_ratio offset 2h > swarmscope:filesystem:free_ratio / 6
            and quantile_over_time(0.5, predict_linear(swarmscope:filesystem:free_ratio[150s], 6 * 3600)[1h:1m] offset 1h)
              > swarmscope:filesystem:free_ratio offset 1h - swarmscope:filesystem:free_ratio
          )
        for: 10m
        labels: {severity: warning, audience: operator}
        annotations:
          summary: >-
            {{ if $labels.instance }}{{ $labels.mountpoint }} on {{ $labels.instance }}{{ else }}Shared file system {{ $labels.device }}{{ end }}
            is full, or will be in 6 hours
          description: Delete old checkpoints and logs, or write them elsewhere.

  - name: swarmscope-gpus
    interval: 2m
    rules:
      # A collective that waits spins in a kernel: the GPU looks full, but moves no data and draws little.
      # A GPU that works shows that the node's job goes on, and ranks have RunHung.
      - record: swarmscope:gpu:spinning
        expr: |
          min_over_time(swarmscope_gpu_utilization_ratio[2m]) >= 0.98
          and swarmscope_gpu_power_watts < 0.4 * swarmscope_gpu_power_limit_watts
          unless swarmscope_gpu_tensor_activity_ratio > 0.01

      - alert: GpuLikelyHung
        expr: |
          count by (job, instance) (swarmscope:gpu:spinning)
          and max by (job, instance) (max_over_time(swarmscope_gpu_memory_utilization_ratio[2m])) < 0.02
          unless on (instance) swarmscope_rank_up == 1
        for: 10m
        labels: {severity: warning, audience: user}
        annotations:
          summary: "GPUs on {{ $labels.instance }} look busy but do no work, as in a collective that hangs"
          description: Check that the job still logs. If not, restart it under `swarmscope exec --why`, which names the rank that did not arrive.

      # Only information, because some frameworks reserve nearly all memory on purpose.
      - alert: GpuMemoryHigh
        expr: swarmscope_gpu_memory_used_bytes / swarmscope_gpu_memory_total_bytes > 0.9
        for: 15m
        labels: {severity: info, audience: user}
        annotations:
          summary: "Memory of GPU {{ $labels.gpu }} on {{ $labels.instance }} is above 90%"
          description: If the framework does not reserve it on purpose, lower the batch size.

      # The window sees work that falls between two evaluations. Servers and notebooks are meant to wait.
      - record: swarmscope:gpu:idle
        expr: |
          swarmscope_gpu_utilization_ratio and max_over_time(swarmscope_gpu_utilization_ratio[2m]) < 0.02
          unless on (instance, uuid)
            swarmscope_gpu_process_memory_bytes{name=~"(?i).*(vllm|sglang|tritonserver|ollama|llama-server|text-generation|text-embeddings|tensorflow_mode|ray::serve|jupyter).*"}
          unless on (instance, uuid) (
            swarmscope_job_gpu_info and on (instance, job_id)
            swarmscope_job_info{name=~"(?i)(.*[^a-z])?(jupyter[a-z]*|notebook|interactive|vllm|sglang|tritonserver|ollama|serve|serving|predictor)([^a-z].*)?"}
          )

      # Only information, because a server or a notebook that is just `python` looks like a leftover.
      # On Grace, the kernel also keeps its page cache in the GPU's memory.
      - alert: GpuMemoryHeldWhileIdle
        expr: |
          swarmscope_gpu_memory_used_bytes / swarmscope_gpu_memory_total_bytes > 0.1 and swarmscope:gpu:idle
          unless (swarmscope_gpu_processes == 0 and on (instance, uuid) swarmscope_gpu_info{name=~".*G[HB][23]00.*"})
        for: 15m
        labels: {severity: info, audience: user}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is idle but its memory is held"
          description: Find the process in the GPUs dashboard, and end it if it is a leftover.

      # Half an hour outlasts a start-up, an evaluation or a checkpoint. A job whose name came late
      # has two info series for a while.
      - alert: JobGpuIdle
        expr: |
          (swarmscope_job_gpu_info and on (instance, uuid) swarmscope:gpu:idle)
          * on (instance, job_id) group_left (scheduler, user, name, namespace)
          topk by (instance, job_id) (1, swarmscope_job_info{scheduler!~"kubernetes|docker"})
        for: 30m
        labels: {severity: warning, audience: user}
        annotations: &idle_job
          summary: >-
            Job {{ or (and $labels.namespace $labels.name) $labels.job_id }}{{ with or $labels.user $labels.namespace }} of {{ . }}{{ end }}
            has left GPU {{ $labels.gpu }} on {{ $labels.instance }} idle for 30 minutes
          description: End the job if it has hung or is done. If it needs fewer GPUs, ask for fewer; if not, check that the program uses them all.

      # A pod or a container is as often a service, under any name.
      - alert: JobGpuIdle
        expr: |
          (swarmscope_job_gpu_info and on (instance, uuid) swarmscope:gpu:idle)
          * on (instance, job_id) group_left (scheduler, user, name, namespace)
          topk by (instance, job_id) (1, swarmscope_job_info{scheduler=~"kubernetes|docker"})
        for: 30m
        labels: {severity: info, audience: user}
        annotations: *idle_job

  - name: swarmscope-runs
    rules:
      # Five of its own rounds and at least eight minutes, which outlasts a checkpoint; an hour while its
      # round time is unknown. Files get 15 minutes, as their writers buffer. Ranks have RunHung.
      - record: swarmscope:run:overdue_seconds
        expr: |
          time() - (swarmscope_run_last_progress_timestamp_seconds or swarmscope_run_start_timestamp_seconds)
          > (
            clamp_min(5 * swarmscope_run_round_duration_seconds, 480)
            or 3600 * group without (state, reason) (swarmscope_run_state)
          )
          and on (instance, run) swarmscope_run_state{state="running"}
          unless on (instance, run) (
            time() - swarmscope_run_last_progress_timestamp_seconds < 900
            and on (instance, run) swarmscope_run_info{source=~"tensorboard|runs_dir|rounds_file"}
          )
          unless on (run) swarmscope_run_info{source="ranks"}

      # Files that go quiet may just be complete, unless the run is well short of its plan. The margin
      # is for those that count from 0, or log only every so many steps.
      - record: swarmscope:run:maybe_ended
        expr: |
          swarmscope:run:overdue_seconds
          and on (instance, run) swarmscope_run_info{source=~"tensorboard|runs_dir|rounds_file"}
          unless on (instance, run) swarmscope_run_round + 1 < 0.9 * swarmscope_run_planned_rounds

      - alert: RunStalled
        expr: swarmscope:run:overdue_seconds unless swarmscope:run:maybe_ended
        for: 1m
        labels: {severity: warning, audience: user}
        annotations:
          summary: "Run {{ $labels.run }} has stopped making progress"
          description: See in the Training run dashboard who is still on a task, and check that node.

      - alert: RunQuiet
        expr: swarmscope:run:maybe_ended
        for: 1m
        labels: {severity: info, audience: user}
        annotations:
          summary: "Run {{ $labels.run }} has ended or stalled; its files do not say which"
          description: If it should still be running, check its process.

      # The round at which a loss stopped being finite, or -1. Only NaN and infinity are not 0 when
      # multiplied by 0. A loss scale, a best loss so far and a gradient's norm are no losses.
      - record: swarmscope:run:non_finite_since_round
        expr: |
          (
            swarmscope:run:non_finite_since_round
            or group without () (swarmscope_run_value{metric=~"(?i).*loss.*"}) * on (job, instance, run) group_left () swarmscope_run_round
            or -group without () (swarmscope_run_value{metric=~"(?i).*loss.*"})
          )
          and 0 * swarmscope_run_value{metric=~"(?i).*loss.*", metric!~"(?i).*(loss.?scal|best|grad.?norm).*"} != 0

      # One bad value stays the latest through a checkpoint or a long round, so the next is waited for.
      - alert: RunDiverged
        expr: |
          swarmscope_run_value{metric=~"(?i).*loss.*"} and swarmscope:run:non_finite_since_round
          unless (
            swarmscope:run:non_finite_since_round == on (job, instance, run) group_left () swarmscope_run_round
            and on (instance, run) swarmscope_run_state{state="running"}
            unless on (instance, run) swarmscope:run:overdue_seconds
          )
          unless on (instance, run)
          time() - (swarmscope_run_end_timestamp_seconds or swarmscope_run_last_progress_timestamp_seconds) > 3600
        for: 5m
        labels: {severity: critical, audience: user}
        annotations:
          summary: "{{ $labels.metric }} of run {{ $labels.run }} is NaN or infinite"
          description: Find the participant in the Training run dashboard; lower the learning rate or check its data.

      # Each of a job's machines reports it, so the last to see it fail speaks for all. It waits until ranks.yml
      # has seen the end too, or the alert would first come without its cause.
      - alert: RunFailed
        expr: |
          (
            swarmscope_run_state{state="failed"} unless on (run) swarmscope_run_info{source="ranks"}
            or swarmscope_run_state{state="failed"} and on (job, instance, run) topk by (run) (1,
              (swarmscope_run_end_timestamp_seconds or swarmscope_run_last_progress_timestamp_seconds)
              and on (instance, run) swarmscope_run_state{state="failed"}
              unless on (run) (swarmscope_rank_up == 1 or swarmscope:run:judged_timestamp_seconds{state="running"})
            )
          )
          * on (run) group_left (cause, rank) (
            topk by (run) (1, group by (run, cause, rank) (swarmscope:run:cause{kind=~"end|hang"}))
            or on (run) group by (run) (swarmscope_run_state{state="failed"})
          )
          unless on (instance, run)
          time() - (swarmscope_run_end_timestamp_seconds or swarmscope_run_last_progress_timestamp_seconds) > 3600
        labels: {severity: critical, audience: user}
        annotations:
          summary: >-
            Run {{ $labels.run }} failed{{ if $labels.rank }} on rank {{ $labels.rank }}{{ end }}
            ({{ or $labels.cause $labels.reason }})
          description: See its failures in the Training run dashboard, then the manager's log.

      - alert: ParticipantsDroppingOut
        expr: |
          swarmscope_run_previous_reports < 0.8 * max_over_time(swarmscope_run_previous_reports[6h])
          and on (instance, run) swarmscope_run_state{state="running"}
          unless on (run) swarmscope_run_info{source="ranks"}
        for: 5m
        labels: {severity: warning, audience: user}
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
        labels: {severity: warning, audience: user}
        annotations:
          summary: "Workers for {{ $labels.cluster }} stay {{ $labels.state }}"
          description: If queued, ask for less or wait for the pool. If started, check the firewall and the job's log.

      - alert: JobsHeld
        expr: swarmscope_condor_held_jobs{reason!~"by_user|submitted_on_hold|spooling"} > 0
        for: 2m
        labels: {severity: warning, audience: user}
        annotations:
          summary: "Jobs of {{ $labels.owner }} are held ({{ $labels.reason }})"
          description: Read the cause with `swarmscope nodes`, fix it, then run `condor_release`.

      - alert: DaskWorkerNearMemoryLimit
        expr: swarmscope_dask_worker_memory_bytes / swarmscope_dask_worker_memory_limit_bytes > 0.8
        for: 2m
        labels: {severity: warning, audience: user}
        annotations:
          summary: "Dask worker {{ $labels.worker }} is above 80% of its memory limit"
          description: Dask pauses it now and restarts it at 95%. Use smaller partitions or more memory.

      - alert: DaskWorkerSpilling
        expr: rate(dask_worker_spill_bytes_total{job="dask-worker", activity="disk-write"}[2m]) > 0
        for: 5m
        labels: {severity: warning, audience: user}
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
        labels: {severity: info, audience: user}
        annotations:
          summary: "Jobs of {{ $labels.owner }} use under a quarter of the {{ $labels.resource }} that they asked for"
          description: Ask for less. Smaller jobs start sooner and cost less of your share.
