//! The energy counter, through a handle of its own.

use std::sync::Arc;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use crate::source::gpu::driver::EnergyCounter;

self_cell::self_cell! {
    struct Handle {
        owner: Arc<Nvml>,
        #[covariant]
        dependent: Device,
    }
}

pub fn counter(nvml: Arc<Nvml>, index: u32) -> EnergyCounter {
    let mut opened = None;
    Box::new(move || {
        let handle = match &mut opened {
            Some(handle) => handle,
            None => {
                opened.insert(Handle::try_new(nvml.clone(), |nvml| nvml.device_by_index(index))?)
            }
        };
        match handle.borrow_dependent().total_energy_consumption() {
            Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_)) => Ok(None),
            millijoules => Ok(Some(millijoules? as f64 / 1e3)),
        }
    })
}
