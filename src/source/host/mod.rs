//! Host metrics under node_exporter's names. `collectors` has the table of what is read.

mod background;
mod collector;
mod collectors;
mod fault;
#[cfg(all(unix, any(test, fuzzing)))]
pub mod fuzz;
mod health;
mod kernel_file;
mod portable;
mod procfs;
mod reading;
mod sieve;
mod system_calls;
mod words;

use self::collector::Setup;
use crate::config::{HostBackend, HostConfig};
use crate::metrics::Skips;
use crate::supervisor::LocalSource;

pub fn source(config: &HostConfig, skips: Skips) -> Box<dyn LocalSource> {
    match config.backend {
        HostBackend::Procfs if cfg!(unix) => {
            let rows =
                collectors::COLLECTORS.iter().filter(|row| config.collectors.is_on(row.name));
            Box::new(procfs::ProcfsHost::new(rows, Setup::new(config, skips), background::CYCLE))
        }
        _ => Box::new(portable::PortableHost::new(skips)),
    }
}

/// Every collector's families, in the table's order, then those of their health.
#[cfg(test)]
pub fn families() -> Vec<&'static crate::metrics::Family> {
    collectors::COLLECTORS.iter().flat_map(|row| row.families).chain(health::ALL).copied().collect()
}
