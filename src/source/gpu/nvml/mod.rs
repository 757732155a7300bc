//! NVIDIA GPUs, through NVML, which is loaded at run time.

mod activity;
mod calls;
mod card;
mod energy;
mod fault;
mod fields;
mod health;
mod links;
mod mig;
mod processes;
mod raw;
mod sensors;
mod xid;

use std::sync::Arc;

use nvml_wrapper::Nvml;

pub use self::fault::explain;
use super::driver::{Card, Driver, EnergyCounter};
use super::fault::DriverError;
use super::jetson;
use super::reading::GpuIdentity;
use crate::config::Paths;

/// Whichever is dropped last, this or one of its cards, shuts NVML down and unloads its library.
struct Library(Arc<Nvml>);

pub fn load(paths: &Paths) -> Result<Arc<dyn Driver>, DriverError> {
    // On a Jetson, NVML lists the GPU too, but reports almost nothing about it.
    if jetson::is_this_board(paths) {
        return Err(DriverError::NoLibrary);
    }
    Ok(Arc::new(Library(Nvml::init()?.into())))
}

impl Driver for Library {
    fn count(&self) -> Result<u32, DriverError> {
        Ok(self.0.device_count()?)
    }

    fn open(&self, index: u32) -> Result<(GpuIdentity, Box<dyn Card>), DriverError> {
        card::open(self.0.clone(), index)
    }

    fn energy_counter(&self, index: u32) -> Option<EnergyCounter> {
        Some(energy::counter(self.0.clone(), index))
    }
}
