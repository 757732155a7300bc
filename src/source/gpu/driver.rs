//! Loading NVML, apart from the scrape because it can hang.

use std::sync::Arc;

use nvml_wrapper::Nvml;

use super::fault::Fault;
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;

pub struct Loaded {
    pub nvml: Arc<Nvml>,
    pub gpu_count: u32,
}

pub type Driver = Worker<(), Result<Loaded, Fault>>;

/// Whichever of the pool's workers is dropped last shuts NVML down and unloads its library.
pub fn load(pool: &Pool) -> Driver {
    Worker::with_state(
        pool,
        || Nvml::init().map(Arc::new).map_err(Fault::from),
        |nvml| {
            let nvml = nvml.clone()?;
            Ok(Loaded { gpu_count: nvml.device_count()?, nvml })
        },
    )
}
