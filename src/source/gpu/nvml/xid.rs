//! Xid errors. The driver queues them, so they are collected at each reading with no waiting thread.

use nvml_wrapper::enums::event::XidError;
use nvml_wrapper::{Device, EventSet};

/// An error storm must not keep the reading from finishing. The rest wait for the next one.
const MAX_EVENTS_PER_READING: usize = 256;
/// NVML's own code for an Xid that it does not know.
const UNKNOWN_XID: u64 = 999;

/// A GPU's waiting Xids. One set per GPU, because a failed registration frees the whole set.
pub struct XidQueue<'nvml>(Option<EventSet<'nvml>>);

impl<'nvml> XidQueue<'nvml> {
    #[cfg(target_os = "linux")]
    pub fn open(device: &Device<'nvml>) -> Self {
        let xids = nvml_wrapper::bitmasks::event::EventTypes::CRITICAL_XID_ERROR;
        let set = device.nvml().create_event_set().ok();
        Self(set.and_then(|set| device.register_events(xids, set).ok()))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn open(_: &Device<'nvml>) -> Self {
        Self(None)
    }

    pub fn take(&self) -> Vec<u64> {
        let events = std::iter::from_fn(|| self.0.as_ref()?.wait(0).ok());
        let errors = events.take(MAX_EVENTS_PER_READING).filter_map(|event| event.event_data);
        let code = |error| match error {
            XidError::Value(code) => code,
            XidError::Unknown => UNKNOWN_XID,
        };
        errors.map(code).collect()
    }
}
