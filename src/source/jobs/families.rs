//! The families of the jobs on this machine.

use crate::metrics::families;

families! {
    INFO: Gauge "swarmscope_job_info" [job_id, scheduler, user, name, namespace]
        "A job on this machine. `scheduler` is slurm, condor, kubernetes or docker. What is not known is empty.";
    CPU: Counter "swarmscope_job_cpu_seconds_total" [job_id] "CPU time that the job has used.";
    CPU_LIMIT: Gauge "swarmscope_job_cpu_limit_cores" [job_id]
        "Its CPU quota, or the number of CPUs that it is confined to if that is less.";
    MEMORY: Gauge "swarmscope_job_memory_bytes" [job_id] "Its memory, less inactive page cache.";
    MEMORY_LIMIT: Gauge "swarmscope_job_memory_limit_bytes" [job_id] "Its hard memory limit.";
    OOM_KILLS: Counter "swarmscope_job_oom_kills_total" [job_id]
        "Its processes that were killed for lack of memory.";
    CONTAINER_CPU: Counter "swarmscope_job_container_cpu_seconds_total" [job_id, container]
        "CPU time of one container of a pod, since it last started.";
    CONTAINER_CPU_LIMIT: Gauge "swarmscope_job_container_cpu_limit_cores" [job_id, container]
        "That container's CPU limit. A pod has a limit only if all its containers do.";
    CONTAINER_MEMORY: Gauge "swarmscope_job_container_memory_bytes" [job_id, container]
        "That container's memory, less inactive page cache.";
    CONTAINER_MEMORY_LIMIT: Gauge "swarmscope_job_container_memory_limit_bytes" [job_id, container]
        "That container's memory limit.";
    GPU_INFO: Gauge "swarmscope_job_gpu_info" [job_id, gpu, uuid, container]
        "A GPU that the job holds: it was given it, or has a process on it. Only a pod has `container`.";
    GPU_MEMORY: Gauge "swarmscope_job_gpu_memory_bytes" [job_id, gpu, uuid]
        "Memory of its processes on that GPU.";
    GPU_ENERGY: Counter "swarmscope_job_gpu_energy_joules_total" [job_id, gpu, uuid]
        "Its share of the GPU's energy since it was first seen there.";
    GPU_HELD: Counter "swarmscope_job_gpu_held_seconds_total" [job_id, gpu, uuid]
        "Time that it has held the GPU, divided among the jobs that held it together.";
    GPU_IDLE: Counter "swarmscope_job_gpu_idle_seconds_total" [job_id, gpu, uuid]
        "The part of that time in which the GPU's utilisation was under 2%.";
}
