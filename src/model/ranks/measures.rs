//! A rank's measurements in each step: the seconds of its phases, and further readings.

use std::collections::HashMap;
use std::ops::{Add, Index, Sub};

use serde::{Deserialize, Serialize, Serializer};

/// A part of a training step.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Data,
    Forward,
    Backward,
    Optimizer,
    Checkpoint,
    Waiting,
    #[default]
    Other,
    /// Running a model without training it. In JSON and on `/metrics` it is part of `other`.
    Evaluation,
}

impl Phase {
    pub const ALL: [Self; 8] = [
        Self::Data,
        Self::Forward,
        Self::Backward,
        Self::Optimizer,
        Self::Checkpoint,
        Self::Waiting,
        Self::Other,
        Self::Evaluation,
    ];

    pub fn label(self) -> &'static str {
        ["data", "forward", "backward", "optimizer", "checkpoint", "waiting", "other", "evaluation"]
            [self as usize]
    }
}

/// The kinds of work that can hold a rank, or all of them, back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    DataLoading,
    Compute,
    Checkpoint,
    OtherCode,
}

impl Work {
    pub const ALL: [Self; 4] =
        [Self::DataLoading, Self::Compute, Self::Checkpoint, Self::OtherCode];

    pub fn label(self) -> &'static str {
        ["data_loading", "compute", "checkpoint", "other_code"][self as usize]
    }

    pub fn phases(self) -> &'static [Phase] {
        match self {
            Self::DataLoading => &[Phase::Data],
            Self::Compute => {
                &[Phase::Forward, Phase::Backward, Phase::Optimizer, Phase::Evaluation]
            }
            Self::Checkpoint => &[Phase::Checkpoint],
            Self::OtherCode => &[Phase::Other],
        }
    }
}

/// Seconds in each phase.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "StoredPhases")]
pub struct Phases(pub [f64; 8]);

/// Phases as a rank file stores them: a list in format 1, and a map by name in later formats.
#[derive(Deserialize)]
#[serde(untagged)]
enum StoredPhases {
    InOrder([f64; 8]),
    Named(HashMap<String, f64>),
}

impl From<StoredPhases> for Phases {
    fn from(stored: StoredPhases) -> Self {
        Self(match stored {
            StoredPhases::InOrder(seconds) => seconds,
            StoredPhases::Named(named) => {
                Phase::ALL.map(|phase| named.get(phase.label()).copied().unwrap_or(0.0))
            }
        })
    }
}

impl Phases {
    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn of(&self, work: Work) -> f64 {
        work.phases().iter().map(|&phase| self[phase]).sum()
    }

    pub fn per(self, steps: u64) -> Self {
        Self(self.0.map(|seconds| seconds / steps.max(1) as f64))
    }

    pub fn times(self, factor: f64) -> Self {
        Self(self.0.map(|seconds| seconds * factor))
    }

    /// The seven phases of the JSON and `/metrics`, in which evaluation is a part of `other`.
    pub fn public(self) -> impl Iterator<Item = (&'static str, f64)> {
        let (all, phases) = (self.with_evaluation_in_other(), Phase::ALL.into_iter());
        phases
            .filter(|&phase| phase != Phase::Evaluation)
            .map(move |phase| (phase.label(), all[phase]))
    }

    pub fn with_evaluation_in_other(mut self) -> Self {
        self.0[Phase::Other as usize] += std::mem::take(&mut self.0[Phase::Evaluation as usize]);
        self
    }
}

impl Index<Phase> for Phases {
    type Output = f64;

    fn index(&self, phase: Phase) -> &f64 {
        &self.0[phase as usize]
    }
}

impl Add for Phases {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] + other.0[at]))
    }
}

impl Sub for Phases {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] - other.0[at]))
    }
}

impl Serialize for Phases {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.public())
    }
}

/// A measure other than a phase. All are running totals except `Memory` and `GpuMemory`.
#[derive(Clone, Copy, Debug)]
pub enum Reading {
    /// On a GPU, the seconds that the host spent in these phases.
    HostData,
    HostForward,
    HostBackward,
    HostOptimizer,
    /// Seconds since the rank started, by its own clock.
    Clock,
    GarbageCollection,
    Compilation,
    /// How many graphs torch.compile has made.
    Graphs,
    CpuWait,
    /// Seconds that one of its loader's workers spent on batches.
    Workers,
    /// Bytes of the process's own memory.
    Memory,
    GpuMemory,
}

impl Reading {
    /// The name of each reading in a rank's file.
    pub const NAMES: [&str; 12] = [
        "host_data",
        "host_forward",
        "host_backward",
        "host_optimizer",
        "clock",
        "garbage_collection",
        "compilation",
        "graphs",
        "cpu_wait",
        "workers",
        "memory",
        "gpu_memory",
    ];

    pub fn on_host(phase: Phase) -> Option<Self> {
        [Self::HostData, Self::HostForward, Self::HostBackward, Self::HostOptimizer]
            .get(phase as usize)
            .copied()
    }
}

/// A rank's running totals after `steps` steps. A measure that its file lacks is always 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepRow {
    pub steps: u64,
    pub totals: Phases,
    pub readings: [f64; Reading::NAMES.len()],
}

impl Index<Reading> for StepRow {
    type Output = f64;

    fn index(&self, reading: Reading) -> &f64 {
        &self.readings[reading as usize]
    }
}
