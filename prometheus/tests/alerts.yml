# Each case checks a time when the alert is silent, and one when exactly these fire.
rule_files: [../rules/alerts.yml]

tests:
  # Node b misses one scrape; c is not ours.
  - name: NodeDown
    interval: 1m
    input_series:
      - {series: 'up{job="swarmscope",instance="a"}', values: 1x5 0x9}
      - {series: 'up{job="swarmscope",instance="b"}', values: 1x9 0 1}
      - {series: 'up{job="ray",instance="c"}', values: 0x15}
    alert_rule_test:
      - {alertname: NodeDown, eval_time: 3m, exp_alerts: []}
      - alertname: NodeDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, audience: operator, job: "swarmscope", instance: "a"}
            exp_annotations:
              summary: a does not answer
              description: Check that the machine is up, then `systemctl status swarmscope` on it.

  # Node b goes on sending; c was taken off the targets.
  - name: NodeSilent
    interval: 1m
    input_series:
      - {series: 'up{job="swarmscope",instance="a",via="agent"}', values: 1x5}
      - {series: 'up{job="swarmscope",instance="b",via="agent"}', values: 1x15}
      - {series: 'up{job="swarmscope",instance="c"}', values: 1x5}
    alert_rule_test:
      - {alertname: NodeSilent, eval_time: 7m, exp_alerts: []}
      - alertname: NodeSilent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, audience: operator, instance: "a"}
            exp_annotations:
              summary: a has stopped sending
              description: Check that the machine is up, then its Prometheus agent and its way to the store.

  - name: SourceDown
    interval: 1m
    input_series:
      - {series: 'swarmscope_source_up{instance="a",source="manta"}', values: 1x5 0x9}
      - {series: 'swarmscope_source_up{instance="a",source="host"}', values: 1x15}
    alert_rule_test:
      - {alertname: SourceDown, eval_time: 6m, exp_alerts: []}
      - alertname: SourceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, audience: operator, instance: "a", source: "manta"}
            exp_annotations:
              summary: a cannot read its manta source
              description: The exporter's log and `swarmscope check` give the cause and the remedy.

  - name: GpuMemoryHigh
    interval: 1m
    input_series:
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="0"}', values: 95x30}
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="1"}', values: 85x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="0"}', values: 100x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="1"}', values: 100x30}
    alert_rule_test:
      - {alertname: GpuMemoryHigh, eval_time: 10m, exp_alerts: []}
      - alertname: GpuMemoryHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, audience: user, instance: "a", gpu: "0"}
            exp_annotations:
              summary: Memory of GPU 0 on a is above 90%
              description: If the framework does not reserve it on purpose, lower the batch size.

  # It ends an hour after the run does.
  - name: RunFailed
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_state{run="r",state="failed",reason="node_failure"}', values: 1x90}
      - {series: 'swarmscope_run_end_timestamp_seconds{run="r"}', values: 0x90}
      - {series: 'swarmscope_run_state{run="fine",state="completed"}', values: 1x90}
    alert_rule_test:
      - {alertname: RunFailed, eval_time: 70m, exp_alerts: []}
      - alertname: RunFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, audience: user, run: "r", state: "failed", reason: "node_failure"}
            exp_annotations:
              summary: Run r failed (node_failure)
              description: See its failures in the Training run dashboard, then the manager's log.

  # One in ten is not enough.
  - name: ParticipantsDroppingOut
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_state{run="r",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="fine",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_previous_reports{run="r"}', values: 10x5 7x20}
      - {series: 'swarmscope_run_previous_reports{run="fine"}', values: 10x5 9x20}
    alert_rule_test:
      - {alertname: ParticipantsDroppingOut, eval_time: 7m, exp_alerts: []}
      - alertname: ParticipantsDroppingOut
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, run: "r"}
            exp_annotations:
              summary: Run r has lost over a fifth of its participants
              description: See in the Training run dashboard who is behind or offline, and check those nodes.

  # Cluster b is not followed, and the workers of c arrive in time.
  - name: WorkersNotArriving
    interval: 1m
    input_series:
      - {series: 'swarmscope_dask_cluster_workers{cluster="a",state="queued"}', values: 2x30}
      - {series: 'swarmscope_dask_cluster_workers{cluster="a",state="started"}', values: 1x30}
      - {series: 'swarmscope_dask_cluster_workers{cluster="a",state="connected"}', values: 0x30}
      - {series: 'swarmscope_dask_cluster_workers{cluster="b",state="started"}', values: 3x30}
      - {series: 'swarmscope_dask_cluster_workers{cluster="c",state="queued"}', values: 2x10 0x20}
    alert_rule_test:
      - {alertname: WorkersNotArriving, eval_time: 10m, exp_alerts: []}
      - alertname: WorkersNotArriving
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, cluster: "a", state: "queued"}
            exp_annotations:
              summary: Workers for a stay queued
              description: If queued, ask for less or wait for the pool. If started, check the firewall and the job's log.
          - exp_labels: {severity: warning, audience: user, cluster: "a", state: "started"}
            exp_annotations:
              summary: Workers for a stay started
              description: If queued, ask for less or wait for the pool. If started, check the firewall and the job's log.

  # A job that its owner held is no news.
  - name: JobsHeld
    interval: 1m
    input_series:
      - {series: 'swarmscope_condor_held_jobs{owner="a",reason="out_of_resources"}', values: 1x9}
      - {series: 'swarmscope_condor_held_jobs{owner="a",reason="by_user"}', values: 1x9}
    alert_rule_test:
      - {alertname: JobsHeld, eval_time: 1m, exp_alerts: []}
      - alertname: JobsHeld
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, owner: "a", reason: "out_of_resources"}
            exp_annotations:
              summary: Jobs of a are held (out_of_resources)
              description: Read the cause with `swarmscope nodes`, fix it, then run `condor_release`.

  - name: DaskWorkerNearMemoryLimit
    interval: 1m
    input_series:
      - {series: 'swarmscope_dask_worker_memory_bytes{worker="a"}', values: 85x9}
      - {series: 'swarmscope_dask_worker_memory_limit_bytes{worker="a"}', values: 100x9}
      - {series: 'swarmscope_dask_worker_memory_bytes{worker="b"}', values: 75x9}
      - {series: 'swarmscope_dask_worker_memory_limit_bytes{worker="b"}', values: 100x9}
    alert_rule_test:
      - {alertname: DaskWorkerNearMemoryLimit, eval_time: 1m, exp_alerts: []}
      - alertname: DaskWorkerNearMemoryLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, worker: "a"}
            exp_annotations:
              summary: Dask worker a is above 80% of its memory limit
              description: Dask pauses it now and restarts it at 95%. Use smaller partitions or more memory.

  # Worker b spilled once, and reads from memory. Worker c is not ours.
  - name: DaskWorkerSpilling
    interval: 1m
    input_series:
      - {series: 'dask_worker_spill_bytes_total{job="dask-worker",worker="a",activity="disk-write"}', values: 0+9x20}
      - {series: 'dask_worker_spill_bytes_total{job="dask-worker",worker="b",activity="disk-write"}', values: 0 9x20}
      - {series: 'dask_worker_spill_bytes_total{job="dask-worker",worker="b",activity="memory-read"}', values: 0+9x20}
      - {series: 'dask_worker_spill_bytes_total{job="other",worker="c",activity="disk-write"}', values: 0+9x20}
    alert_rule_test:
      - {alertname: DaskWorkerSpilling, eval_time: 3m, exp_alerts: []}
      - alertname: DaskWorkerSpilling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, job: dask-worker, worker: "a", activity: "disk-write"}
            exp_annotations:
              summary: Dask worker a keeps spilling to disk
              description: Ask for more memory, or keep fewer results at once.

  - name: RequestsFarAboveUse
    interval: 1m
    input_series:
      - {series: 'swarmscope_condor_used_memory_bytes{owner="a"}', values: 10x90}
      - {series: 'swarmscope_condor_requested_memory_bytes{owner="a"}', values: 100x90}
      - {series: 'swarmscope_condor_used_cpus{owner="a"}', values: 3x90}
      - {series: 'swarmscope_condor_requested_cpus{owner="a"}', values: 4x90}
      - {series: 'swarmscope_condor_used_gpus{owner="a"}', values: 0x90}
      - {series: 'swarmscope_condor_requested_gpus{owner="a"}', values: 0x90}
    alert_rule_test:
      - {alertname: RequestsFarAboveUse, eval_time: 30m, exp_alerts: []}
      - alertname: RequestsFarAboveUse
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: info, audience: user, owner: "a", resource: "memory"}
            exp_annotations:
              summary: Jobs of a use under a quarter of the memory that they asked for
              description: Ask for less. Smaller jobs start sooner and cost less of your share.

  # Node a starves its GPU, b has one busy CPU of two, c keeps its GPU busy, and d has none.
  # Node e is another job's, and f is swarmscope under another job's name.
  - name: HostCpuHigh
    interval: 1m
    input_series:
      - {series: 'up{job="swarmscope",instance="a"}', values: 1x30}
      - {series: 'up{job="swarmscope",instance="b"}', values: 1x30}
      - {series: 'up{job="swarmscope",instance="c"}', values: 1x30}
      - {series: 'up{job="swarmscope",instance="d"}', values: 1x30}
      - {series: 'node_cpu_seconds_total{job="swarmscope",instance="a",cpu="0",mode="idle"}', values: 0+3x30}
      - {series: 'swarmscope_gpus_highest_utilization_ratio{job="swarmscope",instance="a"}', values: 0.3x30}
      - {series: 'node_cpu_seconds_total{job="swarmscope",instance="b",cpu="0",mode="idle"}', values: 0x30}
      - {series: 'node_cpu_seconds_total{job="swarmscope",instance="b",cpu="1",mode="idle"}', values: 0+60x30}
      - {series: 'swarmscope_gpus_highest_utilization_ratio{job="swarmscope",instance="b"}', values: 0.3x30}
      - {series: 'node_cpu_seconds_total{job="swarmscope",instance="c",cpu="0",mode="idle"}', values: 0x30}
      - {series: 'swarmscope_gpus_highest_utilization_ratio{job="swarmscope",instance="c"}', values: 0.97x30}
      - {series: 'node_cpu_seconds_total{job="swarmscope",instance="d",cpu="0",mode="idle"}', values: 0x30}
      - {series: 'up{job="node",instance="e"}', values: 1x30}
      - {series: 'node_cpu_seconds_total{job="node",instance="e",cpu="0",mode="idle"}', values: 0x30}
      - {series: 'swarmscope_build_info{job="node",instance="f"}', values: 1x30}
      - {series: 'node_cpu_seconds_total{job="node",instance="f",cpu="0",mode="idle"}', values: 0x30}
    alert_rule_test:
      - {alertname: HostCpuHigh, eval_time: 10m, exp_alerts: []}
      - alertname: HostCpuHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, instance: a}
            exp_annotations:
              summary: CPU on a is above 90%, and its GPUs mostly wait
              description: Give data loading more cores, or move other work off.
          - exp_labels: {severity: info, audience: user, instance: d}
            exp_annotations:
              summary: CPU on d is above 90%
              description: If its work is too slow, spread it over more nodes.
          - exp_labels: {severity: info, audience: user, instance: f}
            exp_annotations:
              summary: CPU on f is above 90%
              description: If its work is too slow, spread it over more nodes.

  # Node c is another job's.
  - name: HostMemoryHigh
    interval: 1m
    input_series:
      - {series: 'up{job="swarmscope",instance="a"}', values: 1x30}
      - {series: 'up{job="swarmscope",instance="b"}', values: 1x30}
      - {series: 'node_memory_MemAvailable_bytes{job="swarmscope",instance="a"}', values: 9x30}
      - {series: 'node_memory_MemTotal_bytes{job="swarmscope",instance="a"}', values: 100x30}
      - {series: 'node_memory_MemAvailable_bytes{job="swarmscope",instance="b"}', values: 11x30}
      - {series: 'node_memory_MemTotal_bytes{job="swarmscope",instance="b"}', values: 100x30}
      - {series: 'node_memory_MemAvailable_bytes{job="node",instance="c"}', values: 1x30}
      - {series: 'node_memory_MemTotal_bytes{job="node",instance="c"}', values: 100x30}
    alert_rule_test:
      - {alertname: HostMemoryHigh, eval_time: 2m, exp_alerts: []}
      - alertname: HostMemoryHigh
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, audience: operator, job: swarmscope, instance: a}
            exp_annotations:
              summary: Memory on a is above 90%
              description: Use fewer loader workers or clients on this node, before the kernel kills one.

  # Neither a steady disk, a roomy one, a read-only one nor another job's alerts. A shared one does so once.
  - name: DiskFilling
    interval: 1m
    input_series:
      - {series: 'up{job="swarmscope",instance="a"}', values: 1x90}
      - {series: 'up{job="swarmscope",instance="b"}', values: 1x90}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="a",mountpoint="/filling"}', values: 190-1x90}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="a",mountpoint="/filling"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="a",mountpoint="/filling"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="a",mountpoint="/full"}', values: 10x90}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="a",mountpoint="/full"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="a",mountpoint="/full"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="a",mountpoint="/steady"}', values: 100x90}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="a",mountpoint="/steady"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="a",mountpoint="/steady"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="a",mountpoint="/roomy"}', values: 900-5x90}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="a",mountpoint="/roomy"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="a",mountpoint="/roomy"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="a",mountpoint="/image"}', values: 0x90}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="a",mountpoint="/image"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="a",mountpoint="/image"}', values: 1x90}
      - {series: 'node_filesystem_avail_bytes{job="node",instance="a",mountpoint="/theirs"}', values: 0x90}
      - {series: 'node_filesystem_size_bytes{job="node",instance="a",mountpoint="/theirs"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{job="node",instance="a",mountpoint="/theirs"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="a",mountpoint="/data",device="nas:/data",fstype="nfs4"}', values: 10x90}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="a",mountpoint="/data",device="nas:/data",fstype="nfs4"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="a",mountpoint="/data",device="nas:/data",fstype="nfs4"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="b",mountpoint="/mnt/data",device="nas:/data",fstype="nfs4"}', values: 11x90}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="b",mountpoint="/mnt/data",device="nas:/data",fstype="nfs4"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="b",mountpoint="/mnt/data",device="nas:/data",fstype="nfs4"}', values: 0x90}
    alert_rule_test:
      - {alertname: DiskFilling, eval_time: 5m, exp_alerts: []}
      - alertname: DiskFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, audience: operator, job: swarmscope, instance: a, mountpoint: /filling}
            exp_annotations:
              summary: /filling on a is full, or will be in 6 hours
              description: Delete old checkpoints and logs, or write them elsewhere.
          - exp_labels: {severity: warning, audience: operator, job: swarmscope, instance: a, mountpoint: /full}
            exp_annotations:
              summary: /full on a is full, or will be in 6 hours
              description: Delete old checkpoints and logs, or write them elsewhere.
          - exp_labels: {severity: warning, audience: operator, device: "nas:/data", fstype: nfs4}
            exp_annotations:
              summary: Shared file system nas:/data is full, or will be in 6 hours
              description: Delete old checkpoints and logs, or write them elsewhere.

  # A short copy never alerts, and a long one only until it ends at 210m. A checkpoint every half hour does.
  - name: DiskFilling by copies and checkpoints
    interval: 1m
    input_series:
      - {series: 'up{job="swarmscope",instance="a"}', values: 1x270}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="a",mountpoint="/short"}', values: 450x60 450-15x20 150x188}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="a",mountpoint="/short"}', values: 1000x270}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="a",mountpoint="/short"}', values: 0x270}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="a",mountpoint="/long"}', values: 360-1x210 150x59}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="a",mountpoint="/long"}', values: 1000x270}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="a",mountpoint="/long"}', values: 0x270}
      - {series: 'node_filesystem_avail_bytes{job="swarmscope",instance="a",mountpoint="/steps"}', values: 300x29 280x29 260x29 240x29 220x29 200x29 180x29 160x29 140x29 120x29}
      - {series: 'node_filesystem_size_bytes{job="swarmscope",instance="a",mountpoint="/steps"}', values: 1000x270}
      - {series: 'node_filesystem_readonly{job="swarmscope",instance="a",mountpoint="/steps"}', values: 0x270}
    alert_rule_test:
      - {alertname: DiskFilling, eval_time: 170m, exp_alerts: []}
      - alertname: DiskFilling
        eval_time: 205m
        exp_alerts:
          - exp_labels: {severity: warning, audience: operator, job: swarmscope, instance: a, mountpoint: /long}
            exp_annotations:
              summary: /long on a is full, or will be in 6 hours
              description: Delete old checkpoints and logs, or write them elsewhere.
          - exp_labels: {severity: warning, audience: operator, job: swarmscope, instance: a, mountpoint: /steps}
            exp_annotations:
              summary: /steps on a is full, or will be in 6 hours
              description: Delete old checkpoints and logs, or write them elsewhere.
      - alertname: DiskFilling
        eval_time: 213m
        exp_alerts:
          - exp_labels: {severity: warning, audience: operator, job: swarmscope, instance: a, mountpoint: /steps}
            exp_annotations:
              summary: /steps on a is full, or will be in 6 hours
              description: Delete old checkpoints and logs, or write them elsewhere.
      - alertname: DiskFilling
        eval_time: 235m
        exp_alerts:
          - exp_labels: {severity: warning, audience: operator, job: swarmscope, instance: a, mountpoint: /steps}
            exp_annotations:
              summary: /steps on a is full, or will be in 6 hours
              description: Delete old checkpoints and logs, or write them elsewhere.
    promql_expr_test:
      - expr: group by (mountpoint) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 270m
        exp_samples:
          - {labels: '{mountpoint="/long"}', value: 1}
          - {labels: '{mountpoint="/steps"}', value: 1}

  # GPU 1 works, 2 is empty, 3 has no utilisation because of MIG, and 4 has a server that waits for requests.
  - name: GpuMemoryHeldWhileIdle
    interval: 1m
    input_series:
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="0",uuid="A0"}', values: 50x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="0",uuid="A0"}', values: 100x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="0",uuid="A0"}', values: 0x30}
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="1",uuid="A1"}', values: 50x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="1",uuid="A1"}', values: 100x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="1",uuid="A1"}', values: 0.5x30}
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="2",uuid="A2"}', values: 1x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="2",uuid="A2"}', values: 100x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="2",uuid="A2"}', values: 0x30}
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="3",uuid="A3"}', values: 50x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="3",uuid="A3"}', values: 100x30}
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="4",uuid="A4"}', values: 50x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="4",uuid="A4"}', values: 100x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="4",uuid="A4"}', values: 0x30}
      - {series: 'swarmscope_gpu_process_memory_bytes{instance="a",gpu="4",uuid="A4",name="tritonserver"}', values: 50x30}
    alert_rule_test:
      - {alertname: GpuMemoryHeldWhileIdle, eval_time: 10m, exp_alerts: []}
      - alertname: GpuMemoryHeldWhileIdle
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, audience: user, instance: a, gpu: "0", uuid: A0}
            exp_annotations:
              summary: GPU 0 on a is idle but its memory is held
              description: Find the process in the GPUs dashboard, and end it if it is a leftover.

  # The same silence is a stall for short rounds only, and only while the run is running. One saves for 4 minutes.
  - name: RunStalled
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_state{run="short",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="short"}', values: 0x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="short"}', values: 10x90}
      - {series: 'swarmscope_run_state{run="long",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="long"}', values: 0x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="long"}', values: 600x90}
      - {series: 'swarmscope_run_state{run="new",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_start_timestamp_seconds{run="new"}', values: 0x90}
      - {series: 'swarmscope_run_state{run="done",state="completed"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="done"}', values: 0x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="done"}', values: 10x90}
      - {series: 'swarmscope_run_state{run="saving",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="saving"}', values: 0+60x4 240x3 540+60x80}
      - {series: 'swarmscope_run_round_duration_seconds{run="saving"}', values: 1x90}
    alert_rule_test:
      - {alertname: RunStalled, eval_time: 8m, exp_alerts: []}
      - alertname: RunStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, run: short}
            exp_annotations:
              summary: Run short has stopped making progress
              description: See in the Training run dashboard who is still on a task, and check that node.
    promql_expr_test:
      - expr: group by (run) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 45m
        exp_samples:
          - {labels: '{run="short"}', value: 1}

  # Only a run that is short of its plan is known not to have ended.
  - name: RunStalled in files
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_info{run="board",source="tensorboard"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="board",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="board"}', values: 0x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="board"}', values: 1x90}
      - {series: 'swarmscope_run_round{run="board"}', values: 50x90}
      - {series: 'swarmscope_run_info{run="file",source="rounds_file"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="file",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="file"}', values: 0x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="file"}', values: 1x90}
      - {series: 'swarmscope_run_round{run="file"}', values: 4x90}
      - {series: 'swarmscope_run_planned_rounds{run="file"}', values: 5x90}
      - {series: 'swarmscope_run_info{run="folder",source="runs_dir"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="folder",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="folder"}', values: 0x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="folder"}', values: 1x90}
      - {series: 'swarmscope_run_round{run="folder"}', values: 900x90}
      - {series: 'swarmscope_run_planned_rounds{run="folder"}', values: 1000x90}
      - {series: 'swarmscope_run_info{run="cut",source="runs_dir"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="cut",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="cut"}', values: 0x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="cut"}', values: 1x90}
      - {series: 'swarmscope_run_round{run="cut"}', values: 400x90}
      - {series: 'swarmscope_run_planned_rounds{run="cut"}', values: 1000x90}
    alert_rule_test:
      - {alertname: RunStalled, eval_time: 14m, exp_alerts: []}
      - {alertname: RunQuiet, eval_time: 14m, exp_alerts: []}
      - alertname: RunStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, run: cut}
            exp_annotations:
              summary: Run cut has stopped making progress
              description: See in the Training run dashboard who is still on a task, and check that node.
      - alertname: RunQuiet
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, audience: user, run: board}
            exp_annotations:
              summary: Run board has ended or stalled; its files do not say which
              description: If it should still be running, check its process.
          - exp_labels: {severity: info, audience: user, run: file}
            exp_annotations:
              summary: Run file has ended or stalled; its files do not say which
              description: If it should still be running, check its process.
          - exp_labels: {severity: info, audience: user, run: folder}
            exp_annotations:
              summary: Run folder has ended or stalled; its files do not say which
              description: If it should still be running, check its process.

  # Only a loss counts, and not one that recovers. It ends an hour after the run does.
  - name: RunDiverged
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_state{run="r",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_round{run="r"}', values: 0+9x20}
      - {series: 'swarmscope_run_value{run="r",metric="Loss/train"}', values: 1 1 NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'swarmscope_run_value{run="r",metric="val_loss"}', values: 1 1 -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf}
      - {series: 'swarmscope_run_value{run="r",metric="aux_loss"}', values: 1 1 NaN NaN 1x9}
      - {series: 'swarmscope_run_value{run="r",metric="grad_norm"}', values: 1 1 Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf}
      - {series: 'swarmscope_run_value{run="r",metric="loss_scale"}', values: 1 1 Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf}
      - {series: 'swarmscope_run_value{run="r",metric="best_loss"}', values: 1 1 Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf}
      - {series: 'swarmscope_run_value{run="bare",metric="LOSS"}', values: 1 1 NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'swarmscope_run_state{run="old",state="stopped"}', values: 1x90}
      - {series: 'swarmscope_run_end_timestamp_seconds{run="old"}', values: -4000x90}
      - {series: 'swarmscope_run_value{run="old",metric="loss"}', values: 1 1 NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
    alert_rule_test:
      - {alertname: RunDiverged, eval_time: 6m, exp_alerts: []}
      - alertname: RunDiverged
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, audience: user, run: r, metric: Loss/train}
            exp_annotations:
              summary: Loss/train of run r is NaN or infinite
              description: Find the participant in the Training run dashboard; lower the learning rate or check its data.
          - exp_labels: {severity: critical, audience: user, run: r, metric: val_loss}
            exp_annotations:
              summary: val_loss of run r is NaN or infinite
              description: Find the participant in the Training run dashboard; lower the learning rate or check its data.
          - exp_labels: {severity: critical, audience: user, run: bare, metric: LOSS}
            exp_annotations:
              summary: LOSS of run bare is NaN or infinite
              description: Find the participant in the Training run dashboard; lower the learning rate or check its data.
    promql_expr_test:
      - expr: group by (metric) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 13m
        exp_samples:
          - {labels: '{metric="Loss/train"}', value: 1}
          - {labels: '{metric="val_loss"}', value: 1}
          - {labels: '{metric="LOSS"}', value: 1}

  # One bad round of ten minutes is no divergence, unless the run ends on it or nothing follows.
  - name: RunDiverged in one round
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_state{run="slow",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_round{run="slow"}', values: 1 1 2x9 3x9}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="slow"}', values: 0 0 120x9 720x9}
      - {series: 'swarmscope_run_round_duration_seconds{run="slow"}', values: 600x90}
      - {series: 'swarmscope_run_value{run="slow",metric="loss"}', values: 1 1 NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN 1x9}
      - {series: 'swarmscope_run_state{run="ended",state="stopped"}', values: 1x90}
      - {series: 'swarmscope_run_round{run="ended"}', values: 2x90}
      - {series: 'swarmscope_run_end_timestamp_seconds{run="ended"}', values: 0x90}
      - {series: 'swarmscope_run_value{run="ended",metric="loss"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'swarmscope_run_state{run="dead",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_round{run="dead"}', values: 2x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="dead"}', values: 0x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="dead"}', values: 1x90}
      - {series: 'swarmscope_run_value{run="dead",metric="loss"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
    alert_rule_test:
      - alertname: RunDiverged
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, audience: user, run: ended, metric: loss}
            exp_annotations:
              summary: loss of run ended is NaN or infinite
              description: Find the participant in the Training run dashboard; lower the learning rate or check its data.
      - alertname: RunDiverged
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, audience: user, run: ended, metric: loss}
            exp_annotations:
              summary: loss of run ended is NaN or infinite
              description: Find the participant in the Training run dashboard; lower the learning rate or check its data.
          - exp_labels: {severity: critical, audience: user, run: dead, metric: loss}
            exp_annotations:
              summary: loss of run dead is NaN or infinite
              description: Find the participant in the Training run dashboard; lower the learning rate or check its data.

  # On `waits`, one rank evaluates while the other waits for it.
  - name: GpuLikelyHung
    interval: 1m
    input_series:
      - {series: 'swarmscope_gpu_utilization_ratio{instance="hung",gpu="0"}', values: 1x30}
      - {series: 'swarmscope_gpu_memory_utilization_ratio{instance="hung",gpu="0"}', values: 0x30}
      - {series: 'swarmscope_gpu_power_watts{instance="hung",gpu="0"}', values: 120x30}
      - {series: 'swarmscope_gpu_power_limit_watts{instance="hung",gpu="0"}', values: 700x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="hung",gpu="1"}', values: 0x30}
      - {series: 'swarmscope_gpu_memory_utilization_ratio{instance="hung",gpu="1"}', values: 0x30}
      - {series: 'swarmscope_gpu_power_watts{instance="hung",gpu="1"}', values: 70x30}
      - {series: 'swarmscope_gpu_power_limit_watts{instance="hung",gpu="1"}', values: 700x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="works",gpu="0"}', values: 1x30}
      - {series: 'swarmscope_gpu_memory_utilization_ratio{instance="works",gpu="0"}', values: 0.01x30}
      - {series: 'swarmscope_gpu_power_watts{instance="works",gpu="0"}', values: 600x30}
      - {series: 'swarmscope_gpu_power_limit_watts{instance="works",gpu="0"}', values: 700x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="waits",gpu="0"}', values: 1x30}
      - {series: 'swarmscope_gpu_memory_utilization_ratio{instance="waits",gpu="0"}', values: 0x30}
      - {series: 'swarmscope_gpu_power_watts{instance="waits",gpu="0"}', values: 120x30}
      - {series: 'swarmscope_gpu_power_limit_watts{instance="waits",gpu="0"}', values: 700x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="waits",gpu="1"}', values: 0.9x30}
      - {series: 'swarmscope_gpu_memory_utilization_ratio{instance="waits",gpu="1"}', values: 0.4x30}
      - {series: 'swarmscope_gpu_power_watts{instance="waits",gpu="1"}', values: 600x30}
      - {series: 'swarmscope_gpu_power_limit_watts{instance="waits",gpu="1"}', values: 700x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="probed",gpu="0"}', values: 1x30}
      - {series: 'swarmscope_gpu_memory_utilization_ratio{instance="probed",gpu="0"}', values: 0x30}
      - {series: 'swarmscope_gpu_power_watts{instance="probed",gpu="0"}', values: 120x30}
      - {series: 'swarmscope_gpu_power_limit_watts{instance="probed",gpu="0"}', values: 700x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="tensor",gpu="0"}', values: 1x30}
      - {series: 'swarmscope_gpu_memory_utilization_ratio{instance="tensor",gpu="0"}', values: 0x30}
      - {series: 'swarmscope_gpu_power_watts{instance="tensor",gpu="0"}', values: 120x30}
      - {series: 'swarmscope_gpu_power_limit_watts{instance="tensor",gpu="0"}', values: 700x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="brief",gpu="0"}', values: 1x30}
      - {series: 'swarmscope_gpu_memory_utilization_ratio{instance="brief",gpu="0"}', values: 0x8 0.5 0x8 0.5 0x9}
      - {series: 'swarmscope_gpu_power_watts{instance="brief",gpu="0"}', values: 120x30}
      - {series: 'swarmscope_gpu_power_limit_watts{instance="brief",gpu="0"}', values: 700x30}
      - {series: 'swarmscope_gpu_tensor_activity_ratio{instance="tensor",gpu="0"}', values: 0.2x30}
      - {series: 'swarmscope_rank_up{instance="probed",run="j",rank="0"}', values: 1x30}
    alert_rule_test:
      - {alertname: GpuLikelyHung, eval_time: 8m, exp_alerts: []}
      - alertname: GpuLikelyHung
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, instance: hung}
            exp_annotations:
              summary: GPUs on hung look busy but do no work, as in a collective that hangs
              description: Check that the job still logs. If not, restart it under `swarmscope exec --why`, which names the rank that did not arrive.
