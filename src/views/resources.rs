//! The resources that this process may really use, given its affinity, its cgroup and its environment.

use serde::Serialize;

use super::visible_gpus::visible;
use crate::model::hardware::{GpuFigures, Hardware};

/// The output of `swarmscope resources`.
#[derive(Serialize)]
pub struct Resources {
    pub cpus: Vec<usize>,
    /// The number of CPUs, or the cgroup's quota if that is less.
    pub cpu_limit: f64,
    pub memory_bytes: Option<u64>,
    pub memory_available_bytes: Option<u64>,
    pub gpus: Vec<GpuFigures>,
}

impl Resources {
    pub fn of(hardware: &Hardware) -> Self {
        let cpus = allowed_cpus().unwrap_or_else(|| (0..hardware.cpus).collect());
        let least = |amounts: [Option<f64>; 2]| {
            amounts.into_iter().flatten().reduce(f64::min).map(|bytes| bytes as u64)
        };
        let left = |total: Option<f64>, used: Option<f64>| Some(total? - used?);
        let Hardware { memory_total_bytes, memory_used_bytes, cgroup, .. } = *hardware;
        Self {
            cpu_limit: cgroup.cpu_limit.unwrap_or(f64::INFINITY).min(cpus.len() as f64),
            cpus,
            memory_bytes: least([memory_total_bytes, cgroup.memory_limit_bytes]),
            memory_available_bytes: least([
                left(memory_total_bytes, memory_used_bytes),
                left(cgroup.memory_limit_bytes, cgroup.memory_used_bytes),
            ]),
            gpus: visible(&hardware.gpus, |name| std::env::var(name).ok()),
        }
    }

    /// The GPU with the most free memory, or the first one in a tie.
    pub fn best_gpu(&self) -> Result<&GpuFigures, String> {
        self.gpus.iter().rev().max_by_key(|gpu| gpu.memory_free_bytes).ok_or_else(|| {
            "no GPU can be used here; see `swarmscope check`, and CUDA_VISIBLE_DEVICES or \
             ROCR_VISIBLE_DEVICES if they are set"
                .into()
        })
    }
}

#[cfg(target_os = "linux")]
fn allowed_cpus() -> Option<Vec<usize>> {
    let set = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0)).ok()?;
    Some((0..nix::sched::CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true)).collect())
}

#[cfg(not(target_os = "linux"))]
fn allowed_cpus() -> Option<Vec<usize>> {
    None
}
