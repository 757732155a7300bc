rule_files: [../rules/alerts.yml, ../rules/hardware.yml]

tests:
  # Job 7 was given two GPUs and works on one. A node with no job has an idle GPU too.
  - name: A GPU that was never touched
    interval: 1m
    input_series:
      - {series: 'swarmscope_job_info{instance="a",job_id="7",scheduler="slurm",user="alice"}', values: 1x50 stale}
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="7",gpu="0",uuid="A0"}', values: 1x50 stale}
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="7",gpu="1",uuid="A1"}', values: 1x50 stale}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="0",uuid="A0"}', values: 0.9x60}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="1",uuid="A1"}', values: 0x60}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="b",gpu="0",uuid="B0"}', values: 0x60}
    alert_rule_test:
      - {alertname: JobGpuIdle, eval_time: 29m, exp_alerts: []}
      - alertname: JobGpuIdle
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, instance: a, job_id: "7", scheduler: slurm, user: alice, gpu: "1", uuid: A1}
            exp_annotations:
              summary: Job 7 of alice has left GPU 1 on a idle for 30 minutes
              description: &remedy End the job if it has hung or is done. If it needs fewer GPUs, ask for fewer; if not, check that the program uses them all.
      - {alertname: JobGpuIdle, eval_time: 52m, exp_alerts: []}

  - name: A pod that stops working
    interval: 1m
    input_series:
      - {series: 'swarmscope_job_info{instance="a",job_id="0a-1b",scheduler="kubernetes",name="trainer",namespace="vision"}', values: 1x60}
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="0a-1b",gpu="0",uuid="A0"}', values: 1x60}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="0",uuid="A0"}', values: 0.9x20 0.01x40}
    alert_rule_test:
      - {alertname: JobGpuIdle, eval_time: 45m, exp_alerts: []}
      - alertname: JobGpuIdle
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: info, audience: user, instance: a, job_id: 0a-1b, scheduler: kubernetes, name: trainer, namespace: vision, gpu: "0", uuid: A0}
            exp_annotations:
              summary: Job trainer of vision has left GPU 0 on a idle for 30 minutes
              description: *remedy

  - name: What is no waste
    interval: 1m
    input_series:
      - {series: 'swarmscope_job_info{instance="a",job_id="1"}', values: 1x70}
      # It takes 25 minutes to start.
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="1",uuid="A0"}', values: 1x70}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",uuid="A0"}', values: 0x25 0.9x45}
      # It evaluates or saves for 20 minutes at a time.
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="1",uuid="A1"}', values: 1x70}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",uuid="A1"}', values: 0x20 0.9 0x20 0.9 0x20 0.9x7}
      # The utilisation is unknown, always or after a while.
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="1",uuid="A2"}', values: 1x70}
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="1",uuid="A3"}', values: 1x70}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",uuid="A3"}', values: 0x29 stale}
      # The GPU was idle long before this job got it.
      - {series: 'swarmscope_job_info{instance="a",job_id="2"}', values: _x45 1x25}
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="2",uuid="A4"}', values: _x45 1x25}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",uuid="A4"}', values: 0x70}
    alert_rule_test:
      - {alertname: JobGpuIdle, eval_time: 25m, exp_alerts: []}
      - {alertname: JobGpuIdle, eval_time: 30m30s, exp_alerts: []}
      - {alertname: JobGpuIdle, eval_time: 42m, exp_alerts: []}
      - {alertname: JobGpuIdle, eval_time: 64m, exp_alerts: []}
      - {alertname: JobGpuIdle, eval_time: 70m, exp_alerts: []}

  # Job 1 is a notebook by its name, and 2 a server by its process. The name of 3 only has "serve" in it.
  - name: What is meant to wait
    interval: 1m
    input_series:
      - {series: 'swarmscope_job_info{instance="a",job_id="1",scheduler="slurm",name="sys/dashboard/sys/Jupyter"}', values: 1x40}
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="1",gpu="1",uuid="A1"}', values: 1x40}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="1",uuid="A1"}', values: 0x40}
      - {series: 'swarmscope_job_info{instance="a",job_id="2",scheduler="slurm",name="llm"}', values: 1x40}
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="2",gpu="2",uuid="A2"}', values: 1x40}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="2",uuid="A2"}', values: 0x40}
      - {series: 'swarmscope_job_info{instance="a",job_id="3",scheduler="slurm",name="observer"}', values: 1x40}
      - {series: 'swarmscope_job_gpu_info{instance="a",job_id="3",gpu="3",uuid="A3"}', values: 1x40}
      - {series: 'swarmscope_gpu_utilization_ratio{instance="a",gpu="3",uuid="A3"}', values: 0x40}
      - {series: 'swarmscope_gpu_process_memory_bytes{instance="a",gpu="2",uuid="A2",name="VLLM::EngineCor"}', values: 9x40}
    alert_rule_test:
      - alertname: JobGpuIdle
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, instance: a, job_id: "3", scheduler: slurm, name: observer, gpu: "3", uuid: A3}
            exp_annotations:
              summary: Job 3 has left GPU 3 on a idle for 30 minutes
              description: *remedy

  - name: a pod's OOM kill names the pod, also once it is gone, and an old kill names none
    interval: 1m
    input_series:
      - series: swarmscope_job_info{job="swarmscope", instance="a", job_id="u1", scheduler="kubernetes", name="train-0", namespace="ml"}
        values: 1x31 stale
      - series: swarmscope_job_oom_kills_total{job="swarmscope", instance="a", job_id="u1"}
        values: 0x29 2 2 stale
      - series: swarmscope_job_info{job="swarmscope", instance="a", job_id="u2", scheduler="kubernetes", name="old", namespace="ml"}
        values: 1x60
      - series: swarmscope_job_oom_kills_total{job="swarmscope", instance="a", job_id="u2"}
        values: 5x60
      - series: swarmscope_hardware_fault{job="swarmscope", instance="a", fault="oom_kill"}
        values: _x30 1x14 stale
    alert_rule_test:
      - eval_time: 10m
        alertname: PodOomKill
      - eval_time: 40m
        alertname: PodOomKill
        exp_alerts:
          - exp_labels: {job: swarmscope, instance: a, job_id: u1, name: train-0, namespace: ml, severity: warning, audience: user}
            exp_annotations:
              summary: Pod train-0 of ml on a had a process killed for lack of memory
              description: "`kubectl describe pod -n ml train-0` names the container. Raise its memory limit, or use fewer loader workers."
      - eval_time: 30m
        alertname: HostOomKill
      - eval_time: 50m
        alertname: PodOomKill
