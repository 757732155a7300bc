# Joins the ranks of a PyTorch job, which each node's exporter sees only in part.
# A rank may be scraped twice, and after a restart its old node still has it, with `rank_up` 0.
# The order matters, as in why.yml.
groups:
  - name: swarmscope-ranks
    rules:
      # ---- Hangs

      - record: swarmscope:run:ranks
        expr: |
          max by (run) (last_over_time(swarmscope_run_ranks[2m])
            and on (instance, run) last_over_time(swarmscope_rank_up[2m]) == 1)

      - record: swarmscope:rank:stalled_seconds
        expr: |
          max by (run, rank, state, line) (swarmscope_rank_stalled_seconds
            and on (instance, run, rank) swarmscope_rank_up == 1)

      # On NCCL, Python does not block in a collective, so a rank that has begun more of them waits too.
      - record: swarmscope:rank:blocked
        expr: |
          group by (run, rank) (
            swarmscope_rank_stalled_seconds{state="waiting"}
            or swarmscope_rank_stalled_collectives > on (run) group_left () min by (run) (swarmscope_rank_stalled_collectives)
          )

      - record: swarmscope:run:short_of_ranks
        expr: count by (run) (group by (run, rank) (swarmscope_rank_up == 1)) < swarmscope:run:ranks

      # All ranks are seen, every live one stands still, and one waits or is stuck. With the others
      # gone, one that seems stuck is finishing its work, and holds nobody up.
      - record: swarmscope:run:stalled_seconds
        expr: |
          min by (run) (swarmscope:rank:stalled_seconds)
          and on (run) (
            swarmscope:rank:blocked
            or swarmscope:rank:stalled_seconds{state="stuck"} unless on (run) swarmscope:run:short_of_ranks
          )
          and on (run) count by (run) (group by (run, rank) (swarmscope_rank_up)) >= swarmscope:run:ranks
          unless on (run) (swarmscope_rank_up == 1 unless on (run, rank) swarmscope:rank:stalled_seconds)

      # The ranks that do not wait. Dead ones count only if the job is short of ranks. It does not read
      # the rule above, or under vmalert, where each rule lags those it reads, a hang would first have no rank.
      - record: swarmscope:rank:missing
        expr: |
          group by (run, rank, hostname) (topk by (run, rank) (1,
            (swarmscope_rank_info and on (run) swarmscope:rank:stalled_seconds)
            * on (instance, run, rank) group_left () max by (instance, run, rank) (
              swarmscope_rank_up == 1 or swarmscope_rank_up and on (run) swarmscope:run:short_of_ranks
            )
          ))
          unless on (run, rank) (swarmscope:rank:blocked and on (run) swarmscope:run:ranks > 1)

      # The line stays while the rank keeps coming back to it, or a loop would raise an alert for each of its lines.
      - record: swarmscope:run:hung
        expr: |
          (
            swarmscope:rank:missing * on (run, rank) group_left (line) topk by (run, rank) (1, group by (run, rank, line) (
              swarmscope:run:hung and on (run, rank, line) last_over_time(swarmscope:rank:stalled_seconds[2m])
              or on (run, rank) swarmscope:rank:stalled_seconds
              or on (run, rank) swarmscope:rank:missing
            ))
            and on (run) count by (run) (swarmscope:rank:missing) == 1
          ) * on (run) group_left () swarmscope:run:stalled_seconds
          or on (run) swarmscope:run:stalled_seconds

      - alert: RunHung
        expr: swarmscope:run:hung
        for: 30s
        labels: {severity: critical, audience: user}
        annotations:
          summary: >-
            Run {{ $labels.run }} hangs{{ if $labels.rank }} on rank {{ $labels.rank }}
            of {{ $labels.hostname }}{{ end }}{{ if $labels.line }}, at {{ $labels.line }}{{ end }}
          description: The run dashboard's Ranks row shows where each rank stands. Mend that, and restart the job.

      # ---- Stragglers
      # Times are seconds a step, since a rank's counters all move at once, but not when another's do.

      # With the one instance to read the rank's other counters from.
      - record: swarmscope:rank:step_rate
        expr: |
          topk by (run, rank) (1, max by (instance, run, rank) (
            rate(swarmscope_rank_steps_total[2m]) > 0
            and min_over_time(swarmscope_rank_comparable[2m]) == 1
            unless swarmscope_rank_up == 0
          ))

      # Only while every rank can be compared.
      - record: swarmscope:run:step_seconds
        expr: |
          1 / quantile by (run) (0.5, swarmscope:rank:step_rate)
          and count by (run) (group by (run, rank) (swarmscope:rank:step_rate)) == swarmscope:run:ranks

      - record: swarmscope:rank:waiting_seconds
        expr: |
          max by (run, rank) (
            max by (instance, run, rank) (rate(swarmscope_rank_phase_seconds_total{phase="waiting"}[2m]))
            / on (instance, run, rank) swarmscope:rank:step_rate
          )

      # The late rank waits least. Without the least, the median is that of the others, even of two ranks.
      - record: swarmscope:rank:behind_seconds
        expr: |
          quantile by (run) (0.5, swarmscope:rank:waiting_seconds unless bottomk by (run) (1, swarmscope:rank:waiting_seconds))
          - on (run) group_right () swarmscope:rank:waiting_seconds
          >= on (run) group_left () 0.1 * swarmscope:run:step_seconds

      # The four causes and three excuses, kept only for runs in which a rank is behind.
      - record: swarmscope:rank:spent_seconds
        expr: |
          max by (run, rank, cause) (
            sum by (instance, run, rank, cause) (max by (instance, run, rank, phase, cause) (
              label_replace(rate(swarmscope_rank_phase_seconds_total{phase="data"}[2m]), "cause", "data_loading", "", "")
              or label_replace(rate(swarmscope_rank_phase_seconds_total{phase=~"forward|backward|optimizer"}[2m]), "cause", "compute", "", "")
              or label_replace(rate(swarmscope_rank_phase_seconds_total{phase="checkpoint"}[2m]), "cause", "checkpoint", "", "")
              or label_replace(rate(swarmscope_rank_phase_seconds_total{phase="other"}[2m]), "cause", "other_code", "", "")
              or label_replace(-rate(swarmscope_rank_evaluation_seconds_total[2m]), "cause", "other_code", "", "")
              or label_replace(rate(swarmscope_rank_evaluation_seconds_total[2m]), "cause", "evaluation", "", "")
              or label_replace(rate(swarmscope_rank_cpu_wait_seconds_total[2m]), "cause", "cpu_wait", "", "")
              or label_replace(rate(swarmscope_rank_worker_seconds_total[2m]), "cause", "workers", "", "")
            ))
            / on (instance, run, rank) group_left () (swarmscope:rank:step_rate and on (run) swarmscope:rank:behind_seconds)
          )

      - record: swarmscope:run:spent_seconds
        expr: quantile by (run, cause) (0.5, swarmscope:rank:spent_seconds unless on (run, rank) swarmscope:rank:behind_seconds)

      - record: swarmscope:rank:excess_seconds
        expr: |
          (swarmscope:rank:spent_seconds and on (run, rank) swarmscope:rank:behind_seconds)
          - on (run, cause) group_left () swarmscope:run:spent_seconds > 0

      # Runs whose loading is no one rank's fault: one loads for all, or the others' workers are as slow
      # and only keep up because their ranks wait.
      - record: swarmscope:run:loads_alike
        expr: |
          group by (run) (
            swarmscope:run:spent_seconds{cause="data_loading"} == 0
            or swarmscope:run:spent_seconds{cause="workers"} >= on (run) 0.75 * swarmscope:run:step_seconds
          )

      # It is no fault to evaluate alone, or to be kept off the CPU.
      - record: swarmscope:rank:lag_seconds
        expr: |
          sum by (run, rank) (
            swarmscope:rank:behind_seconds
            or -swarmscope:rank:excess_seconds{cause="evaluation"}
            or -swarmscope:rank:spent_seconds{cause="cpu_wait"}
            or -swarmscope:rank:excess_seconds{cause="data_loading"} and on (run) swarmscope:run:loads_alike
          )
          >= on (run) group_left () 0.1 * swarmscope:run:step_seconds

      # Late in three windows on end. One pause cannot do that, as the middle one would have no step.
      # Ranks that take turns in time with the windows are late only in some of the evaluations between.
      - record: swarmscope:rank:straggler
        expr: |
          (
            swarmscope:rank:lag_seconds
            and swarmscope:rank:lag_seconds offset 2m
            and swarmscope:rank:lag_seconds offset 4m
            and count_over_time(swarmscope:rank:lag_seconds[4m])
              >= on (run) group_left () 0.7 * count_over_time(swarmscope:run:step_seconds[4m])
            unless on (run) swarmscope:run:hung
          )
          * on (run, rank) group_left (cause) group by (run, rank, cause) (topk by (run, rank) (1,
            sum_over_time(swarmscope:rank:excess_seconds{cause!~"evaluation|cpu_wait|workers"}[2m])
            unless on (run, cause) label_replace(swarmscope:run:loads_alike, "cause", "data_loading", "", "")
          ))
          * on (run, rank) group_left (hostname) topk by (run, rank) (1, group by (run, rank, hostname) (
            last_over_time(swarmscope_rank_info[2m]) and on (instance, run, rank) swarmscope:rank:step_rate
          ))

      - alert: RankStraggler
        expr: swarmscope:rank:straggler
        for: 1m
        labels: {severity: warning, audience: user}
        annotations:
          summary: "Rank {{ $labels.rank }} on {{ $labels.hostname }} keeps holding up run {{ $labels.run }} ({{ $labels.cause }})"
          description: The run dashboard's Ranks row compares its phases with the others'. `swarmscope why` says what to try.
