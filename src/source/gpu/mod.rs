//! GPUs of any maker. A maker's folder turns its driver's answers into plain readings, and the
//! files beside this one do the rest: deadlines, retries, faults and series.

mod card;
mod driver;
pub mod families;
mod fault;
mod fleet;
mod inventory;
mod nvml;
mod processes;
mod reading;
mod series;
mod session;
mod source;
#[cfg(test)]
mod tests;

use self::driver::Maker;
pub use self::source::{GpuSource, MIN_INTERVAL};

/// Each maker's GPUs are numbered after those of the makers above it.
const MAKERS: &[Maker] = &[Maker { name: "NVIDIA", load: nvml::load, explain: nvml::explain }];
