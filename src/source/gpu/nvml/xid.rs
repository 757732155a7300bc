//! Xid errors. The driver queues them, so they are collected at each reading with no waiting thread.

use nvml_wrapper::{Device, EventSet, Nvml};

use super::raw;

/// An error storm must not keep the reading from finishing. The rest wait for the next one.
const MAX_EVENTS_PER_READING: usize = 256;
/// Xids that end all work on the GPU. The driver repeats them for each open channel, so they count once.
const GPU_UNAVAILABLE: [u64; 3] = [79, 119, 120];

/// A GPU's waiting Xids. One set per GPU, because a failed registration frees the whole set.
pub struct XidQueue<'nvml>(Option<EventSet<'nvml>>);

impl<'nvml> XidQueue<'nvml> {
    /// Registers for Xids, and for "GPU unavailable" where the driver has it: only that shows a
    /// firmware failure.
    #[cfg(target_os = "linux")]
    pub fn open(device: &Device<'nvml>) -> Self {
        use nvml_wrapper::bitmasks::event::EventTypes;
        use nvml_wrapper_sys::bindings::nvmlEventTypeGpuUnavailableError;

        let unavailable = EventTypes::from_bits_retain(nvmlEventTypeGpuUnavailableError.into());
        let choices =
            [EventTypes::CRITICAL_XID_ERROR | unavailable, EventTypes::CRITICAL_XID_ERROR];
        Self(choices.into_iter().find_map(|types| {
            device.register_events(types, device.nvml().create_event_set().ok()?).ok()
        }))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn open(_: &Device<'nvml>) -> Self {
        Self(None)
    }

    pub fn take(&self, nvml: &Nvml) -> Vec<u64> {
        let events = std::iter::from_fn(|| raw::next_event_data(nvml, self.0.as_ref()?));
        let mut codes = Vec::new();
        for code in events.take(MAX_EVENTS_PER_READING).filter(|&code| code != 0) {
            if !(GPU_UNAVAILABLE.contains(&code) && codes.contains(&code)) {
                codes.push(code);
            }
        }
        codes
    }
}
