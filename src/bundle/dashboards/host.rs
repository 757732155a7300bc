//! One machine: Ganglia's host view, then pressure and the exporter's own health.

use super::queries::{
    busy_cpus, cpus, disk, disk_total, disk_used, matching, memory, memory_total, network, nodes,
    of, on_one_node, one_node, rate, ratio, sum,
};
use super::reports::reports;
use crate::bundle::grafana::{Dashboard, Panel};

pub fn dashboard() -> Dashboard {
    let reports = reports([112, 113, 114, 115, 116]).into_iter().chain([load_averages().id(117)]);
    Dashboard::new("host", "Host", [nodes(), one_node()])
        .row(100, "Facts", on_one_node(facts()))
        .row(111, "Reports", on_one_node(reports))
        .row(118, "Processes and pressure", on_one_node(pressure()))
        .row(122, "Disks", on_one_node(disks()))
        .row(127, "Network", on_one_node(interfaces()))
        .row(131, "Exporter", on_one_node(exporter()))
}

fn facts() -> [Panel; 10] {
    let uname = of("node_uname_info");
    let used = |what: &str| {
        format!(
            "1 - {}",
            ratio(&of(&format!("node_filesystem_{what}_bytes")), &of("node_filesystem_size_bytes"))
        )
    };
    [
        Panel::stat("Name", "string", "The machine's own host name.", &uname, "{{nodename}}")
            .showing_names()
            .id(101),
        Panel::stat(
            "System",
            "string",
            "Operating system, kernel and architecture.",
            &uname,
            "{{sysname}} {{release}} {{machine}}",
        )
        .showing_names()
        .size(8, 4)
        .id(102),
        Panel::stat(
            "CPU clock",
            "hertz",
            "The first CPU's model, and its clock when swarmscope started.",
            &of("swarmscope_host_cpu_speed_hertz"),
            "{{model}}",
        )
        .showing_both()
        .size(8, 4)
        .id(103),
        Panel::stat(
            "Uptime",
            "dtdurations",
            "Time since boot.",
            &format!("{} - {}", of("node_time_seconds"), of("node_boot_time_seconds")),
            "",
        )
        .id(104),
        Panel::stat(
            "Last heard",
            "s",
            "Time since the last good scrape.",
            &format!("time() - timestamp({uname})"),
            "",
        )
        .id(105),
        Panel::stat("CPUs", "short", "Logical CPUs that are online.", &cpus(), "").id(106),
        Panel::stat("RAM", "bytes", "Memory installed.", &memory_total(), "").id(107),
        Panel::stat("Swap", "bytes", "Swap space.", &memory("SwapTotal"), "").id(108),
        Panel::stat("Disk", "bytes", "Local disk space.", &disk_total(), "").id(109),
        Panel::stat(
            "Fullest filesystem",
            "percentunit",
            "The mount with the least share of its space free.",
            &format!("topk(1, {} >= 0)", used("avail")),
            "{{mountpoint}}",
        )
        .showing_both()
        .coloured("green", &[(0.8, "orange"), (0.9, "red")])
        .id(110),
    ]
}

fn load_averages() -> Panel {
    let panel = Panel::graph(
        "Load averages",
        "short",
        "Runnable and blocked tasks, and the CPUs that were busy.",
    );
    let panel = [1, 5, 15].iter().fold(panel, |panel, minutes| {
        panel.line(&format!("{minutes} min"), &of(&format!("node_load{minutes}")))
    });
    panel.line("Busy CPUs", &busy_cpus()).with_summary().third()
}

fn pressure() -> [Panel; 3] {
    let waiting =
        |resource: &str| rate(&of(&format!("node_pressure_{resource}_waiting_seconds_total")));
    let vmstat = |key: &str| rate(&of(&format!("node_vmstat_{key}")));
    [
        Panel::graph("Processes", "short", "Processes and threads.")
            .line("Total", &of("swarmscope_host_tasks"))
            .line("Running", &of("node_procs_running"))
            .line("Waiting for I/O", &of("node_procs_blocked"))
            .id(119),
        Panel::graph(
            "Pressure",
            "percentunit",
            "Share of time in which some task had to wait for the resource.",
        )
        .line("CPU", &waiting("cpu"))
        .line("Memory", &waiting("memory"))
        .line("I/O", &waiting("io"))
        .id(120),
        Panel::graph("Paging", "ops", "Steady swapping or any kill means that memory is short.")
            .line("Major faults", &vmstat("pgmajfault"))
            .line("Swapped in", &vmstat("pswpin"))
            .line("Swapped out", &vmstat("pswpout"))
            .line("Out-of-memory kills", &vmstat("oom_kill"))
            .id(121),
    ]
    .map(Panel::third)
}

fn disks() -> [Panel; 4] {
    [
        Panel::graph("Disk space", "bytes", "Space used on local disks.")
            .line("Used", &disk_used())
            .ceiling("Total", &disk_total())
            .id(123),
        Panel::graph(
            "Free space by mount",
            "bytes",
            "Space left to users. A line that ends is a mount that has stopped answering.",
        )
        .line("{{mountpoint}}", &matching("node_filesystem_avail_bytes", r#"fstype!="tmpfs""#))
        .id(124),
        Panel::graph("Disk I/O", "Bps", "Bytes by disk.")
            .line("{{device}} read", &disk("read_bytes"))
            .line("{{device}} written", &disk("written_bytes"))
            .id(125),
        Panel::graph("Disk busy", "percentunit", "Share of time with a request in progress.")
            .line("{{device}}", &disk("io_time_seconds"))
            .id(126),
    ]
}

fn interfaces() -> [Panel; 3] {
    let both_ways = |what: &str| {
        format!(
            "{} + {}",
            network(&format!("receive_{what}")),
            network(&format!("transmit_{what}"))
        )
    };
    let infiniband =
        |direction: &str| rate(&of(&format!("node_infiniband_port_data_{direction}_bytes_total")));
    [
        Panel::graph("Traffic by interface", "Bps", "Bytes on each physical interface.")
            .line("{{device}} in", &network("receive_bytes"))
            .line("{{device}} out", &network("transmit_bytes"))
            .id(128),
        Panel::graph("Errors and drops", "pps", "Packets lost on physical interfaces.")
            .line("Errors", &sum(&both_ways("errs")))
            .line("Drops", &sum(&both_ways("drop")))
            .id(129),
        Panel::graph("InfiniBand", "Bps", "Bytes on each port, RDMA included.")
            .line("{{device}}/{{port}} in", &infiniband("received"))
            .line("{{device}}/{{port}} out", &infiniband("transmitted"))
            .when_empty("No InfiniBand")
            .id(130),
    ]
    .map(Panel::third)
}

fn exporter() -> [Panel; 3] {
    [
        Panel::stat(
            "Sources",
            "bool",
            "Whether swarmscope can read each source. Its log says why not.",
            &of("swarmscope_source_up"),
            "{{source}}",
        )
        .showing_both()
        .coloured("red", &[(1.0, "green")])
        .size(8, 8)
        .id(132),
        Panel::graph("Read time", "s", "How long each source's last read took.")
            .line("{{source}}", &of("swarmscope_source_duration_seconds"))
            .third()
            .id(133),
        Panel::table(
            "Left out",
            "short",
            "Items that were unreadable or past a limit.",
            &of("swarmscope_skipped_total"),
            &["source", "reason"],
            Some("Items"),
        )
        .when_empty("Nothing")
        .third()
        .id(134),
    ]
}
