//! Host metrics under node_exporter's names. `collectors` has the table of what is read.

mod background;
mod cached_filter;
mod collector;
mod collectors;
mod fault;
#[cfg(all(unix, any(test, fuzzing)))]
pub mod fuzz;
mod health;
mod kernel_file;
mod mount_faults;
mod port_faults;
mod portable;
mod procfs;
mod reading;
mod refusals;
mod system_calls;
mod words;

use self::collector::{CollectorSetup, CollectorSpec, When};
use crate::config::{HostBackend, HostConfig};
use crate::metrics::Skips;
use crate::supervisor::LocalSource;

/// The host source without background collectors, for commands that show none of their series.
pub fn quick_source(config: &HostConfig, skips: Skips) -> Box<dyn LocalSource> {
    open(config, skips, |row| row.when != When::Background && config.collectors.is_on(row.name))
}

pub fn source(config: &HostConfig, skips: Skips) -> Box<dyn LocalSource> {
    open(config, skips, |row| config.collectors.is_on(row.name))
}

fn open(
    config: &HostConfig,
    skips: Skips,
    is_on: impl Fn(&CollectorSpec) -> bool,
) -> Box<dyn LocalSource> {
    match config.backend {
        HostBackend::Procfs if cfg!(unix) => {
            let rows = collectors::COLLECTORS.iter().filter(|row| is_on(row));
            Box::new(procfs::ProcfsHost::new(
                rows,
                CollectorSetup::new(config, skips),
                background::CYCLE,
            ))
        }
        _ => Box::new(portable::PortableHost::new(skips)),
    }
}

/// Every collector's families, in the table's order, then those of their health.
#[cfg(test)]
pub fn families() -> Vec<&'static crate::metrics::Family> {
    collectors::COLLECTORS.iter().flat_map(|row| row.families).chain(health::ALL).copied().collect()
}
