//! Explains a run's time and energy, from what the rules in `prometheus/rules/why.yml` recorded.

mod account;
mod prometheus;
mod wording;

pub use account::Account;
pub use prometheus::Prometheus;
pub use wording::write;
