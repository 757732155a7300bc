//! The ranks of one job, and what their timing shows. No I/O.

mod export;
pub mod failure;
pub mod families;
mod job;
pub mod lateness;
pub mod pace;
mod phases;
mod rank;
pub mod stall;
#[cfg(test)]
mod tests;
mod timeline;

pub use export::export;
pub use job::{Findings, GpuRecord, Job, Judged, MachineRecord, Remark};
pub use phases::{Cause, Phase, Phases};
pub use rank::{Ending, Identity, Life, Rank, Row, Status};

/// The metric of a job's run that holds the length of its steps.
pub const STEP_METRIC: &str = "step_seconds";
