//! The parts of a training step.

use std::ops::{Add, Index, Sub};

use serde::{Deserialize, Serialize, Serializer};

/// In the order of a rank file's columns.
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

/// What holds a rank, or all of them, back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    DataLoading,
    Compute,
    Checkpoint,
    OtherCode,
}

impl Cause {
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
pub struct Phases(pub [f64; 8]);

impl Phases {
    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn of(&self, cause: Cause) -> f64 {
        cause.phases().iter().map(|&phase| self[phase]).sum()
    }

    pub fn per(self, steps: u64) -> Self {
        Self(self.0.map(|seconds| seconds / steps.max(1) as f64))
    }

    /// The seven public phases.
    pub fn public(self) -> impl Iterator<Item = (&'static str, f64)> {
        Phase::ALL.into_iter().filter_map(move |phase| match phase {
            Phase::Evaluation => None,
            Phase::Other => Some((phase.label(), self[phase] + self[Phase::Evaluation])),
            _ => Some((phase.label(), self[phase])),
        })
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
