//! The ranks of PyTorch jobs, as the probe measures them.

crate::metrics::families! {
    INFO: Gauge "swarmscope_rank_info" [run, rank, hostname, gpu, uuid, boot]
        "A rank's host, the start of its boot id, and its GPU as CUDA numbers it, which is empty on a CPU.";
    WORLD_SIZE: Gauge "swarmscope_run_ranks" [run] "How many ranks the job has, on all machines.";
    FINDING: Gauge "swarmscope_run_finding" [run, kind, cause, rank, line]
        "A cause that the ranks here show by themselves: the share of the time that it costs, or else 1. Its kind is end, hang, stop, divergence, slowdown or warning. Other machines' ranks may prove it wrong.";
    VERDICT: Gauge "swarmscope_run_verdict_info" [run, verdict]
        "The verdict of `why`, where all of a job's ranks are here.";
    CHECKED: Gauge "swarmscope_run_checked_info" [run, check]
        "What was looked for, while the ranks here show no trouble and leave no doubt.";
    MIN_WAIT: Gauge "swarmscope_run_least_wait_seconds" [run]
        "The least that any rank here waited in one of its latest steps. The least of all machines is communication.";
    UNEVEN: Gauge "swarmscope_run_uneven_seconds" [run, cause]
        "At least this much of a step is lost because ranks take turns at being late.";
    REPORT_GAP: Gauge "swarmscope_run_report_gap_seconds" [run]
        "Ranks that ended this close together may have done so in either order.";
    UP: Gauge "swarmscope_rank_up" [run, rank] "1 while the rank's process lives.";
    STEPS: Counter "swarmscope_rank_steps_total" [run, rank] "Optimizer steps since the rank started.";
    PHASE: Counter "swarmscope_rank_phase_seconds_total" [run, rank, phase]
        "Time in data, forward, backward, optimizer, checkpoint, waiting or other.";
    EVALUATION: Counter "swarmscope_rank_evaluation_seconds_total" [run, rank]
        "The part of `other` that went to running a model without training it.";
    CPU_WAIT: Counter "swarmscope_rank_cpu_wait_seconds_total" [run, rank]
        "Time that the training thread was ready to run but had no CPU.";
    WORKERS: Counter "swarmscope_rank_worker_seconds_total" [run, rank]
        "Time that one of its loader's worker processes spent on batches, where they are timed.";
    COMPARABLE: Gauge "swarmscope_rank_comparable" [run, rank]
        "1 for a live rank that has warmed up, shows its waits and is no stage of a pipeline.";
    STAGE: Gauge "swarmscope_rank_pipeline_stage" [run, rank]
        "1 for such a rank that is a stage of a pipeline, other than the one with the loss.";
    PAUSED: Counter "swarmscope_rank_paused_seconds_total" [run, rank]
        "Time in Python's garbage collector and in torch's compiler, within any phase.";
    HOST: Counter "swarmscope_rank_host_seconds_total" [run, rank, phase]
        "On a GPU, the host's time in data, forward, backward or optimizer, also while the GPU still had work.";
    UNTIMED_WORKERS: Gauge "swarmscope_rank_untimed_workers" [run, rank]
        "How many worker processes its loader has, where they are not timed.";
    SAMPLED: Gauge "swarmscope_rank_sampled_ratio" [run, rank, within]
        "The share of the time in which it waits for a `prefetch`, a thread waits at a `full_queue`, or a GPU's host runs its hottest `other_code`.";
    COMPILED_GROUP: Gauge "swarmscope_rank_compiled_group_ranks" [run, rank, group]
        "For a rank that runs compiled code, the size of each smaller process group that it is in.";
    NON_FINITE: Gauge "swarmscope_rank_non_finite_step" [run, rank]
        "The first step in which its loss was NaN or infinite.";
    OWN_LOADING: Gauge "swarmscope_rank_own_loading_ratio" [run, rank]
        "The part of `other` that goes to functions of the job that load data.";
    STALLED: Gauge "swarmscope_rank_stalled_seconds" [run, rank, state, line]
        "How long a rank has made no progress, once that is too long for a pause. Its state is waiting, stuck, computing, spinning, device or working.";
    STALLED_INFO: Gauge "swarmscope_rank_stalled_info" [run, rank, stage, call, sign, stack]
        "How far a stalled rank has come, its latest collective, a sign of its cause, and a checksum of its stack.";
    PROGRESS: Gauge "swarmscope_rank_progress" [run, rank, of]
        "A stalled or exited rank's count of batches and backwards, and of finished and unfinished collectives on its GPU.";
    COLLECTIVES: Gauge "swarmscope_rank_stalled_collectives" [run, rank]
        "How many collectives of all ranks a stalled rank has begun. One that is behind has not arrived.";
    GROUP_COLLECTIVES: Gauge "swarmscope_rank_stalled_group_collectives" [run, rank, group]
        "The same for each of its process groups.";
    ENDED: Gauge "swarmscope_rank_ended_seconds" [run, rank, how]
        "How long after its warm-up a rank raised, failed, was killed, aborted, timed_out, abandoned by its peers, stopped or exited.";
}
