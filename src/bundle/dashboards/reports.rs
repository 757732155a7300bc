//! Ganglia's reports, which serve a cluster and a single host alike.

use super::queries::{cpus, matching, memory, network, of, rate, sum};
use crate::bundle::grafana::Panel;

/// Each dashboard has its own panel ids for the reports.
pub fn reports([load_id, memory_id, cpu_id, bytes_id, packets_id]: [u32; 5]) -> [Panel; 5] {
    let traffic = |title, unit, description, what: &str| {
        Panel::graph(title, unit, description)
            .line("In", &sum(&network(&format!("receive_{what}"))))
            .line("Out", &sum(&network(&format!("transmit_{what}"))))
    };
    [
        load().id(load_id),
        memory_report().id(memory_id),
        cpu().id(cpu_id),
        traffic(
            "Network",
            "Bps",
            "Bytes on physical interfaces. RDMA bypasses these counters.",
            "bytes",
        )
        .id(bytes_id),
        traffic("Packets", "pps", "Packets on physical interfaces.", "packets").id(packets_id),
    ]
    .map(|panel| panel.with_summary().third())
}

fn load() -> Panel {
    Panel::graph(
        "Load",
        "short",
        "The 1-minute load. Above the number of CPUs, tasks are queueing.",
    )
    .line("Load", &sum(&of("node_load1")))
    .line("Running tasks", &sum(&of("node_procs_running")))
    .ceiling("CPUs", &sum(&cpus()))
    .ceiling("Nodes", &format!("count({})", of("node_uname_info")))
}

fn memory_report() -> Panel {
    // Cached includes shared memory. The portable back end has only total, free and available.
    let [total, free, available, shared, cached, slab, buffers, swap, swap_free] = [
        "MemTotal",
        "MemFree",
        "MemAvailable",
        "Shmem",
        "Cached",
        "Slab",
        "Buffers",
        "SwapTotal",
        "SwapFree",
    ]
    .map(memory);
    Panel::graph(
        "Memory",
        "bytes",
        "Used is the total less the other parts of RAM. Swap is stacked on top.",
    )
    .line(
        "Used",
        &sum(&format!("{total} - {free} - {cached} - {slab} - {buffers} or {total} - {available}")),
    )
    .line("Shared", &sum(&shared))
    .line("Cached", &sum(&format!("{cached} - {shared}")))
    .line("Slab", &sum(&slab))
    .line("Buffers", &sum(&buffers))
    .line("Free", &sum(&free))
    .line("Swap used", &sum(&format!("{swap} - {swap_free}")))
    .ceiling("Total", &sum(&total))
    .stacked()
}

fn cpu() -> Panel {
    let share = |matcher| {
        let seconds = rate(&matching("node_cpu_seconds_total", matcher));
        format!("sum by (mode) ({seconds}) / on () group_left () {}", sum(&cpus()))
    };
    Panel::graph(
        "CPU",
        "percentunit",
        "Share of CPU time by mode. Guests' time is part of user and nice.",
    )
    .line("{{mode}}", &share(r#"mode!="idle""#))
    .line("{{mode}}", &share(r#"mode="idle""#))
    .stacked()
}
