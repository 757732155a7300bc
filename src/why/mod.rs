//! Explains a run: from what the shipped rules recorded in Prometheus, from its source alone, or from
//! the files of its ranks.

mod account;
mod finding;
mod from_prometheus;
mod from_source;
mod job_wording;
mod joined_ranks;
mod joined_wording;
pub mod judge;
mod prometheus;
mod remarks;
pub mod signals;
mod units;
mod window;
mod wording;

pub use account::Account;
pub use finding::Finding;
pub use job_wording::write as write_job;
pub use prometheus::Prometheus;
pub use window::Window;
pub use wording::write;
