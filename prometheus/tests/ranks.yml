# Job j has rank 0 on node a and rank 1 on node b. tests/interop/rank_cases.py has the other jobs.
rule_files: [../rules/*.yml]

tests:
  # A step takes 1 s, of which rank 0 waits 0.5 s.
  - name: RankStraggler
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_ranks{instance="a",run="j"}', values: 2x10}
      - {series: 'swarmscope_run_ranks{instance="b",run="j"}', values: 2x10}
      - {series: 'swarmscope_rank_info{instance="a",run="j",rank="0",hostname="a"}', values: 1x10}
      - {series: 'swarmscope_rank_info{instance="b",run="j",rank="1",hostname="b"}', values: 1x10}
      - {series: 'swarmscope_rank_up{instance="a",run="j",rank="0"}', values: 1x10}
      - {series: 'swarmscope_rank_comparable{instance="a",run="j",rank="0"}', values: 1x10}
      - {series: 'swarmscope_rank_comparable{instance="b",run="j",rank="1"}', values: 1x10}
      - {series: 'swarmscope_rank_steps_total{instance="a",run="j",rank="0"}', values: 0+60x10}
      - {series: 'swarmscope_rank_steps_total{instance="b",run="j",rank="1"}', values: 0+60x10}
      - {series: 'swarmscope_rank_phase_seconds_total{instance="a",run="j",rank="0",phase="waiting"}', values: 0+30x10}
      - {series: 'swarmscope_rank_phase_seconds_total{instance="b",run="j",rank="1",phase="waiting"}', values: 0x10}
      - {series: 'swarmscope_rank_phase_seconds_total{instance="a",run="j",rank="0",phase="data"}', values: 0+3x10}
      - {series: 'swarmscope_rank_phase_seconds_total{instance="b",run="j",rank="1",phase="data"}', values: 0+33x10}
    alert_rule_test:
      - {alertname: RankStraggler, eval_time: 4m, exp_alerts: []}
      - alertname: RankStraggler
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, run: j, rank: "1", hostname: b, cause: data_loading}
            exp_annotations:
              summary: Rank 1 on b keeps holding up run j (data_loading)
              description: The run dashboard's Ranks row compares its phases with the others'. `swarmscope why` says what to try.

  # Rank 1 goes round a loop of two lines, and from 6 minutes on it waits too.
  - name: RunHung, and no other alert of the run
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_info{instance="a",run="j",source="ranks"}', values: 1x10}
      - {series: 'swarmscope_run_state{instance="a",run="j",state="running"}', values: 1x10}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{instance="a",run="j"}', values: 0x10}
      - {series: 'swarmscope_run_round_duration_seconds{instance="a",run="j"}', values: 1x10}
      - {series: 'swarmscope_run_previous_reports{instance="a",run="j"}', values: 2 1x9}
      - {series: 'swarmscope_run_ranks{instance="a",run="j"}', values: 2x10}
      - {series: 'swarmscope_run_ranks{instance="b",run="j"}', values: 2x10}
      - {series: 'swarmscope_rank_info{instance="a",run="j",rank="0",hostname="a"}', values: 1x10}
      - {series: 'swarmscope_rank_info{instance="b",run="j",rank="1",hostname="b"}', values: 1x10}
      - {series: 'swarmscope_rank_up{instance="a",run="j",rank="0"}', values: 1x10}
      - {series: 'swarmscope_rank_up{instance="b",run="j",rank="1"}', values: 1x10}
      - {series: 'swarmscope_rank_stalled_seconds{instance="a",run="j",rank="0",state="waiting",line="t.py:9"}', values: _ 60+60x9}
      - {series: 'swarmscope_rank_stalled_seconds{instance="b",run="j",rank="1",state="stuck",line="t.py:5"}', values: _ 60 stale 180 stale 300 stale}
      - {series: 'swarmscope_rank_stalled_seconds{instance="b",run="j",rank="1",state="stuck",line="t.py:6"}', values: _ _ 120 stale 240 stale}
      - {series: 'swarmscope_rank_stalled_seconds{instance="b",run="j",rank="1",state="waiting",line="t.py:7"}', values: _x6 360+60x4}
    alert_rule_test:
      - alertname: RunHung
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, audience: user, run: j, rank: "1", hostname: b, line: "t.py:5", cause: stuck}
            exp_annotations:
              summary: Run j hangs on rank 1 of b, at t.py:5 (stuck)
              description: &hung The run dashboard's Ranks row shows where each rank has stopped. Fix that, and restart the job.
      - alertname: RunHung
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, audience: user, run: j, cause: stuck}
            exp_annotations: {summary: Run j hangs (stuck), description: *hung}
      - {alertname: RunStalled, eval_time: 9m, exp_alerts: []}
      - {alertname: ParticipantsDroppingOut, eval_time: 9m, exp_alerts: []}

  # It fails on a at once, and on b after 3 minutes.
  - name: a job fails once, when no rank is left
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_info{instance="a",run="j",source="ranks"}', values: 1x10}
      - {series: 'swarmscope_run_state{instance="a",run="j",state="failed",reason="failed"}', values: 1x10}
      - {series: 'swarmscope_run_state{instance="b",run="j",state="failed",reason="failed"}', values: _x3 1x7}
      - {series: 'swarmscope_run_end_timestamp_seconds{instance="a",run="j"}', values: 0x10}
      - {series: 'swarmscope_run_end_timestamp_seconds{instance="b",run="j"}', values: _x3 180x7}
      - {series: 'swarmscope_rank_up{instance="b",run="j",rank="1"}', values: 1 1 1 0x7}
    alert_rule_test:
      - {alertname: RunFailed, eval_time: 2m, exp_alerts: []}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RunFailed"})
        eval_time: 5m
        exp_samples: [{labels: '{instance="b"}', value: 1}]

  # Rank 0 raises an error, and 2 minutes later NCCL's watchdog aborts rank 1. Each machine blames its own.
  - name: RunFailed has the cause and the rank from its start
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_info{instance="a",run="j",source="ranks"}', values: 1x10}
      - {series: 'swarmscope_run_ranks{instance="a",run="j"}', values: 2x10}
      - {series: 'swarmscope_run_ranks{instance="b",run="j"}', values: 2x10}
      - {series: 'swarmscope_rank_up{instance="a",run="j",rank="0"}', values: 1 0x9}
      - {series: 'swarmscope_rank_up{instance="b",run="j",rank="1"}', values: 1 1 1 0x7}
      - {series: 'swarmscope_run_state{instance="a",run="j",state="failed",reason="failed"}', values: _ 1x9}
      - {series: 'swarmscope_run_state{instance="b",run="j",state="failed",reason="failed"}', values: _x3 1x7}
      - {series: 'swarmscope_run_end_timestamp_seconds{instance="a",run="j"}', values: _ 60x9}
      - {series: 'swarmscope_run_end_timestamp_seconds{instance="b",run="j"}', values: _x3 180x7}
      - {series: 'swarmscope_run_report_gap_seconds{instance="a",run="j"}', values: _ 3x9}
      - {series: 'swarmscope_rank_ended_seconds{instance="a",run="j",rank="0",how="raised"}', values: _ 50x9}
      - {series: 'swarmscope_rank_ended_seconds{instance="b",run="j",rank="1",how="aborted"}', values: _x3 170x7}
      - {series: 'swarmscope_run_finding{instance="a",run="j",kind="end",cause="gpu_memory",rank="0",line="t.py:3"}', values: _ 1x9}
      - {series: 'swarmscope_run_finding{instance="b",run="j",kind="end",cause="signal",rank="1"}', values: _x3 1x7}
    alert_rule_test:
      - alertname: RunFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, audience: user, instance: b, run: j, state: failed, reason: failed, cause: gpu_memory, rank: "0"}
            exp_annotations:
              summary: Run j failed on rank 0 (gpu_memory)
              description: See its failures in the Training run dashboard, then the manager's log.
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="RunFailed"}[10m]))
        eval_time: 8m
        exp_samples: [{labels: '{}', value: 1}]

  # Rank 1 had a NaN a step before rank 0, and both leak memory and load slowly.
  - name: RankDiverged, RankMemoryGrowing and RunSlow, each once
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_ranks{instance="a",run="j"}', values: 2x20}
      - {series: 'swarmscope_run_ranks{instance="b",run="j"}', values: 2x20}
      - {series: 'swarmscope_rank_up{instance="a",run="j",rank="0"}', values: 1x20}
      - {series: 'swarmscope_rank_up{instance="b",run="j",rank="1"}', values: 1x20}
      - {series: 'swarmscope_rank_non_finite_step{instance="a",run="j",rank="0"}', values: 8x20}
      - {series: 'swarmscope_rank_non_finite_step{instance="b",run="j",rank="1"}', values: 7x20}
      - {series: 'swarmscope_run_finding{instance="a",run="j",kind="divergence",cause="non_finite_loss",rank="0"}', values: 1x20}
      - {series: 'swarmscope_run_finding{instance="b",run="j",kind="divergence",cause="non_finite_loss",rank="1"}', values: 1x20}
      - {series: 'swarmscope_run_finding{instance="a",run="j",kind="warning",cause="memory_growth",rank="0"}', values: 1x20}
      - {series: 'swarmscope_run_finding{instance="b",run="j",kind="warning",cause="memory_growth",rank="1"}', values: 1x20}
      - {series: 'swarmscope_run_finding{instance="a",run="j",kind="slowdown",cause="data_loading"}', values: 0.4x20}
      - {series: 'swarmscope_run_finding{instance="b",run="j",kind="slowdown",cause="data_loading"}', values: 0.5x20}
    alert_rule_test:
      - {alertname: RankDiverged, eval_time: 1m, exp_alerts: []}
      - {alertname: RankMemoryGrowing, eval_time: 10m, exp_alerts: []}
      - alertname: RankDiverged
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, audience: user, run: j, kind: divergence, cause: non_finite_loss, rank: "1"}
            exp_annotations:
              summary: The loss of run j is NaN or infinite, first on rank 1
              description: "`swarmscope why` gives the step. Look at its batch and the learning rate, and resume from a checkpoint before it."
      - alertname: RankMemoryGrowing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, run: j, kind: warning, cause: memory_growth}
            exp_annotations:
              summary: The memory of run j grows toward its limit
              description: "`swarmscope why --ranks.dir DIR` on its machines gives the time left. Look for what the loop keeps of each step."
      - alertname: RunSlow
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: info, audience: user, run: j, kind: slowdown, cause: data_loading}
            exp_annotations:
              summary: Run j loses 40% of its time (data_loading)
              description: The run dashboard's Ranks row has the findings. `swarmscope why` says what to try.

  # Job moved failed on node old, and was started again on node b. Job early failed on a before b had started.
  - name: a death counts only in the latest attempt
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_ranks{instance="old",run="moved"}', values: 1x5}
      - {series: 'swarmscope_run_ranks{instance="b",run="moved"}', values: 1x5}
      - {series: 'swarmscope_rank_up{instance="old",run="moved",rank="0"}', values: 0x5}
      - {series: 'swarmscope_rank_up{instance="b",run="moved",rank="0"}', values: 0x5}
      - {series: 'swarmscope_run_end_timestamp_seconds{instance="old",run="moved"}', values: 10x5}
      - {series: 'swarmscope_run_start_timestamp_seconds{instance="b",run="moved"}', values: 20x5}
      - {series: 'swarmscope_run_verdict_info{instance="old",run="moved",verdict="failed"}', values: 1x5}
      - {series: 'swarmscope_run_finding{instance="old",run="moved",kind="end",cause="exception",rank="0"}', values: 1x5}
      - {series: 'swarmscope_run_ranks{instance="a",run="early"}', values: 2x5}
      - {series: 'swarmscope_run_ranks{instance="b",run="early"}', values: 2x5}
      - {series: 'swarmscope_rank_up{instance="a",run="early",rank="0"}', values: 0x5}
      - {series: 'swarmscope_rank_up{instance="b",run="early",rank="1"}', values: 1x5}
      - {series: 'swarmscope_run_end_timestamp_seconds{instance="a",run="early"}', values: 10x5}
      - {series: 'swarmscope_run_start_timestamp_seconds{instance="b",run="early"}', values: 20x5}
      - {series: 'swarmscope_run_report_gap_seconds{instance="a",run="early"}', values: 3x5}
      - {series: 'swarmscope_rank_ended_seconds{instance="a",run="early",rank="0",how="raised"}', values: 0x5}
      - {series: 'swarmscope_run_finding{instance="a",run="early",kind="end",cause="exception",rank="0"}', values: 1x5}
    promql_expr_test:
      - expr: group by (run, cause, rank) (swarmscope:run:finding)
        eval_time: 4m
        exp_samples: [{labels: '{run="early",cause="exception",rank="0"}', value: 1}]

  - name: a rank is no declared participant, and no node of a manager
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="b",machine="b",nodename="b",host="b"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="b-again",machine="b",nodename="b",host="b"}', values: 1x10}
      - {series: 'swarmscope_machine_participant_info{machine="far",hostname="far",participant="1"}', values: 1x10}
      - {series: 'swarmscope_participant_available{participant="1"}', values: 0x10}
      - {series: 'swarmscope_run_info{instance="b",run="j",source="ranks"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{instance="b",run="j",participant="1",hostname="pod",host="pod"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{instance="b-again",run="j",participant="1",hostname="pod",host="pod"}', values: 1x10}
      - {series: 'swarmscope_rank_info{instance="b",run="j",rank="1",hostname="pod",gpu="0"}', values: 1x10}
      - {series: 'swarmscope_rank_up{instance="b",run="j",rank="1"}', values: 1x10}
    promql_expr_test:
      - expr: sum by (participant, hostname, machine) (swarmscope:participant:machine)
        eval_time: 5m
        exp_samples: [{labels: '{participant="1",hostname="pod",machine="b"}', value: 1}]
      # Its GPU has no id, so the machine counts.
      - expr: sum by (run, machine) (swarmscope:run:machine_share)
        eval_time: 5m
        exp_samples: [{labels: '{run="j",machine="b"}', value: 1}]

  # A failed scrape that lands between two rules hides a job's series from the second one only.
  - name: a job on CPUs is not charged for GPUs when a scrape fails
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="b",machine="b",nodename="b",host="b"}', values: 1x10}
      - {series: 'swarmscope_gpu_up{instance="b",uuid="u1"}', values: 1x10}
      - {series: 'swarmscope_run_info{instance="b",run="c",source="ranks"}', values: 1x3 stale 1x5}
      - {series: 'swarmscope_participant_host_info{instance="b",run="c",participant="0",hostname="b",host="b"}', values: 1x10}
    promql_expr_test:
      - expr: count(last_over_time(swarmscope:machine:gpus[10m])) + count(swarmscope:run:live)
        eval_time: 8m
        exp_samples: [{labels: '{}', value: 2}]
      - {expr: 'last_over_time(swarmscope:run:gpus[10m])', eval_time: 8m, exp_samples: []}

  # Node b has GPUs of 100 W and 300 W. Job j has the first, twice scraped, and has ended on node a.
  # Its rank 1 was on node old before. Job c is on b's CPUs, and m is a manager's run there. All start at 2 minutes.
  - name: a job costs only its own GPUs
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="b",machine="b",nodename="b",host="b"}', values: 1x10}
      - {series: 'swarmscope_gpu_up{instance="b",uuid="u1"}', values: 1x10}
      - {series: 'swarmscope_gpu_up{instance="b",uuid="u2"}', values: 1x10}
      - {series: 'swarmscope_gpu_energy_joules_total{instance="b",uuid="u1"}', values: 0+6000x10}
      - {series: 'swarmscope_gpu_energy_joules_total{instance="b",uuid="u2"}', values: 0+18000x10}
      - {series: 'swarmscope_run_info{instance="b",run="j",source="ranks"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_info{instance="b",run="c",source="ranks"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_start_timestamp_seconds{instance="b",run="j"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_start_timestamp_seconds{instance="b",run="c"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_start_timestamp_seconds{instance="hub",run="m"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_end_timestamp_seconds{instance="a",run="j"}', values: _ _ 120x8}
      - {series: 'swarmscope_participant_host_info{instance="b",run="j",participant="1",hostname="b",host="b"}', values: _ _ 1x8}
      - {series: 'swarmscope_participant_host_info{instance="old",run="j",participant="1",hostname="old",host="old"}', values: _ _ 1x8}
      - {series: 'swarmscope_machine_info{instance="old",machine="old",nodename="old",host="old"}', values: 1x10}
      - {series: 'swarmscope_participant_waiting_ratio{instance="b",run="j",participant="1"}', values: _ _ 0.25x8}
      - {series: 'swarmscope_participant_host_info{instance="b",run="c",participant="0",hostname="b",host="b"}', values: _ _ 1x8}
      - {series: 'swarmscope_participant_host_info{instance="hub",run="m",participant="p",hostname="b",host="b"}', values: _ _ 1x8}
      - {series: 'swarmscope_rank_info{instance="a",run="j",rank="0",hostname="a",gpu="0",uuid="u0"}', values: _ _ 1x8}
      - {series: 'swarmscope_rank_info{instance="b",run="j",rank="1",hostname="b",gpu="0",uuid="u1"}', values: _ _ 1x8}
      - {series: 'swarmscope_rank_info{instance="b-again",run="j",rank="1",hostname="b",gpu="0",uuid="u1"}', values: _ _ 1x8}
      - {series: 'swarmscope_rank_info{instance="b",run="c",rank="0",hostname="b"}', values: _ _ 1x8}
      - {series: 'swarmscope_rank_up{instance="a",run="j",rank="0"}', values: _ _ 0x8}
      - {series: 'swarmscope_rank_up{instance="b",run="j",rank="1"}', values: _ _ 1x8}
      - {series: 'swarmscope_rank_up{instance="b-again",run="j",rank="1"}', values: _ _ 1x8}
      - {series: 'swarmscope_rank_up{instance="b",run="c",rank="0"}', values: _ _ 1x8}
    promql_expr_test:
      - expr: round(swarmscope:run:gpu_energy_joules:total)
        eval_time: 8m
        exp_samples: [{labels: '{run="j"}', value: 36000}, {labels: '{run="m"}', value: 108000}]
      - expr: round(3600 * swarmscope:run:gpu_hours:total)
        eval_time: 8m
        exp_samples: [{labels: '{run="j"}', value: 360}, {labels: '{run="m"}', value: 360}]
      - expr: round(3600 * swarmscope:run:waiting_gpu_hours:total)
        eval_time: 8m
        exp_samples: [{labels: '{run="j"}', value: 90}]
