//! Explains a run's time and energy, from what the rules in `prometheus/rules/why.yml` recorded.

mod account;
pub mod judge;
mod prometheus;
pub mod signals;
mod wording;

pub use account::Account;
pub use prometheus::Prometheus;
pub use wording::write;
