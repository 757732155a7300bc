//! MIG devices. Power and heat belong to the card, and memory to a GPU instance.

use std::collections::BTreeSet;

use nvml_wrapper::Device;

use super::reading::Reading;
use super::{families as f, raw};

const MAX_SLOTS: u32 = 64;

pub fn read(device: &Device, reading: &mut Reading) {
    let slots = device.mig_device_count().unwrap_or(0).min(MAX_SLOTS);
    let mut gpu_instances = BTreeSet::new();
    // An empty slot is an error, and may lie between full ones.
    for instance in (0..slots).filter_map(|slot| device.mig_device_by_index(slot).ok()) {
        let Ok(ids) = raw::instance_ids(&instance) else { continue };
        let [gpu_instance, compute_instance] = ids.map(|id| id.to_string());
        let (name, uuid) =
            (instance.name().unwrap_or_default(), instance.uuid().unwrap_or_default());
        let profile = name.rsplit_once("MIG ").map_or("", |(_, profile)| profile);
        reading.push(&f::MIG_INFO, &[&gpu_instance, &compute_instance, profile, &uuid], 1.0);
        // Compute instances share their GPU instance's memory.
        if gpu_instances.insert(ids[0])
            && let Ok(memory) = raw::memory(&instance)
        {
            reading.push(&f::MIG_MEMORY_USED, &[&gpu_instance], memory.used as f64);
            reading.push(&f::MIG_MEMORY_TOTAL, &[&gpu_instance], memory.total as f64);
        }
    }
}
