//! The few figures of a reading that people look at directly.

use std::time::Instant;

use serde::Serialize;

use super::faults::HardwareFault;

/// This machine at one reading, as the page, `resources` and the thresholds see it.
#[derive(Clone, Default, Serialize)]
pub struct Hardware {
    pub hostname: Option<String>,
    pub cpus: usize,
    /// Since the previous reading, so only the monitor can give it.
    pub cpu_ratio: Option<f64>,
    pub memory_used_bytes: Option<f64>,
    pub memory_total_bytes: Option<f64>,
    pub gpus: Vec<GpuFigures>,
    pub warnings: Vec<String>,
    pub faults: Vec<HardwareFault>,
    /// Whether a reading in a few seconds may find a fault that this one cannot be sure of.
    #[serde(skip)]
    pub is_in_doubt: bool,
    /// Busy and total.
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

/// One GPU's headline figures, whoever made it.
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
    /// A running total, summed from the power where there is no counter. `energy_since` gives its rise.
    #[serde(skip)]
    pub energy_joules: Option<f64>,
    #[serde(skip)]
    pub mig_uuids: Vec<String>,
    /// The GPU instance of each of those MIG devices.
    #[serde(skip)]
    pub mig_instances: Vec<u32>,
    /// The number of its device file.
    #[serde(skip)]
    pub minor: Option<u32>,
    #[serde(skip)]
    pub pci_address: Option<String>,
    /// Those that were given it come first.
    #[serde(skip)]
    pub containers: Vec<GpuContainer>,
    #[serde(skip)]
    pub runtime: Runtime,
    /// Its numbers in the runtime's own list: several for a partitioned card, and none for one that
    /// the runtime cannot use.
    #[serde(skip)]
    pub runtime_indexes: Vec<u32>,
    /// All of them, each once. `None` where the driver cannot tell.
    #[serde(skip)]
    pub processes: Option<Vec<GpuProcess>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<GpuJob>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub processes_outside_jobs: Vec<LoneProcess>,
    /// How long it has been idle, as far as it was watched. Only the monitor can give it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<Idleness>,
}

/// Below this utilisation a GPU is idle, as in the alert `JobGpuIdle`.
pub const IDLE_BELOW: f64 = 0.02;

/// A GPU's present idle spell.
#[derive(Clone, Copy, Serialize)]
pub struct Idleness {
    #[serde(skip)]
    pub since: Instant,
    pub seconds: u64,
    /// It was seen at work before then. Otherwise it may have been idle for longer.
    pub was_seen_busy: bool,
}

/// A process that holds a GPU and is in no job, pod or container.
#[derive(Clone, Serialize)]
pub struct LoneProcess {
    pub pid: u32,
    /// The program's name. This and the user are `None` for a process that is out of sight.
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
    /// The joules since `counter` was read, which it then moves on.
    pub fn energy_since(&self, counter: &mut Option<f64>) -> Option<f64> {
        let now = self.energy_joules?;
        // The counter falls when the driver is reloaded.
        counter.replace(now).map(|before| (now - before).max(0.0))
    }
}
