//! MIG devices. Power and heat belong to the card, and memory to a GPU instance.

use std::collections::BTreeSet;

use nvml_wrapper::Device;

use super::raw;
use crate::source::gpu::reading::{GpuReading, MigDevice, MigMemory};

const MAX_SLOTS: u32 = 64;

pub fn read(device: &Device, out: &mut GpuReading) {
    let slots = device.mig_device_count().unwrap_or(0).min(MAX_SLOTS);
    let mut gpu_instances = BTreeSet::new();
    // An empty slot is an error, and may lie between full ones.
    for instance in (0..slots).filter_map(|slot| device.mig_device_by_index(slot).ok()) {
        let Ok([gpu_instance, compute_instance]) = raw::instance_ids(&instance) else { continue };
        let (name, uuid) =
            (instance.name().unwrap_or_default(), instance.uuid().unwrap_or_default());
        let profile = name.rsplit_once("MIG ").map_or("", |(_, profile)| profile).to_owned();
        out.mig_devices.push(MigDevice { gpu_instance, compute_instance, profile, uuid });
        // Compute instances share their GPU instance's memory.
        if gpu_instances.insert(gpu_instance)
            && let Ok(memory) = raw::memory(&instance)
        {
            out.mig_memory.push(MigMemory {
                gpu_instance,
                used_bytes: memory.used,
                total_bytes: memory.total,
            });
        }
    }
}
