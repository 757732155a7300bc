# Job j has rank 0 on node a and rank 1 on node b. tests/interop/test_ranks_cases.py has the other jobs.
rule_files: [../rules/*.yml]

tests:
  # A step takes 1 s, of which rank 0 waits 0.5 s.
  - name: RankStraggler
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_ranks{instance="a",run="j"}', values: 2x10}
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
          - exp_labels: {severity: critical, audience: user, run: j, rank: "1", hostname: b, line: "t.py:5"}
            exp_annotations:
              summary: Run j hangs on rank 1 of b, at t.py:5
              description: &hung The run dashboard's Ranks row shows where each rank stands. Mend that, and restart the job.
      - alertname: RunHung
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, audience: user, run: j}
            exp_annotations: {summary: Run j hangs, description: *hung}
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
