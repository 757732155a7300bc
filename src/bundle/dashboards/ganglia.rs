//! Ganglia's cluster view.

use super::queries::{
    busy_cpus, by_node, cpus, disk_total, disk_used, gpu, load_per_cpu, matching, memory_total,
    memory_used, nodes, of, ratio, sum,
};
use super::reports::reports;
use crate::bundle::grafana::{Dashboard, Panel, Variable};

/// Ganglia's steps, after the one that marks a host that is down.
const HEAT: [(f64, &str); 5] =
    [(0.0, "blue"), (0.25, "green"), (0.5, "yellow"), (0.75, "orange"), (1.0, "red")];
const DOWN_GREY: &str = "#444444";

pub fn dashboard() -> Dashboard {
    let up = matching("up", r#"job="swarmscope""#);
    let load = |minutes: u8| sum(&of(&format!("node_load{minutes}")));
    let load_share = |title, minutes| {
        Panel::stat(
            title,
            "percentunit",
            "Load over CPUs, as Ganglia's utilisation. It can pass 100%.",
            &ratio(&load(minutes), &sum(&cpus())),
            "",
        )
        .size(3, 4)
    };
    let choices = [
        ("Load per CPU", "0", load_per_cpu()),
        ("CPU busy", "1", ratio(&busy_cpus(), &cpus())),
        ("Memory used", "2", ratio(&memory_used(), &memory_total())),
        ("Disk used", "3", ratio(&disk_used(), &disk_total())),
        ("GPU busy", "4", format!("avg by (instance) ({})", gpu("utilization_ratio"))),
    ];
    let chosen = choices
        .each_ref()
        .map(|(_, number, query)| format!("({query} and on () vector($show) == {number})"));
    let show = Variable::choice(
        "show",
        "Graph per host",
        &choices.each_ref().map(|&(text, number, _)| (text, number)),
    );

    Dashboard::new("ganglia", "Cluster (Ganglia view)", [nodes(), show])
        .row(
            100,
            "Summary",
            [
                Panel::stat(
                    "Hosts up",
                    "short",
                    "Exporters that answered their last scrape.",
                    &sum(&up),
                    "",
                )
                .size(3, 4)
                .id(101),
                Panel::stat(
                    "Hosts down",
                    "short",
                    "Exporters that did not.",
                    &sum(&format!("1 - {up}")),
                    "",
                )
                .coloured("green", &[(1.0, "red")])
                .size(3, 4)
                .id(102),
                Panel::stat(
                    "CPUs",
                    "short",
                    "Logical CPUs on the hosts that are up.",
                    &sum(&cpus()),
                    "",
                )
                .size(3, 4)
                .id(103),
                Panel::stat("Memory", "bytes", "RAM in those hosts.", &sum(&memory_total()), "")
                    .size(3, 4)
                    .id(104),
                Panel::stat(
                    "Disk",
                    "bytes",
                    "Local disk space in those hosts.",
                    &sum(&disk_total()),
                    "",
                )
                .size(3, 4)
                .id(105),
                load_share("Load, 1 min", 1).id(106),
                load_share("Load, 5 min", 5).id(107),
                load_share("Load, 15 min", 15).id(108),
                Panel::stat(
                    "Load per CPU",
                    "percentunit",
                    "A tile for each host; grey is down. Click one to open the host.",
                    &format!("{} or {} - 1", load_per_cpu(), by_node(&format!("{up} == 0"))),
                    "{{instance}}",
                )
                .showing_both()
                .coloured(DOWN_GREY, &HEAT)
                .naming(-1, "down")
                .linked_to_host()
                .size(24, 12)
                .id(109),
            ],
        )
        .row(110, "Reports", reports([111, 112, 113, 114, 115]))
        .row(
            116,
            "Hosts",
            [Panel::graph(
                "$instance",
                "percentunit",
                "The quantity chosen under Graph per host. Click the line to open the host.",
            )
            .line("{{instance}}", &chosen.join(" or "))
            .linked_to_host()
            .repeated("instance")
            .id(117)],
        )
}
