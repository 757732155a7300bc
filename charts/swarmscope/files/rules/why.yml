# Generated from prometheus/rules/why.yml.
# Joins participants to machines, then finds evidence about stragglers and adds up what runs cost.
# The order matters: a rule reads this evaluation of the rules above it, and the previous
# evaluation of itself and of those below it.
groups:
  - name: swarmscope-why
    rules:
      # Lets `swarmscope why` tell missing rules from a healthy run, on any store.
      - record: swarmscope:rules:loaded
        expr: vector(1)

      # ---- Machines

      # Looks back, so that one failed scrape does not take a machine out of its run.
      - record: swarmscope:machine:info
        expr: group by (machine, nodename, host, domain) (last_over_time(swarmscope_machine_info[2m]))

      # Each machine by the start of its boot id, which its pods and containers share.
      - record: swarmscope:machine:boot
        expr: |
          label_replace(group by (machine) (swarmscope:machine:info{machine=~".*@.+"}), "boot", "$1", "machine", ".*@(.+)")
          and on (boot) count by (boot) (label_replace(swarmscope:machine:info, "boot", "$1", "machine", ".*@(.+)")) == 1

      # A machine may be scraped under two addresses, or have a node_exporter beside swarmscope.
      - record: swarmscope:instance:machine
        expr: |
          topk by (instance) (1,
            group by (instance, machine) (swarmscope_machine_info)
            or on (instance)
            group by (instance, machine) (last_over_time(swarmscope_machine_info[2m]))
            or on (instance)
            group by (instance, nodename) (node_uname_info) * on (nodename) group_left (machine)
              (swarmscope:machine:info and on (nodename) count by (nodename) (swarmscope:machine:info) == 1)
          )

      # 1 with the machine, or 0 for a participant that matches none or more than one. In order: its
      # id is declared, which a rank's number never is; the names are equal; its name is short; the
      # machine's is; `*` is declared; it is a rank with the machine's boot id, as in a pod; it is a rank
      # of the only host that its exporter has. A rank that has moved is on two machines, of which one is taken.
      - record: swarmscope:participant:machine
        expr: |
          topk by (run, participant) (1, max by (run, participant, hostname, machine) (
            (swarmscope_participant_host_info unless on (run) swarmscope_run_info{source="ranks"})
            * on (participant) group_left (machine, hostname) (
              group by (participant, machine, hostname) (last_over_time(swarmscope_machine_participant_info[2m]))
              and on (participant)
              count by (participant) (group by (participant, machine) (last_over_time(swarmscope_machine_participant_info[2m]))) == 1
            )
            or on (run, participant)
            swarmscope_participant_host_info{host!=""} * on (host, domain) group_left (machine)
              (swarmscope:machine:info and on (host, domain) count by (host, domain) (swarmscope:machine:info) == 1)
            or on (run, participant)
            swarmscope_participant_host_info{host!="", domain=""} * on (host) group_left (machine)
              (swarmscope:machine:info and on (host) count by (host) (swarmscope:machine:info) == 1)
            or on (run, participant)
            swarmscope_participant_host_info{domain!=""} * on (host) group_left (machine) (
              swarmscope:machine:info{domain=""}
              and on (host) count by (host) (swarmscope:machine:info) == 1
              and on (host) count by (host) (group by (host, domain) (swarmscope_participant_host_info{domain!=""})) == 1
            )
            or on (run, participant)
            swarmscope_participant_host_info{host=""} * on () group_left (machine, hostname) (
              group by (machine, hostname) (last_over_time(swarmscope_machine_participant_info{participant="*"}[2m]))
              and on ()
              count(group by (machine) (last_over_time(swarmscope_machine_participant_info{participant="*"}[2m]))) == 1
            )
            or on (run, participant)
            swarmscope_participant_host_info * on (run, participant) group_left (machine) topk by (run, participant) (1,
              label_replace(swarmscope_rank_info, "participant", "$1", "rank", "(.*)")
              * on (boot) group_left (machine) swarmscope:machine:boot
            )
            or on (run, participant)
            (
              swarmscope_participant_host_info
              and on (instance, run) count by (instance, run) (group by (instance, run, hostname) (swarmscope_rank_info)) == 1
            ) * on (instance) group_left (machine) swarmscope:instance:machine
            or on (run, participant)
            0 * swarmscope_participant_host_info
          ))

      # ---- Evidence

      - record: swarmscope:straggler:machine
        expr: swarmscope:participant:machine and on (run, participant) swarmscope_straggler_lag_seconds

      # The stragglers' machines, and enough of the others in their runs to give a median.
      - record: swarmscope:compared:machine
        expr: |
          group by (run, machine) (swarmscope:straggler:machine == 1)
          or topk by (run) (100, group by (run, machine) (
            swarmscope:participant:machine == 1 and on (run) swarmscope:straggler:machine unless swarmscope:straggler:machine
          ))

      # Each with one instance to read its GPUs from.
      - record: swarmscope:compared:gpu_instance
        expr: |
          swarmscope:compared:machine
          * on (machine) group_left (instance)
          topk by (machine) (1, swarmscope:instance:machine and on (instance) swarmscope_gpus_seen)

      # Not in its first 20 s, when a burst that one scrape caught and a peer's missed would stand out.
      - record: swarmscope:compared:host_instance
        expr: |
          swarmscope:compared:machine
          * on (machine) group_left (instance)
          topk by (machine) (1, swarmscope:instance:machine and on (instance) node_uname_info offset 20s)

      # Throttling is taken as a share of busy time, or peers would look healthier just for being
      # idle sooner. A GPU that is idle and not throttled says nothing.
      - record: swarmscope:instance:gpu_busy
        expr: |
          max by (instance) (avg_over_time(swarmscope_gpus_highest_utilization_ratio[2m])) > 0.1
          or group by (instance) (
            swarmscope_gpus_throttled == 1
            or swarmscope_gpus_seen unless on (instance) swarmscope_gpus_highest_utilization_ratio
          )

      # Generated from the table of signals, down to the cost. Each is scaled so that 0.1 is worth a mention.
      - record: swarmscope:compared:signal
        labels: {cause: gpu_thermal, signal: time}
        expr: |
          swarmscope:compared:gpu_instance * on (instance) group_left ()
          max by (instance) (deriv(swarmscope_gpus_throttled_seconds_total{reason="thermal"}[2m]))
          / on (instance) group_left () swarmscope:instance:gpu_busy
      - record: swarmscope:compared:signal
        labels: {cause: gpu_thermal, signal: flag}
        expr: |
          swarmscope:compared:gpu_instance * on (instance) group_left ()
          max by (instance) (avg_over_time(swarmscope_gpus_throttled{reason="thermal"}[2m]))
          / on (instance) group_left () swarmscope:instance:gpu_busy
      - record: swarmscope:compared:signal
        labels: {cause: gpu_power_cap, signal: time}
        expr: |
          swarmscope:compared:gpu_instance * on (instance) group_left ()
          max by (instance) (deriv(swarmscope_gpus_throttled_seconds_total{reason="power"}[2m]))
          / on (instance) group_left () swarmscope:instance:gpu_busy
      - record: swarmscope:compared:signal
        labels: {cause: gpu_power_cap, signal: flag}
        expr: |
          swarmscope:compared:gpu_instance * on (instance) group_left ()
          max by (instance) (avg_over_time(swarmscope_gpus_throttled{reason="power"}[2m]))
          / on (instance) group_left () swarmscope:instance:gpu_busy
      - record: swarmscope:compared:signal
        labels: {cause: gpu_power_cap, signal: limit}
        expr: |
          swarmscope:compared:gpu_instance * on (instance) group_left ()
          max by (instance) (1 - swarmscope_gpus_lowest_power_limit_watts
            / on (name) group_left () max by (name) (swarmscope_gpus_lowest_power_limit_watts))
          * on (instance) group_left () max by (instance) (swarmscope_gpus_throttled{reason="power"})
      - record: swarmscope:compared:signal
        labels: {cause: gpu_errors, signal: any}
        expr: |
          swarmscope:compared:gpu_instance * on (instance) group_left ()
          (
            group by (instance) (
              swarmscope_gpus_working < swarmscope_gpus_seen
              or time() - swarmscope_gpu_xid_last_timestamp_seconds < 600
              or time() - swarmscope_gpus_last_error_timestamp_seconds < 120
            )
            or 0 * group by (instance) (swarmscope_gpus_seen)
          )
      - record: swarmscope:compared:signal
        labels: {cause: gpu_shared, signal: processes}
        expr: |
          swarmscope:compared:gpu_instance * on (instance) group_left ()
          max by (instance) (swarmscope_gpus_most_processes - 1 >= 0)
      - record: swarmscope:compared:signal
        labels: {cause: cpu_pressure, signal: waiting}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          max by (instance) (deriv(node_pressure_cpu_waiting_seconds_total[2m]))
      - record: swarmscope:compared:signal
        labels: {cause: cpu_pressure, signal: load}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          clamp_min(max by (instance) (node_load1) / max by (instance) (
            swarmscope:instance:machine * on (machine) group_left () max by (machine) (swarmscope_machine_cpus)
          ) - 1, 0)
      - record: swarmscope:compared:signal
        labels: {cause: memory_pressure, signal: waiting}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          max by (instance) (deriv(node_pressure_memory_waiting_seconds_total[2m]))
      - record: swarmscope:compared:signal
        labels: {cause: memory_pressure, signal: swap}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          max by (instance) (deriv(node_vmstat_pswpin[2m])) / 1000
      - record: swarmscope:compared:signal
        labels: {cause: io_pressure, signal: waiting}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          max by (instance) (deriv(node_pressure_io_waiting_seconds_total[2m]))
      - record: swarmscope:compared:signal
        labels: {cause: io_pressure, signal: blocked}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          max by (instance) (quantile_over_time(0.5, node_procs_blocked[2m])) / 10
          unless on (instance) node_pressure_io_waiting_seconds_total
      - record: swarmscope:compared:signal
        labels: {cause: network, signal: errors}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          max by (instance) (deriv(node_network_receive_errs_total[2m]) + deriv(node_network_transmit_errs_total[2m])) / 10
      - record: swarmscope:compared:signal
        labels: {cause: network, signal: drops}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          max by (instance) (deriv(node_network_receive_drop_total[2m]) + deriv(node_network_transmit_drop_total[2m])) / 10
      - record: swarmscope:compared:signal
        labels: {cause: network, signal: infiniband}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          max by (instance) (deriv(node_infiniband_port_errors_received_total[2m])) / 10
      - record: swarmscope:compared:signal
        labels: {cause: network, signal: retransmits}
        expr: |
          swarmscope:compared:host_instance * on (instance) group_left ()
          max by (instance) (10 * deriv(swarmscope_host_tcp_retransmitted_segments_total[2m])
            / (clamp_min(deriv(swarmscope_host_tcp_sent_segments_total[2m]), 0) + 100))

      # The median machine among those with a participant that is on time.
      - record: swarmscope:peers:signal
        expr: |
          clamp_min(quantile by (run, cause, signal) (0.5,
            avg_over_time(swarmscope:compared:signal[10m])
            and on (run, machine) (swarmscope:participant:machine unless swarmscope:straggler:machine)
          ), 0)

      # A host's pressure cannot be set against its busy time, so it must stand out by more. Heat
      # and errors are never normal, so they need no peer to be compared with.
      - record: swarmscope:compared:evidence
        expr: |
          group by (run, machine, cause) (
            avg_over_time(swarmscope:compared:signal[10m])
            > on (run, cause, signal) group_left () (
              0.1 + 1.5 * swarmscope:peers:signal{cause=~"gpu_.*"}
              or 0.1 + 3 * swarmscope:peers:signal
              or 0.1 * group by (run, cause, signal) (swarmscope:compared:signal{cause=~"gpu_thermal|gpu_errors"})
            )
            and on (run, machine) swarmscope:straggler:machine
          )

      # One line for each cause, because PromQL cannot join many stragglers to many causes.
      - record: swarmscope:straggler:cause
        expr: |
          group by (run, participant, hostname, cause) (
            swarmscope:straggler:machine * on (run, machine) group_left (cause) swarmscope:compared:evidence{cause="gpu_thermal"}
            or swarmscope:straggler:machine * on (run, machine) group_left (cause) swarmscope:compared:evidence{cause="gpu_power_cap"}
            or swarmscope:straggler:machine * on (run, machine) group_left (cause) swarmscope:compared:evidence{cause="gpu_errors"}
            or swarmscope:straggler:machine * on (run, machine) group_left (cause) swarmscope:compared:evidence{cause="gpu_shared"}
            or swarmscope:straggler:machine * on (run, machine) group_left (cause) swarmscope:compared:evidence{cause="cpu_pressure"}
            or swarmscope:straggler:machine * on (run, machine) group_left (cause) swarmscope:compared:evidence{cause="memory_pressure"}
            or swarmscope:straggler:machine * on (run, machine) group_left (cause) swarmscope:compared:evidence{cause="io_pressure"}
            or swarmscope:straggler:machine * on (run, machine) group_left (cause) swarmscope:compared:evidence{cause="network"}
            or on (run, participant) label_replace(swarmscope:straggler:machine == 1, "cause", "unexplained", "", "")
            or on (run, participant) label_replace(swarmscope:straggler:machine, "cause", "unmatched", "", "")
          )

      # ---- Cost

      # A live rank names its GPU, which then belongs to its job. Jobs that share one get equal parts.
      - record: swarmscope:run:gpu_share
        expr: |
          group by (run, uuid) (swarmscope_rank_info{uuid!=""} and on (instance, run, rank) swarmscope_rank_up == 1)
          / on (uuid) group_left () count by (uuid) (
            group by (run, uuid) (swarmscope_rank_info{uuid!=""} and on (instance, run, rank) swarmscope_rank_up == 1)
          )

      # The instances whose GPUs can be counted as one, which is far cheaper: the machine has no other
      # instance with GPUs, and no rank holds one.
      - record: swarmscope:instance:summed
        expr: |
          swarmscope:instance:machine and on (instance) last_over_time(swarmscope_gpus_energy_joules_total[2m])
          unless on (machine) (
            count by (machine) (swarmscope:instance:machine and on (instance) last_over_time(swarmscope_gpus_seen[2m])) > 1
            or (swarmscope_gpu_up and on (uuid) swarmscope:run:gpu_share)
              * on (instance) group_left (machine) swarmscope:instance:machine
          )

      # Each GPU's power or, without `uuid`, a summed instance's: the counter's rise since the previous
      # evaluation; across a reset or a gap, its last rise; failing that, the power reading. No node
      # draws 50 kW. Value and time come from the counter itself, since other series may lag behind it.
      - record: swarmscope:gpu:power_watts
        expr: |
          max by (machine, uuid) (
            (
              (
                max by (instance, uuid) (
                  swarmscope_gpus_energy_joules_total and on (instance) swarmscope:instance:summed
                  or swarmscope_gpu_energy_joules_total unless on (instance) swarmscope:instance:summed
                ) - swarmscope:gpu:counted_joules
              ) / (
                max by (instance, uuid) (
                  timestamp(swarmscope_gpus_energy_joules_total) and on (instance) swarmscope:instance:summed
                  or timestamp(swarmscope_gpu_energy_joules_total) unless on (instance) swarmscope:instance:summed
                ) - swarmscope:gpu:counted_timestamp_seconds
              ) >= 0 < 50000
              or max by (instance, uuid) (
                irate(swarmscope_gpus_energy_joules_total[2m]) and on (instance) swarmscope:instance:summed
                or irate(swarmscope_gpu_energy_joules_total[2m]) unless on (instance) swarmscope:instance:summed
              ) < 50000
              or max by (instance, uuid) (swarmscope_gpu_power_watts unless on (instance) swarmscope:instance:summed)
            ) * on (instance) group_left (machine) swarmscope:instance:machine
          )

      # Never both, since under vmalert a series outlasts its last evaluation.
      - record: swarmscope:machine:gpu_power_watts
        expr: |
          max by (machine) (swarmscope:gpu:power_watts{uuid=""})
          or sum by (machine) (swarmscope:gpu:power_watts{uuid!=""} unless on (uuid) swarmscope:run:gpu_share)

      - record: swarmscope:gpu:counted_joules
        expr: |
          max by (instance, uuid) (
            swarmscope_gpus_energy_joules_total and on (instance) swarmscope:instance:summed
            or swarmscope_gpu_energy_joules_total unless on (instance) swarmscope:instance:summed
          )

      - record: swarmscope:gpu:counted_timestamp_seconds
        expr: |
          max by (instance, uuid) (
            timestamp(swarmscope_gpus_energy_joules_total) and on (instance) swarmscope:instance:summed
            or timestamp(swarmscope_gpu_energy_joules_total) unless on (instance) swarmscope:instance:summed
          )

      - record: swarmscope:machine:gpus
        expr: |
          count by (machine) (group by (machine, uuid) (
            (max_over_time(swarmscope_gpu_up[2m]) unless on (instance) swarmscope:instance:summed)
              * on (instance) group_left (machine) swarmscope:instance:machine == 1
            unless on (uuid) swarmscope:run:gpu_share
          ))
          or max by (machine) (
            max_over_time(swarmscope_gpus_working[2m]) * on (instance) group_left (machine) swarmscope:instance:summed
          ) > 0

      # Runs without participants, while they make progress: files do not say when their run has ended.
      - record: swarmscope:run:lone
        expr: |
          swarmscope_run_info{source!="ranks"}
          and on (instance, run) (
            swarmscope_run_state{state="running"} and on (instance, run) (
              time() - swarmscope_run_last_progress_timestamp_seconds < 150
              or time() - swarmscope_run_last_progress_timestamp_seconds < 2 * swarmscope_run_round_duration_seconds
            )
          )
          unless on (run) swarmscope_participant_host_info

      # Such a run is on the machine whose own disk it writes to, or on the one that declares `*`. Where
      # ranks train, it is most likely their job's log, and the job has the cost.
      - record: swarmscope:lone:machine
        expr: |
          group by (run, machine) (
            swarmscope:run:lone * on (instance, source) group_left (machine)
              group by (instance, source, machine) (swarmscope_machine_source_info)
            or on (run)
            swarmscope:run:lone * on () group_left (machine) (
              group by (machine) (swarmscope_machine_participant_info{participant="*"})
              and on () count(group by (machine) (swarmscope_machine_participant_info{participant="*"})) == 1
            )
          )
          unless on (machine) (swarmscope:participant:machine and on (run) swarmscope_rank_up == 1)

      # A job's ranks count here only where they use a GPU whose id they do not know. It looks back,
      # because a scrape may have failed since the participants were recorded.
      - record: swarmscope:run:machine
        expr: |
          group by (run, machine) (
            swarmscope:participant:machine == 1
              unless on (participant) swarmscope_participant_available == 0
              unless on (run) last_over_time(swarmscope_run_info{source="ranks"}[2m])
            or swarmscope:participant:machine == 1 and on (run, hostname)
              (swarmscope_rank_info{gpu!="", uuid=""} and on (instance, run, rank) swarmscope_rank_up == 1)
            or swarmscope:lone:machine
          )

      # Live runs that share a machine get equal parts of it.
      - record: swarmscope:run:machine_share
        expr: swarmscope:run:machine / on (machine) group_left () count by (machine) (swarmscope:run:machine)

      - record: swarmscope:run:gpu_power_watts
        expr: |
          sum by (run) (
            swarmscope:run:machine_share * on (machine) group_left () swarmscope:machine:gpu_power_watts
            or swarmscope:run:gpu_share * on (uuid) group_left () max by (uuid) (swarmscope:gpu:power_watts)
          )

      - record: swarmscope:run:gpus
        expr: |
          sum by (run) (
            swarmscope:run:machine_share * on (machine) group_left () swarmscope:machine:gpus
            or swarmscope:run:gpu_share
          )

      - record: swarmscope:run:waiting_gpus
        expr: |
          sum by (run) (
            swarmscope:run:machine_share * on (machine) group_left () swarmscope:machine:gpus
            * avg by (run, machine) (swarmscope_participant_waiting_ratio
              * on (run, participant) group_left (machine) (swarmscope:participant:machine == 1))
            or swarmscope:run:gpu_share * on (run) group_left () avg by (run) (swarmscope_participant_waiting_ratio)
          )

      - record: swarmscope:run:participants
        expr: count by (run) (swarmscope:participant:machine)

      - record: swarmscope:run:matched_participants
        expr: sum by (run) (swarmscope:participant:machine)

      - record: swarmscope:run:live
        expr: group by (run) (swarmscope:run:participants or swarmscope:lone:machine)

      # The time that the totals do not hold yet: up to the run's end, or to now. It begins where
      # the previous evaluation stopped, or else when the run started, but no sooner than the first
      # scrape of the last minute; with no known start, now. A job that has ended on one machine may go
      # on on others.
      - record: swarmscope:run:uncounted_seconds
        expr: |
          clamp(
            (
              max by (run) (swarmscope_run_end_timestamp_seconds) unless on (run) swarmscope_rank_up == 1
              or time() * swarmscope:run:live
            )
            - (
              last_over_time(swarmscope:run:counted_timestamp_seconds[5m])
              or max by (run) (
                swarmscope_run_start_timestamp_seconds
                or swarmscope_run_info * on () group_left ()
                  min(min_over_time(swarmscope_source_last_success_timestamp_seconds[1m]) > time() - 120)
              ) and swarmscope:run:live and on (run) swarmscope_run_start_timestamp_seconds
              or time() * swarmscope:run:live
            ),
            0, 300
          )

      - record: swarmscope:run:gpu_energy_joules:total
        expr: |
          swarmscope:run:uncounted_seconds * last_over_time(swarmscope:run:gpu_power_watts[5m])
          + (last_over_time(swarmscope:run:gpu_energy_joules:total[7d]) or 0 * swarmscope:run:uncounted_seconds)

      - record: swarmscope:run:gpu_energy_joules:per_round
        expr: swarmscope:run:gpu_power_watts * max by (run) (swarmscope_run_round_duration_seconds)

      - record: swarmscope:run:gpu_hours:total
        expr: |
          swarmscope:run:uncounted_seconds * last_over_time(swarmscope:run:gpus[5m]) / 3600
          + (last_over_time(swarmscope:run:gpu_hours:total[7d]) or 0 * swarmscope:run:uncounted_seconds)

      - record: swarmscope:run:gpu_hours:per_round
        expr: swarmscope:run:gpus * max by (run) (swarmscope_run_round_duration_seconds) / 3600

      - record: swarmscope:run:waiting_gpu_hours:total
        expr: |
          swarmscope:run:uncounted_seconds * last_over_time(swarmscope:run:waiting_gpus[5m]) / 3600
          + (last_over_time(swarmscope:run:waiting_gpu_hours:total[7d]) or 0 * swarmscope:run:uncounted_seconds)

      - record: swarmscope:run:waiting_gpu_hours:per_round
        expr: swarmscope:run:waiting_gpus * max by (run) (swarmscope_run_round_duration_seconds) / 3600

      - record: swarmscope:run:counted_seconds:total
        expr: |
          swarmscope:run:uncounted_seconds
          + (last_over_time(swarmscope:run:counted_seconds:total[7d]) or 0 * swarmscope:run:uncounted_seconds)

      - record: swarmscope:run:counted_timestamp_seconds
        expr: |
          (
            max by (run) (swarmscope_run_end_timestamp_seconds) unless on (run) swarmscope_rank_up == 1
            or time() * swarmscope:run:live
          )
          and last_over_time(swarmscope:run:live[5m])

      # ---- The alert

      # Tells `swarmscope why` where to find the last series of a run that the exporter has dropped.
      - record: swarmscope:run:scraped_timestamp_seconds
        expr: max by (run) (timestamp(swarmscope_run_info))

      # What the exporter measured about each participant that has cost its run time.
      - record: swarmscope:participant:delay_seconds
        expr: max by (run, participant, name, cause) (swarmscope_run_delay_seconds{participant!=""})

      # In order: what sets its machine apart; the part of its round that is long, unless that is
      # compute, which the machine's evidence explains better; that there is no cause.
      - record: swarmscope:straggler:best_cause
        expr: |
          swarmscope:straggler:cause{cause!~"unexplained|unmatched"}
          or group by (run, participant, hostname, cause) (
            (
              swarmscope:participant:delay_seconds{cause=~"more_data|download|upload|queued"}
              or swarmscope:participant:delay_seconds{cause="compute"}
              unless on (run, participant) swarmscope:straggler:cause{cause!~"unexplained|unmatched"}
            ) * on (run, participant) group_left (hostname) swarmscope:straggler:machine
          )
          or on (run, participant) swarmscope:straggler:cause

      # The same with the name that `swarmscope why` uses, and those whose failures have cost a
      # tenth of the last 10 minutes.
      - record: swarmscope:straggler:named_cause
        expr: |
          swarmscope:straggler:best_cause * on (run, participant) group_left (name)
            topk by (run, participant) (1, group by (run, participant, name) (swarmscope:participant:delay_seconds))
          or on (run, participant) swarmscope:straggler:best_cause
          or group by (run, participant, name, cause) (
            swarmscope:participant:delay_seconds{cause="dropout"} - on (run, participant, cause) group_left ()
              max by (run, participant, cause) (
                swarmscope:participant:delay_seconds{cause="dropout"} offset 10m
                or on (run, participant) 0 * swarmscope:participant:delay_seconds{cause="dropout"}
              ) >= 60
            and on (run) swarmscope_run_state{state="running"}
          )

      - alert: Straggler
        expr: swarmscope:straggler:named_cause
        for: 2m
        labels: {severity: warning, audience: user}
        annotations:
          summary: "{{ or $labels.name $labels.hostname $labels.participant }} keeps holding up run {{ $labels.run }} ({{ $labels.cause }})"
          description: The cause is evidence, not proof. `swarmscope why` gives the cost and what to try.
