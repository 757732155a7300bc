//! The ranks of PyTorch jobs, as the probe measures them.

crate::metrics::families! {
    INFO: Gauge "swarmscope_rank_info" [run, rank, hostname, gpu, uuid]
        "A rank's machine, and its GPU as CUDA numbers it. The last two are empty on a CPU.";
    WORLD_SIZE: Gauge "swarmscope_run_ranks" [run] "How many ranks the job has, on all machines.";
    FINDING: Gauge "swarmscope_run_finding" [run, kind, cause, rank, line]
        "A cause that the ranks here show by themselves: the share of the time that it costs, or else 1. Its kind is end, stop, divergence, slowdown or warning.";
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
    HOST_DATA: Counter "swarmscope_rank_host_data_seconds_total" [run, rank]
        "On a GPU, the host's time in the data phase, also while the GPU still had work.";
    OWN_LOADING: Gauge "swarmscope_rank_own_loading_ratio" [run, rank]
        "The part of `other` that goes to functions of the job that load data.";
    STALLED: Gauge "swarmscope_rank_stalled_seconds" [run, rank, state, line]
        "How long a rank has stood still, once that is too long for a pause. Its state is waiting, stuck, computing, spinning, device or working.";
    STALLED_IN: Gauge "swarmscope_rank_stalled_info" [run, rank, within]
        "What a stalled rank is in: a collective's name, start_up, loader_worker, loader_ended, at_exit or code.";
    BATCHES: Gauge "swarmscope_rank_stalled_batches" [run, rank]
        "How many batches a stalled rank has taken from its loader.";
    COLLECTIVES: Gauge "swarmscope_rank_stalled_collectives" [run, rank]
        "How many collectives of all ranks a stalled rank has begun. One that is behind has not arrived.";
}
