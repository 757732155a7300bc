//! The same families serve every training source.

crate::metrics::families! {
    RUN_INFO: Gauge "swarmscope_run_info" [run, source, name] "A run's source and name.";
    RUN_STATE: Gauge "swarmscope_run_state" [run, state, reason]
        "1 for pending, running, paused, completed, stopped or failed, with why the run ended.";
    RUN_START: Gauge "swarmscope_run_start_timestamp_seconds" [run] "When the run started.";
    RUN_END: Gauge "swarmscope_run_end_timestamp_seconds" [run] "When the run ended.";
    RUN_PROGRESS: Gauge "swarmscope_run_last_progress_timestamp_seconds" [run]
        "When a task last finished or a value last arrived.";
    RUN_PLANNED_ROUNDS: Gauge "swarmscope_run_planned_rounds" [run] "The run's limit on rounds.";
    RUN_ROUND: Gauge "swarmscope_run_round" [run] "The newest round with a value.";
    RUN_REPORTS: Gauge "swarmscope_run_reports" [run] "Participants in that round so far.";
    RUN_PREVIOUS_REPORTS: Gauge "swarmscope_run_previous_reports" [run]
        "Participants in the round before it, which is complete.";
    RUN_VALUE: Gauge "swarmscope_run_value" [run, metric] "A metric's latest value.";
    RUN_ROUND_DURATION: Gauge "swarmscope_run_round_duration_seconds" [run]
        "The median duration of the last 10 rounds.";
    RUN_TIMED_ROUNDS: Counter "swarmscope_run_timed_rounds_total" [run]
        "Rounds in which participants' finishes were compared.";
    RUN_WAIT: Counter "swarmscope_run_wait_seconds_total" [run]
        "Time from the typical participant's finish to the end of the wait for the last, over all timed rounds.";
    RUN_DELAY: Gauge "swarmscope_run_delay_seconds" [run, cause, participant, name]
        "Time that the run has lost to a cause, for the 100 costliest. The whole run's have no participant.";
    RUN_SPLIT_ROUNDS: Counter "swarmscope_run_split_rounds_total" [run]
        "Rounds in which each participant's time was split into its parts.";
    RUN_TIMED: Counter "swarmscope_run_timed_seconds_total" [run]
        "Time from the first timed request to the latest reply, by the server's clock.";
    RUN_SERVER: Counter "swarmscope_run_server_seconds_total" [run]
        "The part of that time in which the server had no request out.";
    RUN_CROWDED_OUT: Counter "swarmscope_run_crowded_out_requests_total" [run]
        "Requests that timed out because they waited for a shared worker.";
    RUN_UNNAMED_FAILURES: Counter "swarmscope_run_unnamed_failures_total" [run]
        "Requests without a result, for which the source names no participant.";
    RUN_TASK_FAILURES: Counter "swarmscope_run_task_failures_total" [run, task] "Failed tasks.";
    RUN_ERRORS: Counter "swarmscope_run_errors_total" [run, kind] "Errors that the manager recorded.";
    RUN_BYTES: Counter "swarmscope_run_bytes_total" [run, direction]
        "Bytes that the server sent and received.";

    ROUND_VALUE: Gauge "swarmscope_round_value" [run, metric, round]
        "The curve: the mean over participants, or the source's own aggregate.";
    ROUND_LOWEST: Gauge "swarmscope_round_lowest_value" [run, metric, round]
        "A thinned curve's lowest finite value in the stride that begins at this round.";
    ROUND_HIGHEST: Gauge "swarmscope_round_highest_value" [run, metric, round]
        "A thinned curve's highest finite value in the stride that begins at this round.";
    ROUND_NON_FINITE: Gauge "swarmscope_round_non_finite_value" [run, metric, round]
        "A thinned curve's first NaN, first +Inf and first -Inf in each stride, at their own rounds.";
    ROUND_MIN: Gauge "swarmscope_round_min_value" [run, metric, round]
        "The lowest value among participants, or among several that one round has.";
    ROUND_MAX: Gauge "swarmscope_round_max_value" [run, metric, round]
        "The highest value among participants, or among several that one round has.";
    ROUND_MEAN: Gauge "swarmscope_round_mean_value" [run, metric, round]
        "The plain mean over participants, where the curve is the source's own aggregate.";
    ROUND_WEIGHTED_MEAN: Gauge "swarmscope_round_weighted_mean_value" [run, metric, round]
        "The mean over participants, weighted by their counts of examples.";
    ROUND_BYTES: Gauge "swarmscope_round_bytes" [run, direction, round]
        "Model bytes that the server sent and received in the round.";
    ROUND_REPORTS: Gauge "swarmscope_round_reports" [run, round] "Participants that reported.";
    ROUND_FEWEST_REPORTS: Gauge "swarmscope_round_fewest_reports" [run, round]
        "Where rounds are thinned, the fewest reports in the stride that begins at this round.";
    ROUND_DURATION: Gauge "swarmscope_round_duration_seconds" [run, round] "How long the round took.";
    ROUND_LONGEST_DURATION: Gauge "swarmscope_round_longest_duration_seconds" [run, round]
        "Where rounds are thinned, the longest in the stride that begins at this round.";
    ROUND_CLIENTS: Gauge "swarmscope_round_clients" [run, phase, outcome, round]
        "Clients that were sampled, succeeded or failed in a phase of the round.";

    PARTICIPANT_INFO: Gauge "swarmscope_participant_info" [participant, hostname]
        "Joins a participant to `node_uname_info`.";
    PARTICIPANT_AVAILABLE: Gauge "swarmscope_participant_available" [participant]
        "1 if the manager counts the participant as connected.";
    PARTICIPANT_TASK: Gauge "swarmscope_participant_task" [participant, task]
        "1 for the current task's alias, or for idle.";
    PARTICIPANT_CPU_USAGE: Gauge "swarmscope_participant_cpu_usage_ratio" [participant]
        "CPU use, as the manager reports it.";
    PARTICIPANT_CPUS: Gauge "swarmscope_participant_cpus" [participant]
        "Logical CPUs, as the manager reports them.";
    PARTICIPANT_MEMORY_USED: Gauge "swarmscope_participant_memory_used_bytes" [participant]
        "Memory in use, as the manager reports it.";
    PARTICIPANT_MEMORY_TOTAL: Gauge "swarmscope_participant_memory_total_bytes" [participant]
        "Memory installed, as the manager reports it.";
    PARTICIPANT_NAME: Gauge "swarmscope_participant_name_info" [run, participant, name]
        "The name that a participant gives itself, such as its partition.";
    PARTICIPANT_SECONDS: Gauge "swarmscope_participant_seconds" [run, participant, part]
        "Its mean download, queue, compute and upload time in its last 10 rounds.";
    PARTICIPANT_ROUND: Gauge "swarmscope_participant_round" [run, participant]
        "The newest round that the participant reported in.";
    PARTICIPANT_VALUE: Gauge "swarmscope_participant_value" [run, participant, metric]
        "The participant's latest value.";
    PARTICIPANT_LAG: Gauge "swarmscope_participant_lag_seconds" [run, participant]
        "How far behind the median it finished its last round. Negative if ahead.";
    PARTICIPANT_TIMED_ROUNDS: Counter "swarmscope_participant_timed_rounds_total" [run, participant]
        "Rounds in which its finish was compared with others'.";
    PARTICIPANT_LAST: Counter "swarmscope_participant_finished_last_total" [run, participant]
        "Rounds in which it finished last.";
    PARTICIPANT_WAITED_FOR: Counter "swarmscope_participant_waited_for_seconds_total"
        [run, participant] "Time that the typical participant spent waiting for it.";
    PARTICIPANT_WAITING: Gauge "swarmscope_participant_waiting_ratio" [run, participant]
        "Share of its last 10 rounds that it spent waiting for the last finisher.";
    PARTICIPANT_HOST: Gauge "swarmscope_participant_host_info"
        [run, participant, hostname, host, domain]
        "Each participant of a live run, with its host name in lower case and split at the first dot.";
    STRAGGLER_LAG: Gauge "swarmscope_straggler_lag_seconds" [run, participant]
        "A straggler's mean lag in its last 10 rounds. Other participants have no series.";
    RECOVERED_LAG: Gauge "swarmscope_recovered_straggler_lag_seconds" [run, participant]
        "A recovered straggler's mean lag, from when it last was a straggler.";
    STRAGGLER_EXAMPLES: Gauge "swarmscope_straggler_examples_ratio" [run, participant]
        "A straggler's count of examples, divided by the typical participant's.";
    PARTICIPANT_DROPOUTS: Counter "swarmscope_participant_dropouts_total" [run, participant, kind]
        "Its failed requests by kind: error, timeout or unavailable.";
    PARTICIPANT_FAILURES: Counter "swarmscope_participant_failures_total" [run, participant]
        "Requests that the participant failed or left unanswered.";
    PARTICIPANT_BYTES: Counter "swarmscope_participant_bytes_total" [run, participant, direction]
        "Model bytes that the server sent to the participant and received from it.";

    CURVE_POINTS: Gauge "swarmscope_curve_points_limit" []
        "The most rounds that a curve shows: 256, or fewer near --limits.series.";
    SERIES_DROPPED: Gauge "swarmscope_series_dropped" [] "Series that --limits.series leaves out.";
}
