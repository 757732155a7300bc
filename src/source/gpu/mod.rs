//! GPUs of any maker. Each maker's module turns its driver's answers into plain readings, and the
//! other modules do the rest: timeouts, retries, faults and series.

mod amd;
mod card;
pub mod dcgm;
mod diagnosis;
mod driver;
mod energy;
pub mod families;
mod fault;
mod fleet;
mod inventory;
mod jetson;
mod kernel_log;
mod logged;
mod nvml;
mod processes;
mod reading;
mod series;
mod session;
mod source;
mod steady;
mod summary;
mod sysfs;
#[cfg(test)]
mod tests;
mod xids;

use self::driver::Maker;
pub use self::source::{GpuSource, MIN_INTERVAL};

/// Each maker's GPUs are numbered after those of the makers above it.
const MAKERS: &[Maker] = &[
    Maker { name: "NVIDIA", is_nvml: true, load: nvml::load, explain: nvml::explain },
    Maker { name: "Jetson", is_nvml: false, load: jetson::load, explain: jetson::explain },
    Maker { name: "AMD", is_nvml: false, load: amd::load, explain: amd::explain },
];
