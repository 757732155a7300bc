//! NVIDIA GPUs, through NVML, which is loaded at run time.

mod activity;
mod calls;
mod card;
mod fault;
mod fields;
mod mig;
mod processes;
mod raw;
mod sensors;
mod xid;

use std::sync::Arc;

use nvml_wrapper::Nvml;

pub use self::fault::explain;
use super::driver::{Card, Driver};
use super::fault::Fault;
use super::reading::Identity;
use crate::config::Paths;

/// Whichever is dropped last, this or one of its cards, shuts NVML down and unloads its library.
struct Library(Arc<Nvml>);

pub fn load(_: &Paths) -> Result<Arc<dyn Driver>, Fault> {
    Ok(Arc::new(Library(Nvml::init()?.into())))
}

impl Driver for Library {
    fn count(&self) -> Result<u32, Fault> {
        Ok(self.0.device_count()?)
    }

    fn open(&self, index: u32) -> Result<(Identity, Box<dyn Card>), Fault> {
        card::open(self.0.clone(), index)
    }
}
