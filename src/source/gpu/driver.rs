//! What a maker's folder provides. Every call runs apart from the scrape, so any of them may hang.

use std::sync::Arc;

use super::fault::DriverError;
use super::reading::{GpuIdentity, GpuReading};
use crate::config::Paths;

/// A row in the table of makers.
#[derive(Clone, Copy)]
pub struct Maker {
    pub name: &'static str,
    /// Then its GPUs have Xids in the kernel's log, and dcgm-exporter would list them.
    pub is_nvml: bool,
    /// Tried again, with back-off, for as long as none of the maker's GPUs answers.
    pub load: fn(&Paths) -> Result<Arc<dyn Driver>, DriverError>,
    /// The cause and the remedy, in terms of the maker's own tools.
    pub explain: fn(DriverError) -> &'static str,
}

/// A maker's loaded driver. Dropping it and its cards lets go of the GPUs.
pub trait Driver: Send + Sync {
    /// Asked at each reading. When the count changes, the driver is loaded afresh.
    fn count(&self) -> Result<u32, DriverError>;

    /// Opens the GPU at an index below the count.
    fn open(&self, index: u32) -> Result<(GpuIdentity, Box<dyn Card>), DriverError>;

    /// Apart from the card, because it is too slow to wait for. Making it must not block.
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

    /// Adds the values of this moment. One that the GPU cannot give stays absent, and is no fault.
    fn read(&mut self, steady: GpuReading) -> Result<GpuReading, DriverError>;

    /// The codes of the errors that the driver has queued since the last call.
    fn take_xids(&mut self) -> Vec<u64> {
        Vec::new()
    }
}
