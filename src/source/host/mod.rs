//! Host metrics under node_exporter's names.

pub mod families;
#[cfg(unix)]
mod linux;
mod portable;
mod summary;
mod time;

#[cfg(all(unix, any(test, fuzzing)))]
pub use self::linux::fuzz;
use crate::config::{HostBackend, HostConfig};
use crate::metrics::Skips;
use crate::supervisor::LocalSource;

pub fn source(config: &HostConfig, skips: Skips) -> Box<dyn LocalSource> {
    match config.backend {
        #[cfg(unix)]
        HostBackend::Procfs => Box::new(linux::LinuxHost::new(&config.paths, skips)),
        _ => Box::new(portable::PortableHost::new(skips)),
    }
}
