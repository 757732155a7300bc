# Generated from prometheus/rules/ranks.yml.
# Joins the ranks of a PyTorch job, which each node's exporter sees only in part. The rules follow the
# judge in src/model/ranks, and tests/interop/test_ranks_cases.py gives the same jobs to both.
# A rank may be scraped twice, and after a restart its old node still has it, with `rank_up` 0.
# The order matters, as in why.yml.
groups:
  - name: swarmscope-ranks
    rules:
      # ---- Which ranks there are

      - record: swarmscope:run:ranks
        expr: |
          max by (run) (last_over_time(swarmscope_run_ranks[2m])
            and on (instance, run) last_over_time(swarmscope_rank_up[2m]) == 1)

      - record: swarmscope:run:live_ranks
        expr: count by (run) (group by (run, rank) (swarmscope_rank_up == 1))

      - record: swarmscope:run:short_of_ranks
        expr: swarmscope:run:live_ranks < swarmscope:run:ranks

      - record: swarmscope:exporter:ended_before_start
        expr: |
          max by (instance, run) (swarmscope_run_ranks) and on (instance, run)
          swarmscope_run_end_timestamp_seconds < on (run) group_left () max by (run) (swarmscope_run_start_timestamp_seconds)

      # The exporters of the latest attempt. An earlier one's ranks ended before others took their numbers, or the job shrank.
      - record: swarmscope:run:exporter
        expr: |
          max by (instance, run) (swarmscope_run_ranks) unless on (instance, run) (
            swarmscope_rank_up and on (instance, run) swarmscope:exporter:ended_before_start
            and on (run, rank) (swarmscope_rank_up unless on (instance, run) swarmscope:exporter:ended_before_start)
            or swarmscope:exporter:ended_before_start > on (run) group_left ()
              max by (run) (swarmscope_run_ranks unless on (instance, run) swarmscope:exporter:ended_before_start)
          )

      - record: swarmscope:run:all_seen
        expr: |
          (swarmscope:run:ranks or max by (run) (swarmscope:run:exporter))
          <= count by (run) (group by (run, rank) (swarmscope_rank_up and on (instance, run) swarmscope:run:exporter))

      - record: swarmscope:exporter:finding
        expr: max by (instance, run, kind, cause, rank, line) (swarmscope_run_finding and on (instance, run) swarmscope:run:exporter)

      # An exporter that has all of a job's ranks has judged it, and has the last word.
      - record: swarmscope:run:verdict
        expr: |
          topk by (run) (1, group by (instance, run, verdict) (
            swarmscope_run_verdict_info and on (instance, run) swarmscope:run:exporter
          ))

      - record: swarmscope:rank:ended_seconds
        expr: |
          max by (instance, run, rank, how) (
            swarmscope_rank_ended_seconds and on (instance, run) swarmscope:run:exporter
            unless on (run, rank) (swarmscope_rank_up == 1 unless on (instance, run, rank) swarmscope_rank_ended_seconds)
          )

      # ---- Hangs
      # Under vmalert each rule lags those that it reads. So every rank gets its part from one rule,
      # and a cause needs only rules that are ready by the time that the job is known to stand still.

      - record: swarmscope:rank:stalled_seconds
        expr: |
          max by (run, rank, state, line) (swarmscope_rank_stalled_seconds
            and on (instance, run, rank) swarmscope_rank_up == 1)

      # On NCCL, Python does not block in a collective, so a rank that has begun more of them is ahead, and waits.
      - record: swarmscope:rank:standing
        expr: |
          group by (run, rank, state) (
            label_replace(
              swarmscope_rank_stalled_collectives > on (run) group_left () min by (run) (swarmscope_rank_stalled_collectives)
              or swarmscope_rank_stalled_group_collectives
                > on (run, group) group_left () min by (run, group) (swarmscope_rank_stalled_group_collectives),
              "state", "ahead", "", "")
            or on (run, rank) topk by (run, rank) (1, swarmscope_rank_stalled_seconds)
          )

      # Beside a rank that sleeps, one that spins on a GPU waits for it. Otherwise it may be at work.
      - record: swarmscope:rank:part
        expr: |
          group by (run, rank, part) (
            label_replace(
              swarmscope:rank:standing{state=~"waiting|device|ahead"}
              or (
                swarmscope:rank:standing{state="spinning"}
                or swarmscope:rank:standing and on (run, rank) swarmscope_rank_stalled_info{sign="mute_beside_gpu"}
              ) and on (run) swarmscope:rank:standing{state="stuck"}
              or swarmscope:rank:ended_seconds{how=~"abandoned|timed_out"} and on (run) swarmscope:rank:standing,
              "part", "waiting", "", "")
            or on (run, rank) label_replace(swarmscope:rank:standing{state=~"working|spinning"}, "part", "undecided", "", "")
            or on (run, rank) label_replace(swarmscope:rank:standing, "part", "absent", "", "")
            or on (run, rank) label_replace(
              swarmscope_rank_up == 0 and on (run) swarmscope:rank:standing and on (run) swarmscope:run:short_of_ranks
              and on (instance, run) swarmscope:run:exporter
              unless on (run, rank) swarmscope_rank_up == 1,
              "part", "gone", "", "")
          )

      # Every rank that stands still has come to the end of its script.
      - record: swarmscope:run:leaving
        expr: |
          group by (run) (swarmscope_rank_stalled_info{stage="leaving"})
          unless on (run) (swarmscope_rank_stalled_seconds unless on (run, rank) swarmscope_rank_stalled_info{stage="leaving"})

      # All ranks are seen, every live one stands still, and one waits or is stuck. With the others
      # gone, one that seems stuck is finishing its work, and holds nobody up.
      - record: swarmscope:run:stalled_seconds
        expr: |
          min by (run) (swarmscope:rank:stalled_seconds)
          and on (run) (
            swarmscope:rank:part{part="waiting"}
            or swarmscope:rank:part and on (run, rank) swarmscope:rank:standing{state="stuck"}
              unless on (run) (swarmscope:run:short_of_ranks unless swarmscope:run:leaving)
          )
          and on (run) swarmscope:run:all_seen
          unless on (run) swarmscope:rank:part{part="undecided"}
          unless on (run) (swarmscope_rank_up == 1 unless on (run, rank) swarmscope:rank:part)

      # Of several that do not wait, some may only wait where the probe cannot see it, unless all sleep in one place.
      - record: swarmscope:rank:missing
        expr: |
          group by (run, rank) (
            swarmscope:rank:part{part="gone"} unless on (run) swarmscope:run:leaving
            or on (run) swarmscope:rank:part{part="absent"} and on (run) (
              swarmscope:run:leaving
              or count by (run) (swarmscope:rank:part{part="absent"}) == 1
              or count by (run) (swarmscope:rank:part{part="absent"}) == max by (run) (count by (run, stack) (
                group by (run, rank, stack) (swarmscope_rank_stalled_info{stack!=""})
                and on (run, rank) swarmscope:rank:part{part="absent"}
              ))
            )
          )

      - record: swarmscope:rank:progress
        expr: |
          max by (run, rank, of) (swarmscope_rank_progress and on (instance, run) swarmscope:run:exporter)
          and on (run) swarmscope_rank_stalled_seconds

      # Ranks that have left their loop early. One that sleeps in its own code after its last batch is stuck there.
      - record: swarmscope:rank:done
        expr: |
          group by (run, rank) (
            swarmscope:rank:progress{of="batches"} < on (run) group_left () max by (run) (swarmscope:rank:progress{of="batches"})
            and on (run, rank) swarmscope_rank_stalled_info{sign="loader_ended"}
            and on (run, rank) swarmscope:rank:part{part="waiting"}
            unless on (run) swarmscope_rank_pipeline_stage
            or swarmscope:rank:progress{of="backwards"} < on (run) group_left () max by (run) (swarmscope:rank:progress{of="backwards"})
            and on (run, rank) (swarmscope_rank_stalled_info{stage="leaving"} or swarmscope:rank:ended_seconds{how="exited"})
          )

      # How many ranks wait in each collective, in jobs where all wait and each says in what.
      - record: swarmscope:run:calls
        expr: |
          count by (run, call) (group by (run, rank, call) (swarmscope_rank_stalled_info))
          and on (run) swarmscope:rank:part{part="waiting"}
          unless on (run) swarmscope:rank:part{part!="waiting"}
          unless on (run) (swarmscope:rank:part unless on (run, rank) swarmscope_rank_stalled_info)

      # The first cause that fits. Once ranks begin to die of a hang, it stays as it was found.
      - record: swarmscope:rank:hang
        expr: |
          group by (run, cause, rank) (
            (
              swarmscope:rank:hang and on (run) swarmscope:rank:ended_seconds{how!="exited"}
              unless on (run) (swarmscope_rank_up == 1 unless on (run, rank) swarmscope_rank_stalled_seconds)
            )
            or on (run) (
              # These two rest on what only a missing rank's own machine knows.
              (
                swarmscope:exporter:finding{kind="hang", cause=~"hardware|shared_memory"}
                and on (instance, run) (swarmscope_rank_stalled_seconds and on (run, rank) swarmscope:rank:missing)
              )
              or on (run) label_replace(
                swarmscope:rank:done
                unless on (run) (
                  swarmscope:rank:part unless on (run, rank) swarmscope:rank:done unless on (run, rank) (
                    swarmscope:rank:progress{of="backwards"} > 0
                    and on (run, rank) swarmscope:rank:part{part="waiting"}
                    unless on (run, rank) swarmscope_rank_stalled_info{sign="loader_ended"}
                  )
                ),
                "cause", "out_of_data", "", "")
              or on (run) label_replace(
                swarmscope:rank:missing
                unless on (run) (swarmscope:rank:missing unless on (run, rank) swarmscope_rank_stalled_info{stage="leaving"})
                or on (run) swarmscope:rank:standing and on (run) swarmscope:run:leaving,
                "cause", "at_exit", "", "")
              or on (run) label_replace(
                swarmscope:rank:missing
                unless on (run) (swarmscope:rank:missing unless on (run, rank) swarmscope_rank_stalled_info{sign="loader_worker"}),
                "cause", "loader_worker", "", "")
              or on (run) label_replace(
                (
                  swarmscope:rank:missing and on (run, rank) swarmscope_rank_stalled_info{stage=~"starting|setting_up"}
                  or group by (run) (swarmscope:run:calls) unless on (run) swarmscope_rank_stalled_info{stage!="joining"}
                )
                unless on (run) swarmscope_rank_steps_total > 0,
                "cause", "start_up", "", "")
              # A host runs ahead of a GPU that hangs, so calls differ only if they should have met. The odd
              # ones have skipped a backward pass, or are outside the usual step, or else are the fewer.
              or on (run) label_replace(
                (
                  (
                    swarmscope:rank:progress{of="backwards"} < on (run) group_left () max by (run) (swarmscope:rank:progress{of="backwards"})
                    and on (run, rank) swarmscope_rank_stalled_info{sign="loader_ended"}
                    and on (run, rank) swarmscope:rank:progress{of="batches"} >= on (run) group_left () max by (run) (swarmscope:rank:progress{of="batches"})
                  )
                  or on (run) (
                    swarmscope_rank_stalled_info{call!="gradients"} and on (run) swarmscope:run:calls{call="gradients"}
                    or on (run) swarmscope_rank_stalled_info and on (run, call)
                      swarmscope:run:calls < on (run) group_left () max by (run) (swarmscope:run:calls)
                  ) and on (run) count by (run) (swarmscope:run:calls) == 2
                  or on (run) group by (run) (swarmscope:run:calls)
                )
                and on (run) count by (run) (swarmscope:run:calls) > 1
                and on (run) count by (run) (swarmscope:rank:progress{of="finished"}) == sum by (run) (swarmscope:run:calls)
                and on (run) stdvar by (run) (swarmscope:rank:progress{of="finished"}) == 0
                and on (run) (
                  swarmscope:rank:progress{of="unfinished"} == 1 and on (run, rank) swarmscope_rank_stalled_info{call="barrier"}
                  or count by (run) (swarmscope:rank:progress{of="unfinished"} == 1) == sum by (run) (swarmscope:run:calls)
                )
                unless on (run) (swarmscope:run:calls{call=""} or swarmscope_rank_pipeline_stage),
                "cause", "collective_mismatch", "", "")
              # They wait in a circle: all to receive, or each in a group in which another has not arrived.
              or on (run) label_replace(
                group by (run) (swarmscope:run:calls) unless on (run) swarmscope:rank:standing{state!="ahead"}
                or group by (run) (swarmscope:run:calls) unless on (run) (swarmscope:run:calls{call!="recv"} or swarmscope_rank_pipeline_stage),
                "cause", "collective_mismatch", "", "")
              or on (run) label_replace(group by (run) (swarmscope:run:calls), "cause", "device_or_network", "", "")
              or on (run) label_replace(swarmscope:rank:missing or on (run) swarmscope:run:stalled_seconds, "cause", "stuck", "", "")
            ) and on (run) swarmscope:run:stalled_seconds
          )

      # The line stays while the rank keeps coming back to it, or a loop would raise an alert for each of its lines.
      - record: swarmscope:rank:hung
        expr: |
          topk by (run, rank) (1, group by (run, rank, line) (
            swarmscope:rank:hung and on (run, rank, line) last_over_time(swarmscope:rank:stalled_seconds[2m])
            or on (run, rank) swarmscope:rank:stalled_seconds
            or on (run, rank) swarmscope:rank:hung
          ))
          and on (run, rank) (swarmscope:rank:stalled_seconds or swarmscope:rank:hang)

      # One series for a run. It has a rank only if that one alone is at fault.
      - record: swarmscope:run:hung
        expr: |
          (
            (
              swarmscope:rank:hang * on (run, rank) group_left (line) swarmscope:rank:hung
              or on (run, rank) swarmscope:rank:hang
            )
            * on (run, rank) group_left (hostname) topk by (run, rank) (1, max by (run, rank, hostname) (
              (swarmscope_rank_info and on (run, rank) swarmscope:rank:hang)
              * on (instance, run, rank) group_left () max by (instance, run, rank) (swarmscope_rank_up)
            )) ^ 0
            and on (run) count by (run) (swarmscope:rank:hang) == 1
            or on (run) topk by (run) (1, group by (run, cause) (swarmscope:rank:hang))
          ) * on (run) group_left () swarmscope:run:stalled_seconds

      - alert: RunHung
        expr: swarmscope:run:hung
        for: 30s
        labels: {severity: critical, audience: user}
        annotations:
          summary: >-
            Run {{ $labels.run }} hangs{{ if $labels.rank }} on rank {{ $labels.rank }}
            of {{ $labels.hostname }}{{ end }}{{ if $labels.line }}, at {{ $labels.line }}{{ end }} ({{ $labels.cause }})
          description: The run dashboard's Ranks row shows where each rank has stopped. Fix that, and restart the job.

      # ---- Deaths

      # The others soon follow, so it is how a rank ended that tells, and times only part what lies seconds apart.
      - record: swarmscope:rank:early
        expr: |
          swarmscope:rank:ended_seconds <= on (run) group_left ()
          min by (run) (swarmscope:rank:ended_seconds{how!="exited"}) + max by (run) (swarmscope_run_report_gap_seconds)

      # Whoever ends a job that hangs is not the cause of anything. NCCL's watchdog aborts the ranks whose peer
      # has gone, so the weaker signs count only once all ranks are seen to have ended.
      - record: swarmscope:rank:first_to_go
        expr: |
          swarmscope:rank:early{how="raised"}
          or on (run) (
            swarmscope:rank:early{how="killed"}
            or on (run) (
              swarmscope:rank:early{how="failed"}
              or on (run) swarmscope:rank:early{how="aborted"}
              or on (run) swarmscope:rank:early{how="exited"} and on (run) swarmscope:rank:ended_seconds{how=~"abandoned|timed_out"}
              or on (run) swarmscope:rank:early{how="stopped"} and on (instance, run, rank) swarmscope:exporter:finding{kind="end"}
            ) and on (run) swarmscope:run:all_seen unless on (run) swarmscope:run:live_ranks
          ) unless on (run) swarmscope:run:finding{kind="hang"}

      # The cause is what that rank's own machine found. Alone, a machine cannot tell that an end without a
      # word or without an error has brought others down.
      - record: swarmscope:rank:death
        expr: |
          group by (run, cause, rank, line) (
            swarmscope:exporter:finding{kind="end"} and on (instance, run) swarmscope:rank:first_to_go
            or on (run) label_replace(
              swarmscope:rank:first_to_go{how="killed"}
              and on (run) (swarmscope:run:live_ranks or swarmscope:rank:ended_seconds{how=~"abandoned|timed_out|stopped"}),
              "cause", "signal", "", "")
            or on (run) label_replace(swarmscope:rank:first_to_go{how="exited"}, "cause", "out_of_data", "", "")
            or on (run) label_replace(
              count by (run) (group by (run, rank) (swarmscope:rank:ended_seconds{how="abandoned"})) >= swarmscope:run:all_seen,
              "cause", "device_or_network", "", "")
          )

      # ---- Slow ranks
      # Times are seconds a step, since a rank's counters all move at once, but not when another's do.

      # With the one instance to read the rank's other counters from.
      - record: swarmscope:rank:step_rate
        expr: |
          topk by (run, rank) (1, max by (instance, run, rank) (
            rate(swarmscope_rank_steps_total[2m]) > 0
            and (min_over_time(swarmscope_rank_comparable[2m]) == 1 or swarmscope_rank_pipeline_stage and swarmscope_rank_pipeline_stage offset 2m)
            unless swarmscope_rank_up == 0
          ))

      # Only while every rank can be compared.
      - record: swarmscope:run:step_seconds
        expr: |
          1 / quantile by (run) (0.5, swarmscope:rank:step_rate)
          and count by (run) (group by (run, rank) (swarmscope:rank:step_rate)) == swarmscope:run:ranks

      - record: swarmscope:run:pipeline
        expr: swarmscope:run:step_seconds and on (run) swarmscope_rank_pipeline_stage

      - record: swarmscope:run:least_lag_seconds
        expr: clamp_min(0.15 * swarmscope:run:pipeline, 0.003) or clamp_min(0.1 * swarmscope:run:step_seconds, 0.001)

      - record: swarmscope:rank:waiting_seconds
        expr: |
          max by (run, rank) (
            max by (instance, run, rank) (rate(swarmscope_rank_phase_seconds_total{phase="waiting"}[2m]))
            / on (instance, run, rank) swarmscope:rank:step_rate
          )

      # The work of a pipeline's stages. Those with nine tenths of the busiest one's are its replicas.
      - record: swarmscope:stage:work_seconds
        expr: swarmscope:run:pipeline - on (run) group_right () swarmscope:rank:waiting_seconds

      - record: swarmscope:stage:next_busiest_seconds
        expr: |
          topk by (run) (1,
            swarmscope:stage:work_seconds < on (run) group_left () 0.9 * max by (run) (swarmscope:stage:work_seconds))

      # The late rank waits least. Without the least, the median is that of the others, even of two ranks.
      # In a pipeline, the next busiest stage would limit the job in its turn.
      - record: swarmscope:rank:behind_seconds
        expr: |
          (
            (
              quantile by (run) (0.5, swarmscope:rank:waiting_seconds unless bottomk by (run) (1, swarmscope:rank:waiting_seconds))
              unless swarmscope:run:pipeline
            ) - on (run) group_right () swarmscope:rank:waiting_seconds
            or swarmscope:stage:work_seconds - on (run) group_left () max by (run) (swarmscope:stage:next_busiest_seconds)
          )
          >= on (run) group_left () swarmscope:run:least_lag_seconds

      # The ranks that a late one is set against.
      - record: swarmscope:rank:peer
        expr: |
          (
            group by (run, rank) (swarmscope:stage:next_busiest_seconds)
            or on (run) topk by (run) (32, group by (run, rank) (swarmscope:rank:waiting_seconds unless swarmscope:rank:behind_seconds))
          )
          and on (run) swarmscope:rank:behind_seconds

      - record: swarmscope:rank:compared_step_rate
        expr: swarmscope:rank:step_rate and on (run, rank) (swarmscope:rank:behind_seconds or swarmscope:rank:peer)

      # The phases, with evaluation still within `other`, and what may excuse them.
      - record: swarmscope:rank:spent_seconds
        expr: |
          max by (run, rank, phase) (
            (
              rate(swarmscope_rank_phase_seconds_total{phase!="waiting"}[2m])
              or label_replace(rate(swarmscope_rank_evaluation_seconds_total[2m]), "phase", "evaluation", "", "")
              or label_replace(rate(swarmscope_rank_cpu_wait_seconds_total[2m]), "phase", "cpu_wait", "", "")
              or label_replace(rate(swarmscope_rank_worker_seconds_total[2m]), "phase", "workers", "", "")
              or label_replace(rate(swarmscope_rank_paused_seconds_total[2m]), "phase", "paused", "", "")
            )
            / on (instance, run, rank) group_left () swarmscope:rank:compared_step_rate
          )

      - record: swarmscope:rank:host_seconds
        expr: |
          max by (run, rank, phase) (
            rate(swarmscope_rank_host_seconds_total[2m]) / on (instance, run, rank) group_left () swarmscope:rank:compared_step_rate
          )

      - record: swarmscope:run:spent_seconds
        expr: quantile by (run, phase) (0.5, swarmscope:rank:spent_seconds and on (run, rank) swarmscope:rank:peer)

      - record: swarmscope:rank:excess_seconds
        expr: |
          (swarmscope:rank:spent_seconds and on (run, rank) swarmscope:rank:behind_seconds)
          - on (run, phase) group_left () swarmscope:run:spent_seconds

      # It is no fault to evaluate alone or to be kept off the CPU. The collector and the compiler are causes of their own.
      - record: swarmscope:rank:lag_seconds
        expr: |
          sum by (run, rank) (
            swarmscope:rank:behind_seconds
            or -(swarmscope:rank:excess_seconds{phase=~"evaluation|paused"} > 0)
            or -swarmscope:rank:spent_seconds{phase="cpu_wait"}
          )
          >= on (run) group_left () swarmscope:run:least_lag_seconds

      - record: swarmscope:rank:cause_seconds
        expr: |
          sum by (run, rank, cause) (
            label_replace(swarmscope:rank:excess_seconds{phase="data"}, "cause", "data_loading", "", "")
            or label_replace(swarmscope:rank:excess_seconds{phase=~"forward|backward|optimizer"}, "cause", "compute", "", "")
            or label_replace(swarmscope:rank:excess_seconds{phase="checkpoint"}, "cause", "checkpoint", "", "")
            or label_replace(swarmscope:rank:excess_seconds{phase="other"}, "cause", "other_code", "", "")
            or label_replace(-swarmscope:rank:excess_seconds{phase="evaluation"}, "cause", "other_code", "", "")
          ) > 0

      # What a late rank spends most on beyond the others.
      - record: swarmscope:rank:late_in
        expr: |
          group by (run, rank, cause) (topk by (run, rank) (1, sum_over_time(swarmscope:rank:cause_seconds[2m])))
          and on (run, rank) swarmscope:rank:lag_seconds

      # Those that are late in functions of the job's own that load data, such as a `get_batch`.
      - record: swarmscope:rank:late_in_own_loading
        expr: |
          swarmscope:rank:late_in{cause="other_code"} and on (run, rank) (
            max by (run, rank) (swarmscope_rank_own_loading_ratio) * on (run, rank) swarmscope:rank:spent_seconds{phase="other"}
            - on (run) group_left () (
              quantile by (run) (0.5, swarmscope_rank_own_loading_ratio and on (run, rank) swarmscope:rank:peer)
                * on (run) swarmscope:run:spent_seconds{phase="other"}
              or 0 * swarmscope:run:step_seconds
            )
            >= on (run, rank) 0.5 * swarmscope:rank:cause_seconds{cause="other_code"}
            # Or it is nearly all of the phase, in which case the others' hosts may spend as long there unseen.
            or swarmscope_rank_own_loading_ratio >= 0.75
          )

      # Workers and prefetch threads load ahead while their rank waits, and a host runs ahead of a GPU that
      # waits. So where all are slow, only the slowest shows it. Those ranks are not at fault.
      - record: swarmscope:rank:like_the_others
        expr: |
          group by (run, rank) (
            # It loads for all, or the others' workers are as slow, or are not timed.
            swarmscope:rank:late_in{cause="data_loading"} and on (run) (
              swarmscope:run:spent_seconds{phase="data"} == 0
              or swarmscope:run:spent_seconds{phase="workers"} >= on (run) 0.75 * swarmscope:run:step_seconds
              or swarmscope_rank_untimed_workers and on (run, rank) swarmscope:rank:peer
            )
            # It waits for a prefetch, and most of the others' have no time to spare.
            or (swarmscope:rank:late_in{cause="data_loading"} or swarmscope:rank:late_in_own_loading)
            and on (run, rank) swarmscope_rank_sampled_ratio{within="prefetch"}
            unless on (run, rank) swarmscope:rank:spent_seconds{phase="workers"}
            unless on (run) 2 * count by (run) (swarmscope:rank:peer and on (run, rank) swarmscope_rank_sampled_ratio{within="full_queue"} >= 0.2)
              > count by (run) (swarmscope:rank:peer)
            # The others' hosts take as long. In the model that holds waits for the GPU, so its own GPU must agree.
            or abs(ln(
              (swarmscope:rank:host_seconds > on (run, rank) group_left () 0.5 * swarmscope:rank:lag_seconds)
              / on (run, phase) group_left () quantile by (run, phase) (0.5, swarmscope:rank:host_seconds and on (run, rank) swarmscope:rank:peer)
            )) <= 0.29
            and (swarmscope:rank:host_seconds{phase="data"} or abs(ln(swarmscope:rank:host_seconds / swarmscope:rank:spent_seconds)) <= 0.29)
            and swarmscope:rank:excess_seconds >= on (run, rank) group_left () swarmscope:rank:lag_seconds / 3
            # The others' hosts run their other code for as long.
            or swarmscope:rank:late_in{cause="other_code"} and on (run, rank)
              0.75 * clamp_min(swarmscope_rank_sampled_ratio{within="other_code"}, 0.2) <= on (run) group_left ()
              quantile by (run) (0.5, swarmscope_rank_sampled_ratio{within="other_code"} and on (run, rank) swarmscope:rank:peer)
          )
          unless on (run) swarmscope:run:pipeline

      # Waits within compiled code cannot be seen, so a slow rank's tensor-parallel peers seem as slow.
      - record: swarmscope:rank:in_late_group
        expr: |
          max by (run, rank, group) (swarmscope_rank_compiled_group_ranks and on (run, rank) swarmscope:rank:behind_seconds)
          <= on (run, group) group_left () count by (run, group) (
            group by (run, rank, group) (swarmscope_rank_compiled_group_ranks and on (run, rank) swarmscope:rank:behind_seconds)
          )
          unless on (run) swarmscope:run:pipeline

      # Late in three windows on end. One pause cannot do that, as the middle one would have no step.
      # Ranks that take turns in time with the windows are late only in some of the evaluations between.
      - record: swarmscope:rank:lasting_lag_seconds
        expr: |
          (
            swarmscope:rank:lag_seconds
            and swarmscope:rank:lag_seconds offset 2m
            and swarmscope:rank:lag_seconds offset 4m
            and count_over_time(swarmscope:rank:lag_seconds[4m])
              >= on (run) group_left () 0.7 * count_over_time(swarmscope:run:step_seconds[4m])
            unless on (run) swarmscope:run:hung
          )
          * on (run, rank) group_left (cause) (
            label_replace(swarmscope:rank:late_in_own_loading, "cause", "data_loading", "", "")
            or on (run, rank) label_replace(swarmscope:rank:late_in{cause="compute"} and on (run) swarmscope:run:pipeline, "cause", "pipeline_stage", "", "")
            or on (run, rank) swarmscope:rank:late_in
          )

      - record: swarmscope:rank:at_fault_seconds
        expr: |
          swarmscope:rank:lasting_lag_seconds
          unless on (run, rank) last_over_time(swarmscope:rank:like_the_others[2m])
          unless on (run, rank, cause) label_replace(last_over_time(swarmscope:rank:in_late_group[2m]), "cause", "compute", "", "")

      - record: swarmscope:rank:straggler
        expr: |
          (
            swarmscope:rank:at_fault_seconds
            unless on (run) swarmscope:run:pipeline
            unless on (run, rank) (
              swarmscope:rank:at_fault_seconds and on (run) swarmscope:run:verdict
              unless on (run, rank) swarmscope:exporter:finding{kind="slowdown"} and on (instance, run) swarmscope:run:verdict
            )
          )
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

      # ---- Slow jobs

      # Even the last rank to arrive waits this long in any step. Only known if every machine tells it.
      - record: swarmscope:run:least_wait_seconds
        expr: |
          min by (run) (swarmscope_run_least_wait_seconds)
          and (swarmscope:run:step_seconds unless swarmscope:run:pipeline) and swarmscope:run:ranks > 1
          unless on (run) (swarmscope:rank:step_rate unless on (instance, run) swarmscope_run_least_wait_seconds)

      # Threads that communicate wait for a CPU too, so that share is taken off the bar.
      - record: swarmscope:run:crowding
        expr: max by (run) (rate(swarmscope_rank_cpu_wait_seconds_total[2m])) and swarmscope:run:least_wait_seconds

      # Shares of the time that go to communication, and to ranks that take turns at being late.
      - record: swarmscope:run:lost_share
        expr: |
          label_replace(
            swarmscope:run:least_wait_seconds / swarmscope:run:step_seconds >= 0.35 + swarmscope:run:crowding
            and swarmscope:run:least_wait_seconds * (1 - 2 * swarmscope:run:crowding) >= 0.01,
            "cause", "communication", "", "")
          or (min by (run, cause) (swarmscope_run_uneven_seconds) >= 0.003) / on (run) group_left () swarmscope:run:step_seconds
          >= on (run) group_left () 0.12 + swarmscope:run:crowding
          and count by (run, cause) (swarmscope_run_uneven_seconds) >= on (run) group_left () 0.9 * count by (run) (swarmscope:run:exporter)
          unless on (run) swarmscope:rank:lag_seconds

      # No rank waits for another for long, so none is late, and they do not take turns.
      - record: swarmscope:run:in_step
        expr: |
          (max by (run) (swarmscope:rank:waiting_seconds) < 0.35 * swarmscope:run:step_seconds)
          - swarmscope:run:least_wait_seconds < swarmscope:run:least_lag_seconds

      # The rules need three windows to find anything, so a job is cleared only once it has been watched for as long.
      - record: swarmscope:run:cleared
        expr: swarmscope:run:in_step and swarmscope:run:in_step offset 4m

      # What nine machines in ten find of all their ranks. On fewer, it is those machines' ranks that are late.
      # All see a job slow down when one rank does, so that counts only once the ranks have been compared.
      - record: swarmscope:run:held_back_share
        expr: |
          min by (run, cause) (swarmscope:exporter:finding{kind="slowdown", rank="", cause=~"data_loading|compute|checkpoint|other_code|slowdown"})
          and count by (run, cause) (swarmscope:exporter:finding{kind="slowdown", rank=""})
            >= on (run) group_left () 0.9 * count by (run) (swarmscope:run:exporter)
          and on (run) swarmscope:run:all_seen
          unless label_replace(
            group by (run) (
              swarmscope:rank:lag_seconds or last_over_time(swarmscope:rank:at_fault_seconds[1d])
              or swarmscope_rank_comparable == 1 unless on (run) swarmscope:run:step_seconds
            ),
            "cause", "slowdown", "", "")

      - record: swarmscope:rank:slowdown_share
        expr: |
          max by (run, cause, rank) (
            swarmscope:rank:at_fault_seconds / on (run) group_left () swarmscope:run:step_seconds
            or (
              swarmscope:run:held_back_share
              # A late rank that is not at fault shows a cause of the whole job, or of a group none of whose ranks stands out.
              or max by (run, cause) (
                swarmscope:rank:lasting_lag_seconds unless swarmscope:rank:at_fault_seconds
                unless on (run, rank) (
                  swarmscope:rank:in_late_group
                  and on (run, group) (swarmscope:rank:in_late_group and on (run, rank) swarmscope:rank:at_fault_seconds)
                )
              ) / on (run) group_left () swarmscope:run:step_seconds
              or (
                swarmscope:run:lost_share and swarmscope:run:lost_share offset 2m and swarmscope:run:lost_share offset 4m
                unless on (run, cause) (swarmscope:run:lost_share{cause!="communication"} and on (run) swarmscope:run:held_back_share{cause!="slowdown"})
              )
            )
            or swarmscope:exporter:finding{kind="slowdown", cause=~"cpu_contention|recompilation"}
            # Pauses cost nothing while a slower rank is waited for. One rank is named only if it has nearly all of them.
            or (
              swarmscope:exporter:finding{cause="garbage_collection"} and on (run, rank) (
                max by (run, rank) (swarmscope_rank_paused_seconds_total > 0 and on (run) swarmscope:exporter:finding{cause="garbage_collection"})
                >= on (run) group_left () 0.95 * sum by (run) (max by (run, rank) (
                  swarmscope_rank_paused_seconds_total and on (run) swarmscope:exporter:finding{cause="garbage_collection"}))
              ) and on (run) swarmscope:run:all_seen
              or on (run) max by (run, cause) (swarmscope:exporter:finding{cause="garbage_collection"})
            ) unless on (run) swarmscope:rank:lag_seconds
          )

      # ---- Findings

      # A line comes from a machine that found the same cause, on that rank or on all of its ranks.
      - record: swarmscope:rank:slow_line
        expr: |
          topk by (run, cause, rank) (1, group by (run, cause, rank, line) (
            swarmscope:exporter:finding{kind="slowdown", line!=""}
            or on (run, cause, rank)
              (swarmscope:rank:at_fault_seconds * on (run, rank) group_left (instance) swarmscope:rank:step_rate)
              * on (instance, run, cause) group_left (line) swarmscope:exporter:finding{kind="slowdown", rank="", line!=""}
          ))

      # The all-reduce spreads a NaN, so the ranks that had it first are named, once all have had time to tell.
      # Ranks that wait for one that has died add nothing to its death, and launchers stop the rest.
      - record: swarmscope:rank:finding
        expr: |
          max by (run, kind, cause, rank, line) (
            swarmscope:exporter:finding and on (instance, run) swarmscope:run:verdict
            or (
              label_replace(swarmscope:rank:death, "kind", "end", "", "")
              or on (run) label_replace(
                swarmscope:rank:hang * on (run, rank) group_left (line) swarmscope:rank:hung or on (run, rank) swarmscope:rank:hang,
                "kind", "hang", "", "")
              or on (run) (
                swarmscope:exporter:finding{kind="stop"} and on (run) swarmscope:run:all_seen
                unless on (run) (swarmscope:run:live_ranks or swarmscope:rank:ended_seconds{how!~"stopped|exited"})
              )
              or label_replace(
                swarmscope:rank:slowdown_share * on (run, cause, rank) group_left (line) swarmscope:rank:slow_line
                or on (run, cause, rank) swarmscope:rank:slowdown_share,
                "kind", "slowdown", "", "")
              or swarmscope:exporter:finding{cause="memory_growth"}
              or (
                swarmscope:exporter:finding{cause="non_finite_loss"} and on (run) swarmscope:run:all_seen and on (run, rank)
                  swarmscope_rank_non_finite_step == on (run) group_left () min by (run) (swarmscope_rank_non_finite_step)
                or on (run) group by (run, kind, cause) (swarmscope:exporter:finding{cause="non_finite_loss"})
              ) unless on (run) (swarmscope_rank_non_finite_step unless on (run) swarmscope_rank_non_finite_step offset 1m)
            ) unless on (run) swarmscope:run:verdict
          )

      # The value is the share of the time that it costs at least, or else 1. What all ranks have is the whole run's.
      - record: swarmscope:run:finding
        expr: |
          topk by (run, kind, cause) (1, max by (run, kind, cause, line) (swarmscope:rank:finding))
          and on (run, kind, cause) count by (run, kind, cause) (swarmscope:rank:finding{rank!=""})
            >= on (run) group_left () (swarmscope:run:all_seen > 1)
          or on (run, kind, cause) swarmscope:rank:finding

      # One series for each cause, with a rank only if that one alone is at fault.
      - record: swarmscope:run:cause
        expr: |
          max by (run, kind, cause, rank) (swarmscope:run:finding)
          and on (run, kind, cause) count by (run, kind, cause) (group by (run, kind, cause, rank) (swarmscope:run:finding)) == 1
          or on (run, kind, cause) max by (run, kind, cause) (swarmscope:run:finding)

      # When the findings were last brought up to date. RunFailed waits for one with no live rank, so as to have its cause.
      - record: swarmscope:run:judged_timestamp_seconds
        expr: |
          time() * group by (run, state) (
            label_replace(swarmscope:run:live_ranks, "state", "running", "", "")
            or on (run) label_replace(swarmscope:run:all_seen, "state", "ended", "", "")
            or on (run) swarmscope:run:exporter
          )

      # A job often ends of it, so it lasts until an hour after that.
      - alert: RankDiverged
        expr: |
          swarmscope:run:cause{kind="divergence"} and on (run) (
            swarmscope:run:live_ranks or time() - max by (run) (swarmscope_run_end_timestamp_seconds) < 3600
          )
        for: 2m
        labels: {severity: critical, audience: user}
        annotations:
          summary: "The loss of run {{ $labels.run }} is NaN or infinite{{ if $labels.rank }}, first on rank {{ $labels.rank }}{{ end }}"
          description: "`swarmscope why` gives the step. Look at its batch and the learning rate, and resume from a checkpoint before it."

      - alert: RankMemoryGrowing
        expr: swarmscope:run:cause{cause="memory_growth"} and on (run) swarmscope:run:live_ranks
        for: 15m
        labels: {severity: warning, audience: user}
        annotations:
          summary: "The memory of run {{ $labels.run }} grows toward its limit{{ if $labels.rank }}, on rank {{ $labels.rank }}{{ end }}"
          description: "`swarmscope why --ranks.dir DIR` on its machines gives the time left. Look for what the loop keeps of each step."

      # Many a job that its owner is content with is bound by its data or its network.
      - alert: RunSlow
        expr: |
          swarmscope:run:cause{kind="slowdown"} and on (run) swarmscope:run:live_ranks
          unless on (run, cause) swarmscope:rank:straggler
        for: 15m
        labels: {severity: info, audience: user}
        annotations:
          summary: "Run {{ $labels.run }} loses {{ $value | humanizePercentage }} of its time ({{ $labels.cause }})"
          description: The run dashboard's Ranks row has the findings. `swarmscope why` says what to try.
