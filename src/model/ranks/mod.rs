//! The ranks of one job, and what their measures show. No I/O.
//!
//! `evidence` works out which ranks are late, which are stalled and which died first. Each file of
//! `causes` tests that evidence for one cause, and `judged` turns their findings into a verdict.

pub mod causes;
mod certainty;
pub mod evidence;
mod exit;
mod export;
pub mod families;
mod job;
mod judged;
mod life;
mod measures;
mod rank;
mod remarks;
mod stall;
mod status;
#[cfg(test)]
mod tests;
mod time_use;
mod timeline;
mod words;

pub use evidence::lines::has_slow_name;
pub use exit::{Exit, FaultRecord};
pub use export::export;
pub use job::{GpuRecord, Job, MachineRecord, report_lags};
pub use judged::JobDiagnosis;
pub use life::Life;
pub use measures::{Phase, Phases, Reading, StepRow, Work};
pub use rank::{Rank, RankIdentity};
pub use status::{CodeLocation, HotLine, RankEnding, RankStage, RankStatus};
pub use time_use::{SaveInterval, TimeUse, Uses};
pub use timeline::CurvePoint;
pub use words::listed;

/// The metric of a job's run that holds the length of its steps.
pub const STEP_METRIC: &str = "step_seconds";
