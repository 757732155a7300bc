//! GPU memory per process.

use std::collections::BTreeMap;
use std::path::Path;

use nvml_wrapper::Device;
use nvml_wrapper::enums::device::UsedGpuMemory;

use super::reading::Reading;
use super::{families as f, raw};
use crate::metrics::{Skips, clip};

const MAX_LISTED: usize = 32;

pub fn read(device: &Device, procfs: &Path, skips: &Skips, reading: &mut Reading) {
    let lists = if raw::has_safe_v3_process_lists(device.nvml()) {
        [device.running_compute_processes(), device.running_graphics_processes()]
    } else {
        [device.running_compute_processes_v2(), device.running_graphics_processes_v2()]
    };
    let lists = lists.map(|list| reading.get(list));
    if lists.iter().all(Option::is_none) {
        return;
    }
    // Both lists give the same figure for a process that computes and draws.
    let by_instance: BTreeMap<_, _> = (lists.into_iter().flatten().flatten())
        .map(|process| ((process.pid, process.gpu_instance_id), process.used_gpu_memory))
        .collect();
    let mut by_pid: BTreeMap<u32, Option<u64>> = BTreeMap::new();
    for ((pid, _), memory) in by_instance {
        let held = by_pid.entry(pid).or_default();
        if let UsedGpuMemory::Used(bytes) = memory {
            *held = Some(held.unwrap_or(0).saturating_add(bytes));
        }
    }
    reading.push(&f::PROCESSES, &[], by_pid.len() as f64);

    let mut largest: Vec<_> = by_pid.into_iter().filter_map(|(pid, b)| Some((b?, pid))).collect();
    largest.sort_unstable_by(|a, b| b.cmp(a));
    for _ in MAX_LISTED..largest.len() {
        skips.add(
            "process_limit",
            format_args!("only a GPU's {MAX_LISTED} largest processes are listed"),
        );
    }
    for (bytes, pid) in largest.into_iter().take(MAX_LISTED) {
        let pid = pid.to_string();
        // Unlike the command line, `comm` holds no secrets and takes no lock in the process.
        let name = std::fs::read(procfs.join(&pid).join("comm")).unwrap_or_default();
        let name = String::from_utf8_lossy(&name);
        reading.push(&f::PROCESS_MEMORY, &[&pid, &clip(name.trim_end_matches('\n'))], bytes as f64);
    }
}
