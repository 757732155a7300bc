//! The few figures of a reading that people look at directly.

use serde::Serialize;

use super::faults::Finding;

/// This machine at one reading, as the page, `resources` and the thresholds see it.
#[derive(Clone, Default, Serialize)]
pub struct Hardware {
    pub hostname: Option<String>,
    pub cpus: usize,
    /// Since the previous reading, so only the monitor can give it.
    pub cpu_ratio: Option<f64>,
    pub memory_used_bytes: Option<f64>,
    pub memory_total_bytes: Option<f64>,
    pub gpus: Vec<Gpu>,
    pub warnings: Vec<String>,
    pub faults: Vec<Finding>,
    /// Whether a reading in a few seconds may find a fault that this one cannot be sure of.
    #[serde(skip)]
    pub is_in_doubt: bool,
    /// Busy and total.
    #[serde(skip)]
    pub cpu_seconds: (f64, f64),
    #[serde(skip)]
    pub cgroup: Cgroup,
}

/// The limits and use of swarmscope's own container or service.
#[derive(Clone, Copy, Default)]
pub struct Cgroup {
    pub cpu_limit: Option<f64>,
    pub memory_limit_bytes: Option<f64>,
    pub memory_used_bytes: Option<f64>,
}

/// One GPU's headline figures, whoever made it.
#[derive(Clone, Default, Serialize)]
pub struct Gpu {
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
}

/// A job that holds a GPU.
#[derive(Clone, Serialize)]
pub struct GpuJob {
    pub job_id: String,
    pub scheduler: &'static str,
    pub user: Option<String>,
    pub memory_bytes: Option<u64>,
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

impl Gpu {
    /// The joules since `counter` was read, which it then moves on.
    pub fn energy_since(&self, counter: &mut Option<f64>) -> Option<f64> {
        let now = self.energy_joules?;
        // The counter falls when the driver is reloaded.
        counter.replace(now).map(|before| (now - before).max(0.0))
    }
}
