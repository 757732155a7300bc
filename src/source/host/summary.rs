//! The headline figures among the series.

use std::sync::Arc;

use super::families as host;
use crate::metrics::{Family, Named, Samples};
use crate::model::hardware::{Cgroup, Hardware};

pub fn fill(parts: &[Arc<Samples>], hardware: &mut Hardware) {
    let mut names: Vec<_> = parts.iter().flat_map(|part| part.names()).collect();
    let place = |named: &Named| std::ptr::from_ref(named.family);
    names.sort_unstable_by_key(place);
    let series = |family: &'static Family| {
        let from = names.partition_point(|named| place(named) < family);
        let own = names[from..].iter().take_while(move |named| place(named) == family);
        own.flat_map(|named| named.series())
    };
    let first = |family| series(family).next().map(|one| one.value);
    let memory =
        |name| names.iter().find(|named| named.name == name)?.series().next().map(|one| one.value);

    *hardware = Hardware {
        hostname: series(&host::UNAME).next().map(|one| one.label("nodename").to_owned()),
        memory_total_bytes: memory("node_memory_MemTotal_bytes"),
        cgroup: Cgroup {
            cpu_limit: first(&host::CGROUP_CPU_LIMIT),
            memory_limit_bytes: first(&host::CGROUP_MEMORY_LIMIT),
            memory_used_bytes: first(&host::CGROUP_MEMORY_WORKING_SET),
        },
        ..std::mem::take(hardware)
    };
    let available = memory("node_memory_MemAvailable_bytes");
    hardware.memory_used_bytes =
        hardware.memory_total_bytes.zip(available).map(|(total, available)| total - available);
    for one in series(&host::CPU) {
        let mode = one.label("mode");
        hardware.cpus += usize::from(mode == "idle");
        hardware.cpu_seconds.0 += if matches!(mode, "idle" | "iowait") { 0.0 } else { one.value };
        hardware.cpu_seconds.1 += one.value;
    }
}
