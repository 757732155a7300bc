//! The ranks of PyTorch jobs, as the probe measures them.

crate::metrics::families! {
    INFO: Gauge "swarmscope_rank_info" [run, rank, hostname, gpu, uuid]
        "A rank's machine, and its GPU as CUDA numbers it. The last two are empty on a CPU.";
    WORLD_SIZE: Gauge "swarmscope_run_ranks" [run] "How many ranks the job has, on all machines.";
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
        "1 for a live rank that has warmed up and is no stage of a pipeline.";
    STALLED: Gauge "swarmscope_rank_stalled_seconds" [run, rank, state, line]
        "How long a rank has stood still, once that is too long for a pause: waiting, stuck or computing.";
    COLLECTIVES: Gauge "swarmscope_rank_stalled_collectives" [run, rank]
        "How many collectives of all ranks a stalled rank has begun. One that is behind has not arrived.";
}
