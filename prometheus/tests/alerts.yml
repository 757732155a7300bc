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
          - exp_labels: {severity: critical, job: "swarmscope", instance: "a"}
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
          - exp_labels: {severity: critical, instance: "a"}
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
          - exp_labels: {severity: warning, instance: "a", source: "manta"}
            exp_annotations:
              summary: a cannot read its manta source
              description: The exporter's log and `swarmscope check` give the cause and the remedy.

  # Node b has one busy CPU of two.
  - name: HostCpuHigh
    interval: 1m
    input_series:
      - {series: 'node_cpu_seconds_total{instance="a",cpu="0",mode="idle"}', values: 0+3x30}
      - {series: 'node_cpu_seconds_total{instance="b",cpu="0",mode="idle"}', values: 0x30}
      - {series: 'node_cpu_seconds_total{instance="b",cpu="1",mode="idle"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: HostCpuHigh, eval_time: 10m, exp_alerts: []}
      - alertname: HostCpuHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a"}
            exp_annotations:
              summary: CPU on a is above 90%
              description: If its GPUs are not busy too, give data loading more cores or move other work off.

  - name: HostMemoryHigh
    interval: 1m
    input_series:
      - {series: 'node_memory_MemAvailable_bytes{instance="a"}', values: 9x30}
      - {series: 'node_memory_MemTotal_bytes{instance="a"}', values: 100x30}
      - {series: 'node_memory_MemAvailable_bytes{instance="b"}', values: 11x30}
      - {series: 'node_memory_MemTotal_bytes{instance="b"}', values: 100x30}
    alert_rule_test:
      - {alertname: HostMemoryHigh, eval_time: 2m, exp_alerts: []}
      - alertname: HostMemoryHigh
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a"}
            exp_annotations:
              summary: Memory on a is above 90%
              description: Use fewer loader workers or clients on this node, before the kernel kills one.

  # Neither a steady disk, a roomy one nor a read-only one alerts.
  - name: DiskFilling
    interval: 1m
    input_series:
      - {series: 'node_filesystem_avail_bytes{instance="a",mountpoint="/filling"}', values: 190-1x90}
      - {series: 'node_filesystem_size_bytes{instance="a",mountpoint="/filling"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{instance="a",mountpoint="/filling"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{instance="a",mountpoint="/full"}', values: 10x90}
      - {series: 'node_filesystem_size_bytes{instance="a",mountpoint="/full"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{instance="a",mountpoint="/full"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{instance="a",mountpoint="/steady"}', values: 100x90}
      - {series: 'node_filesystem_size_bytes{instance="a",mountpoint="/steady"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{instance="a",mountpoint="/steady"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{instance="a",mountpoint="/roomy"}', values: 900-5x90}
      - {series: 'node_filesystem_size_bytes{instance="a",mountpoint="/roomy"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{instance="a",mountpoint="/roomy"}', values: 0x90}
      - {series: 'node_filesystem_avail_bytes{instance="a",mountpoint="/image"}', values: 0x90}
      - {series: 'node_filesystem_size_bytes{instance="a",mountpoint="/image"}', values: 1000x90}
      - {series: 'node_filesystem_readonly{instance="a",mountpoint="/image"}', values: 1x90}
    alert_rule_test:
      - {alertname: DiskFilling, eval_time: 5m, exp_alerts: []}
      - alertname: DiskFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a", mountpoint: "/filling"}
            exp_annotations:
              summary: /filling on a is full, or will be in 6 hours
              description: Delete old checkpoints and logs, or write them elsewhere.
          - exp_labels: {severity: warning, instance: "a", mountpoint: "/full"}
            exp_annotations:
              summary: /full on a is full, or will be in 6 hours
              description: Delete old checkpoints and logs, or write them elsewhere.

  - name: GpuLost
    interval: 1m
    input_series:
      - {series: 'swarmscope_gpu_up{instance="a",gpu="0"}', values: 1x5 0x9}
      - {series: 'swarmscope_gpu_up{instance="a",gpu="1"}', values: 1x15}
    alert_rule_test:
      - {alertname: GpuLost, eval_time: 3m, exp_alerts: []}
      - alertname: GpuLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "a", gpu: "0"}
            exp_annotations:
              summary: GPU 0 on a is lost or hung
              description: Move work off the node, read `dmesg`, then reset the GPU or reboot.

  # GPU 0 is near its limit, 1 states none, 2 is slowed by heat, and 3 is only power-capped.
  - name: GpuHot
    interval: 1m
    input_series:
      - {series: 'swarmscope_gpu_temperature_celsius{instance="a",gpu="0"}', values: 80x15}
      - {series: 'swarmscope_gpu_temperature_celsius{instance="a",gpu="1"}', values: 86x15}
      - {series: 'swarmscope_gpu_temperature_celsius{instance="a",gpu="2"}', values: 70x15}
      - {series: 'swarmscope_gpu_temperature_celsius{instance="a",gpu="3"}', values: 86x15}
      - {series: 'swarmscope_gpu_temperature_limit_celsius{instance="a",gpu="0",limit="slowdown"}', values: 82x15}
      - {series: 'swarmscope_gpu_temperature_limit_celsius{instance="a",gpu="3",limit="slowdown"}', values: 95x15}
      - {series: 'swarmscope_gpu_throttled{instance="a",gpu="2",reason="hw_thermal"}', values: 1x15}
      - {series: 'swarmscope_gpu_throttled{instance="a",gpu="3",reason="sw_power_cap"}', values: 1x15}
      - {series: 'swarmscope_gpu_throttled{instance="a",gpu="3",reason="sw_thermal"}', values: 0x15}
    alert_rule_test:
      - {alertname: GpuHot, eval_time: 2m, exp_alerts: []}
      - alertname: GpuHot
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a", gpu: "0"}
            exp_annotations:
              summary: GPU 0 on a is hot
              description: Check the fans and airflow, or lower the power limit with `nvidia-smi -pl`.
          - exp_labels: {severity: warning, instance: "a", gpu: "1"}
            exp_annotations:
              summary: GPU 1 on a is hot
              description: Check the fans and airflow, or lower the power limit with `nvidia-smi -pl`.
          - exp_labels: {severity: warning, instance: "a", gpu: "2"}
            exp_annotations:
              summary: GPU 2 on a is hot
              description: Check the fans and airflow, or lower the power limit with `nvidia-smi -pl`.

  # It ends after 15 minutes.
  - name: GpuXidError
    interval: 1m
    input_series:
      - {series: 'swarmscope_gpu_xid_last_timestamp_seconds{instance="a",gpu="0",xid="79"}', values: _x5 300x30}
    alert_rule_test:
      - {alertname: GpuXidError, eval_time: 25m, exp_alerts: []}
      - alertname: GpuXidError
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a", gpu: "0", xid: "79"}
            exp_annotations:
              summary: GPU 0 on a reported Xid 79
              description: 13, 31 and 43 usually mean a bug in the program; 48, 79 and 95 mean the hardware.

  - name: GpuUncorrectedEcc
    interval: 1m
    input_series:
      - {series: 'swarmscope_gpu_ecc_errors_total{instance="a",gpu="0",kind="uncorrected"}', values: 0x5 1x9}
      - {series: 'swarmscope_gpu_ecc_errors_total{instance="a",gpu="0",kind="corrected"}', values: 7x15}
    alert_rule_test:
      - {alertname: GpuUncorrectedEcc, eval_time: 3m, exp_alerts: []}
      - alertname: GpuUncorrectedEcc
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "a", gpu: "0", kind: "uncorrected"}
            exp_annotations:
              summary: GPU 0 on a had an uncorrected memory error
              description: Resume from a checkpoint written before it, and reset the GPU.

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
          - exp_labels: {severity: info, instance: "a", gpu: "0"}
            exp_annotations:
              summary: Memory of GPU 0 on a is above 90%
              description: If the framework does not reserve it on purpose, lower the batch size.

  # GPU 1 works, 2 is empty, and 3 has no utilisation because of MIG.
  - name: GpuMemoryHeldWhileIdle
    interval: 1m
    input_series:
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="0"}', values: 50x30}
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="1"}', values: 50x30}
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="2"}', values: 1x30}
      - {series: 'swarmscope_gpu_memory_used_bytes{instance="a",gpu="3"}', values: 50x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="0"}', values: 100x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="1"}', values: 100x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="2"}', values: 100x30}
      - {series: 'swarmscope_gpu_memory_total_bytes{instance="a",gpu="3"}', values: 100x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="0"}', values: 0x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="1"}', values: 0.5x30}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="2"}', values: 0x30}
    alert_rule_test:
      - {alertname: GpuMemoryHeldWhileIdle, eval_time: 10m, exp_alerts: []}
      - alertname: GpuMemoryHeldWhileIdle
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a", gpu: "0"}
            exp_annotations:
              summary: GPU 0 on a is idle but its memory is held
              description: Find the process in the GPUs dashboard, and end it if it is a leftover.

  # The same silence is a stall for short rounds only, and only while the run is running.
  - name: RunStalled
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_info{run="buffered",source="tensorboard"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="buffered",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="buffered"}', values: 60x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="buffered"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="short",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="long",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="new",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="busy",state="running"}', values: 1x90}
      - {series: 'swarmscope_run_state{run="done",state="completed"}', values: 1x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="short"}', values: 0x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="long"}', values: 0x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="done"}', values: 0x90}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{run="busy"}', values: 0+60x90}
      - {series: 'swarmscope_run_start_timestamp_seconds{run="new"}', values: 0x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="short"}', values: 10x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="long"}', values: 600x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="done"}', values: 10x90}
      - {series: 'swarmscope_run_round_duration_seconds{run="busy"}', values: 1x90}
    alert_rule_test:
      - {alertname: RunStalled, eval_time: 2m, exp_alerts: []}
      - alertname: RunStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, run: "short"}
            exp_annotations:
              summary: Run short has stopped making progress
              description: See in the Training run dashboard who is still on a task, and check that node.

  # It ends an hour after the run does.
  - name: RunDiverged
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_value{run="r",metric="loss"}', values: 1 1 NaN NaN}
      - {series: 'swarmscope_run_value{run="r",metric="norm"}', values: 1 1 -Inf -Inf}
      - {series: 'swarmscope_run_value{run="r",metric="acc"}', values: 0x3}
      - {series: 'swarmscope_run_value{run="old",metric="loss"}', values: NaN NaN NaN NaN}
      - {series: 'swarmscope_run_end_timestamp_seconds{run="old"}', values: -4000x3}
    alert_rule_test:
      - {alertname: RunDiverged, eval_time: 1m, exp_alerts: []}
      - alertname: RunDiverged
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, run: "r", metric: "loss"}
            exp_annotations:
              summary: loss of run r is NaN or infinite
              description: Find the participant in the Training run dashboard; lower the learning rate or check its data.
          - exp_labels: {severity: critical, run: "r", metric: "norm"}
            exp_annotations:
              summary: norm of run r is NaN or infinite
              description: Find the participant in the Training run dashboard; lower the learning rate or check its data.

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
          - exp_labels: {severity: critical, run: "r", state: "failed", reason: "node_failure"}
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
          - exp_labels: {severity: warning, run: "r"}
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
          - exp_labels: {severity: warning, cluster: "a", state: "queued"}
            exp_annotations:
              summary: Workers for a stay queued
              description: If queued, ask for less or wait for the pool. If started, check the firewall and the job's log.
          - exp_labels: {severity: warning, cluster: "a", state: "started"}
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
          - exp_labels: {severity: warning, owner: "a", reason: "out_of_resources"}
            exp_annotations:
              summary: Jobs of a are held (out_of_resources)
              description: Read the cause with `swarmscope nodes`, mend it, then run `condor_release`.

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
          - exp_labels: {severity: warning, worker: "a"}
            exp_annotations:
              summary: Dask worker a is above 80% of its memory limit
              description: Dask pauses it now and restarts it at 95%. Use smaller partitions or more memory.

  # Worker b spilled once, and reads from memory.
  - name: DaskWorkerSpilling
    interval: 1m
    input_series:
      - {series: 'dask_worker_spill_bytes_total{worker="a",activity="disk-write"}', values: 0+9x20}
      - {series: 'dask_worker_spill_bytes_total{worker="b",activity="disk-write"}', values: 0 9x20}
      - {series: 'dask_worker_spill_bytes_total{worker="b",activity="memory-read"}', values: 0+9x20}
    alert_rule_test:
      - {alertname: DaskWorkerSpilling, eval_time: 3m, exp_alerts: []}
      - alertname: DaskWorkerSpilling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, worker: "a", activity: "disk-write"}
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
          - exp_labels: {severity: info, owner: "a", resource: "memory"}
            exp_annotations:
              summary: Jobs of a use under a quarter of the memory that they asked for
              description: Ask for less. Smaller jobs start sooner and cost less of your share.
