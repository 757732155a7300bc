//! Explains a run: from what the shipped rules recorded in Prometheus, from its source alone, or from
//! the files of its ranks.

mod account;
mod against;
mod delay_findings;
mod explanation;
mod from_job;
mod from_prometheus;
mod from_source;
mod headline;
mod job_wording;
mod joined_findings;
mod joined_ranks;
mod joined_wording;
pub mod judge;
mod prometheus;
mod receipt;
mod recorded_delays;
pub mod signals;
mod verdict;
mod window;
mod wording;

pub use account::{Account, HangSummary};
pub use against::{ComparedRun, RunDifference};
pub use explanation::Explanation;
pub use headline::Headline;
pub use job_wording::{lines_of as finding_lines, summary as job_summary};
pub use prometheus::Prometheus;
pub use receipt::Receipt;
pub use window::Window;
