//! The data that the HTCondor and Dask sources report. Times are Unix seconds by this machine's clock.

use std::collections::BTreeMap;

/// The status of an HTCondor job.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub enum JobState {
    #[default]
    Idle,
    Running,
    Held,
    Removed,
    Completed,
    TransferringOutput,
    Suspended,
}

impl JobState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Running => "running",
            Self::Held => "held",
            Self::Removed => "removed",
            Self::Completed => "completed",
            Self::TransferringOutput => "transferring_output",
            Self::Suspended => "suspended",
        }
    }
}

/// CPUs, memory and GPUs, each where it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amounts {
    pub cpus: Option<f64>,
    pub memory_bytes: Option<f64>,
    pub gpus: Option<f64>,
}

impl Amounts {
    /// Adds field by field. A field that neither side has stays `None`.
    pub fn add(&mut self, other: Self) {
        let sum = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        self.cpus = sum(self.cpus, other.cpus);
        self.memory_bytes = sum(self.memory_bytes, other.memory_bytes);
        self.gpus = sum(self.gpus, other.gpus);
    }
}

/// One job in an HTCondor queue.
#[derive(Debug, Default)]
pub struct CondorJob {
    /// `cluster.process`, which is unique only within its schedd.
    pub id: String,
    pub owner: String,
    pub batch_name: String,
    pub state: JobState,
    /// The hold reason's code and name.
    pub hold: Option<(u32, &'static str)>,
    /// Why the job is held or idle, in HTCondor's words. The text contains paths, so it is never a label.
    pub explanation: String,
    pub host: String,
    pub submitted_at: Option<f64>,
    pub seconds_in_state: Option<f64>,
    pub seconds_before_start: Option<f64>,
    pub requested: Amounts,
    pub used: Amounts,
    pub dask: Option<DaskJob>,
}

/// The Dask workers that a job starts, and the scheduler that they join.
#[derive(Debug, PartialEq)]
pub struct DaskJob {
    /// As in `tcp://host:8786`. Worker names repeat across clusters, so this tells them apart.
    pub scheduler: String,
    pub workers: u32,
}

/// A pool's number of machines, and its slots' resources summed by state.
#[derive(Clone, Default)]
pub struct Slots {
    pub machines: usize,
    pub by_state: BTreeMap<&'static str, Amounts>,
}

/// An HTCondor pool's queues and slots, as last read.
#[derive(Default)]
pub struct CondorPool {
    /// `None` for a schedd that is down, which is not the same as an empty queue.
    pub schedds: BTreeMap<String, Option<Vec<CondorJob>>>,
    pub slots: Option<Slots>,
}

/// One worker that a Dask scheduler lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DaskWorker {
    pub address: String,
    pub name: String,
    pub host: String,
    pub http_port: Option<u16>,
    pub threads: Option<f64>,
    pub memory_bytes: Option<f64>,
    pub memory_limit_bytes: Option<f64>,
    /// When the worker connected. `None` if it was already connected at swarmscope's first poll.
    pub connected_at: Option<f64>,
}

/// A Dask scheduler's workers and task counts, as last read.
#[derive(Debug, Default)]
pub struct DaskCluster {
    pub scheduler: String,
    pub workers: Vec<DaskWorker>,
    pub tasks: Vec<(&'static str, f64)>,
}
