//! Dask's own `dask_` series are scraped from Dask itself, and are not repeated here.

crate::metrics::families! {
    SCHEDD_UP: Gauge "swarmscope_condor_schedd_up" [schedd]
        "1 if the schedd answered. One that did not has no job series.";
    JOBS: Gauge "swarmscope_condor_jobs" [state, owner, schedd]
        "Jobs in the queue. An empty queue has zeros with an empty owner.";
    HELD_JOBS: Gauge "swarmscope_condor_held_jobs" [owner, schedd, code, reason] "Held jobs by hold code.";
    OLDEST_IDLE: Gauge "swarmscope_condor_oldest_idle_seconds" [owner, schedd]
        "How long the longest-waiting idle job has waited.";
    START_WAIT: Gauge "swarmscope_condor_start_wait_seconds" [owner, schedd]
        "How long the running jobs waited before they first started, on average.";
    REQUESTED_CPUS: Gauge "swarmscope_condor_requested_cpus" [owner, schedd] "CPUs that running jobs asked for.";
    REQUESTED_MEMORY: Gauge "swarmscope_condor_requested_memory_bytes" [owner, schedd]
        "Memory that running jobs asked for.";
    REQUESTED_GPUS: Gauge "swarmscope_condor_requested_gpus" [owner, schedd] "GPUs that running jobs asked for.";
    USED_CPUS: Gauge "swarmscope_condor_used_cpus" [owner, schedd]
        "CPUs that they use. HTCondor updates use only every few minutes.";
    USED_MEMORY: Gauge "swarmscope_condor_used_memory_bytes" [owner, schedd] "The sum of their peak memory.";
    USED_GPUS: Gauge "swarmscope_condor_used_gpus" [owner, schedd] "GPUs that they use, on average.";
    MACHINES: Gauge "swarmscope_condor_machines" [] "Machines that offer slots.";
    SLOT_CPUS: Gauge "swarmscope_condor_slot_cpus" [state] "CPUs by slot state. Their sum is the capacity.";
    SLOT_MEMORY: Gauge "swarmscope_condor_slot_memory_bytes" [state] "Memory by slot state.";
    SLOT_GPUS: Gauge "swarmscope_condor_slot_gpus" [state] "GPUs by slot state.";

    WORKERS: Gauge "swarmscope_dask_workers" [] "Workers that the scheduler lists.";
    THREADS: Gauge "swarmscope_dask_threads" [] "Their threads.";
    TASKS: Gauge "swarmscope_dask_tasks" [state] "Tasks by state. `other` is mostly those queued.";
    WORKER_MEMORY: Gauge "swarmscope_dask_worker_memory_bytes" [worker] "A worker's process memory.";
    WORKER_MEMORY_LIMIT: Gauge "swarmscope_dask_worker_memory_limit_bytes" [worker] "Its memory limit.";
    WORKER_CONNECT: Gauge "swarmscope_dask_worker_connect_seconds" [worker]
        "Time from its job's submission to its connection, if swarmscope saw it arrive.";

    CLUSTER_REQUESTED: Gauge "swarmscope_dask_cluster_requested_workers" [cluster]
        "Workers that the pool's jobs are to provide. `cluster` is the scheduler's address.";
    CLUSTER_WORKERS: Gauge "swarmscope_dask_cluster_workers" [cluster, state]
        "Those workers: queued, held, started (running but not seen to connect) or connected.";
    CLUSTER_HELD: Gauge "swarmscope_dask_cluster_held_workers" [cluster, code, reason] "The held ones by hold code.";
    CLUSTER_MEMORY_REQUESTED: Gauge "swarmscope_dask_cluster_memory_requested_bytes" [cluster]
        "Memory that the connected workers' jobs asked for.";
    CLUSTER_MEMORY_USED: Gauge "swarmscope_dask_cluster_memory_used_bytes" [cluster]
        "Memory that those workers use.";
    SERIES_DROPPED: Gauge "swarmscope_batch_series_dropped" []
        "Series of jobs and workers that --limits.series leaves out.";
}
