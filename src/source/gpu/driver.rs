//! The interface that each GPU maker's module implements. Calls run on worker threads, so any may hang.

use std::sync::Arc;

use super::fault::{DriverAdvice, DriverError};
use super::reading::{GpuIdentity, GpuReading};
use crate::config::Paths;

/// A row in the table of makers.
#[derive(Clone, Copy)]
pub struct Maker {
    pub name: &'static str,
    /// True if its GPUs have Xids in the kernel's log, and dcgm-exporter would list them.
    pub is_nvml: bool,
    /// Loads the driver. Retried with back-off while none of the maker's GPUs answers.
    pub load: fn(&Paths) -> Result<Arc<dyn Driver>, DriverError>,
    /// The cause and the remedy, in terms of the maker's own tools.
    pub explain: fn(DriverError) -> DriverAdvice,
}

/// A maker's loaded driver. Dropping it and its cards releases the GPUs.
pub trait Driver: Send + Sync {
    /// The number of GPUs, checked at each reading. When it changes, the driver is reloaded.
    fn count(&self) -> Result<u32, DriverError>;

    /// Opens the GPU at an index below the count.
    fn open(&self, index: u32) -> Result<(GpuIdentity, Box<dyn Card>), DriverError>;

    /// The energy counter is separate from the card, because it is slow to read. This call must not block.
    fn energy_counter(&self, _index: u32) -> Option<EnergyCounter> {
        None
    }
}

/// Gives the joules that a GPU has used, or `None` if this GPU does not count them.
pub type EnergyCounter = Box<dyn FnMut() -> Result<Option<f64>, DriverError> + Send>;

/// One open GPU.
pub trait Card: Send {
    /// The values that seldom change, such as limits and error counts. They are read on a slower
    /// cycle, and every reading starts from them.
    fn read_steady(&mut self) -> GpuReading {
        GpuReading::default()
    }

    /// Adds the current values. A value that the GPU cannot give stays `None`, and is not an error.
    fn read(&mut self, steady: GpuReading) -> Result<GpuReading, DriverError>;

    /// The codes of the errors that the driver has queued since the last call.
    fn take_xids(&mut self) -> Vec<u64> {
        Vec::new()
    }
}
