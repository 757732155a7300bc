//! Loading and unloading NVML, on a thread of its own because either can hang.

use std::sync::Arc;
use std::time::Duration;

use nvml_wrapper::Nvml;

use super::fault::Fault;
use crate::source::worker::Worker;

pub struct Loaded {
    pub nvml: Arc<Nvml>,
    pub gpu_count: u32,
}

pub type Driver = Worker<(), Result<Loaded, Fault>>;

/// The thread ends only once NVML is shut down and its library unloaded.
pub fn load() -> Driver {
    Worker::with_setup("nvml", |inbox| {
        let nvml = Nvml::init().map(Arc::new).map_err(Fault::from);
        inbox.serve(|()| {
            let nvml = nvml.clone()?;
            Ok(Loaded { gpu_count: nvml.device_count()?, nvml })
        });
        // Holding the last reference keeps the shutdown, which can hang too, on this thread.
        while nvml.as_ref().is_ok_and(|nvml| Arc::strong_count(nvml) > 1) {
            std::thread::sleep(Duration::from_millis(50));
        }
    })
}
