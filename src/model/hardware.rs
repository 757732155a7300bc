//! The main hardware figures of one reading, for display outside Prometheus.

use std::time::Instant;

use serde::Serialize;

use super::faults::HardwareFault;

/// This machine at one reading, as the page, `resources` and the thresholds see it.
#[derive(Clone, Default, Serialize)]
pub struct Hardware {
    pub hostname: Option<String>,
    pub cpus: usize,
    /// CPU utilisation from 0 to 1 since the previous reading, so only the monitor can set it.
    pub cpu_ratio: Option<f64>,
    pub memory_used_bytes: Option<f64>,
    pub memory_total_bytes: Option<f64>,
    pub gpus: Vec<GpuFigures>,
    pub warnings: Vec<String>,
    pub faults: Vec<HardwareFault>,
    /// A fault is suspected, and another reading in a few seconds may confirm it.
    #[serde(skip)]
    pub is_in_doubt: bool,
    /// The busy and the total CPU seconds.
    #[serde(skip)]
    pub cpu_seconds: (f64, f64),
    #[serde(skip)]
    pub cgroup: OwnCgroup,
}

/// The limits and use of swarmscope's own container or service.
#[derive(Clone, Copy, Default)]
pub struct OwnCgroup {
    pub cpu_limit: Option<f64>,
    pub memory_limit_bytes: Option<f64>,
    pub memory_used_bytes: Option<f64>,
}

/// One GPU's main figures, for any vendor.
#[derive(Clone, Default, Serialize)]
pub struct GpuFigures {
    pub index: u32,
    pub uuid: String,
    pub name: String,
    pub up: bool,
    pub utilization_ratio: Option<f64>,
    pub memory_used_bytes: Option<u64>,
    pub memory_free_bytes: Option<u64>,
    pub memory_total_bytes: Option<u64>,
    pub temperature_celsius: Option<f64>,
    pub power_watts: Option<f64>,
    /// A running total, integrated from the power if the GPU has no energy counter. See `energy_since`.
    #[serde(skip)]
    pub energy_joules: Option<f64>,
    #[serde(skip)]
    pub mig_uuids: Vec<String>,
    /// The GPU instance id of each device in `mig_uuids`.
    #[serde(skip)]
    pub mig_instances: Vec<u32>,
    /// The minor number of the GPU's device file.
    #[serde(skip)]
    pub minor: Option<u32>,
    #[serde(skip)]
    pub pci_address: Option<String>,
    /// The containers that hold the GPU. Those that it was allocated to come first.
    #[serde(skip)]
    pub containers: Vec<GpuContainer>,
    #[serde(skip)]
    pub runtime: Runtime,
    /// The GPU's indexes in the runtime's device list: several for a partitioned card, and none for
    /// a card that the runtime cannot use.
    #[serde(skip)]
    pub runtime_indexes: Vec<u32>,
    /// Every process that uses the GPU, without duplicates. `None` if the driver cannot tell.
    #[serde(skip)]
    pub processes: Option<Vec<GpuProcess>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<GpuJob>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub processes_outside_jobs: Vec<LoneProcess>,
    /// How long the GPU has been idle while swarmscope watched. Only the monitor can set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<Idleness>,
}

/// Below this utilisation a GPU is idle, as in the alert `JobGpuIdle`.
pub const IDLE_BELOW: f64 = 0.02;

/// A GPU's current idle period.
#[derive(Clone, Copy, Serialize)]
pub struct Idleness {
    #[serde(skip)]
    pub since: Instant,
    pub seconds: u64,
    /// The GPU was seen busy before `since`. If not, it may have been idle for longer than `seconds`.
    pub was_seen_busy: bool,
}

/// A process that holds a GPU and is in no job, pod or container.
#[derive(Clone, Serialize)]
pub struct LoneProcess {
    pub pid: u32,
    /// The program's name. This and `user` are `None` for a process that swarmscope cannot see.
    pub name: Option<String>,
    pub user: Option<String>,
    pub memory_bytes: Option<u64>,
}

/// A job that holds a GPU.
#[derive(Clone, Serialize)]
pub struct GpuJob {
    pub job_id: String,
    pub scheduler: &'static str,
    /// A pod's `NAMESPACE/NAME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub user: Option<String>,
    pub memory_bytes: Option<u64>,
}

/// A container of a pod that holds a GPU, or one of its MIG instances.
#[derive(Clone)]
pub struct GpuContainer {
    pub namespace: String,
    pub pod: String,
    /// Empty if it is not known.
    pub container: String,
    pub gpu_instance: Option<u32>,
}

/// The software through which programs use a GPU.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Runtime {
    #[default]
    Cuda,
    Rocm,
}

/// A process that uses a GPU.
#[derive(Clone, Copy)]
pub struct GpuProcess {
    pub pid: u32,
    pub memory_bytes: Option<u64>,
}

impl GpuFigures {
    /// Returns the joules used since the value in `counter`, and updates `counter`.
    pub fn energy_since(&self, counter: &mut Option<f64>) -> Option<f64> {
        let now = self.energy_joules?;
        // The counter falls when the driver is reloaded.
        counter.replace(now).map(|before| (now - before).max(0.0))
    }
}
