//! GPU memory per process.

use std::collections::BTreeMap;

use nvml_wrapper::Device;
use nvml_wrapper::enums::device::UsedGpuMemory;

use super::calls::Calls;
use super::raw;
use crate::model::hardware::GpuProcess;

pub fn read(device: &Device, calls: &mut Calls) -> Option<Vec<GpuProcess>> {
    let has_v3 = raw::has_safe_v3_process_lists(device.nvml());
    let lists = if has_v3 {
        [device.running_compute_processes(), device.running_graphics_processes()]
    } else {
        [device.running_compute_processes_v2(), device.running_graphics_processes_v2()]
    };
    let lists = lists.map(|list| calls.get(list));
    if lists.iter().all(Option::is_none) {
        return None;
    }
    // MPS clients have a list of their own. There can be some only if a compute process, their
    // server, runs.
    let may_have_mps = has_v3 && lists[0].as_ref().is_some_and(|computing| !computing.is_empty());
    let mps_clients = may_have_mps.then(|| device.mps_running_compute_processes().ok()).flatten();
    // The lists give the same figure for a process that is in several.
    let by_instance: BTreeMap<_, _> = (lists.into_iter().chain([mps_clients]).flatten().flatten())
        .map(|process| ((process.pid, process.gpu_instance_id), process.used_gpu_memory))
        .collect();
    let mut by_pid: BTreeMap<u32, Option<u64>> = BTreeMap::new();
    for ((pid, _), memory) in by_instance {
        let held = by_pid.entry(pid).or_default();
        if let UsedGpuMemory::Used(bytes) = memory {
            *held = Some(held.unwrap_or(0).saturating_add(bytes));
        }
    }
    Some(by_pid.into_iter().map(|(pid, memory_bytes)| GpuProcess { pid, memory_bytes }).collect())
}
