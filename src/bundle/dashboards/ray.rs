//! Ray's default dashboard without its TPU row, under Ray's own panel ids so that Ray can embed it.
//! Hardware panels read swarmscope, and so work without Ray.

use super::queries::{
    busy_cpus, by_node, cpus, disk, disk_total, disk_used, gpu, highest, line_limit, matching,
    memory_total, memory_used, network, nodes, per_node, ratio, sum,
};
use crate::bundle::grafana::{Dashboard, Panel, Variable};

const SESSION: &str = r#"SessionName=~"$SessionName""#;
const NEEDS_RAY: &str = "Needs a running Ray";
const UNFINISHED: &str = r#"State!~"FINISHED|FAILED""#;

pub fn dashboard() -> Dashboard {
    let session =
        Variable::query("SessionName", "Ray session", "label_values(ray_resources, SessionName)")
            .or_all();
    Dashboard::new("ray", "Cluster (Ray view)", [nodes(), session, line_limit()])
        .row(100, "Overview and Health", overview())
        .row(104, "Hardware Utilization by Node", hardware())
        .collapsed_row(119, "Hardware Utilization by Ray Component", components())
        .collapsed_row(124, "Ray Resources by Node", resources())
        .collapsed_row(131, "Ray Tasks, Actors and Placement Groups", work())
}

fn over(function: &str, window: &str, name: &str, matchers: &str) -> String {
    let separator = if matchers.is_empty() { "" } else { ", " };
    format!("{function}({name}{{{SESSION}{separator}{matchers}}}[{window}])")
}

/// A scrape erases Ray's gauges until Ray next reports them, which takes up to 10 s.
fn ray(name: &str, matchers: &str) -> String {
    over("last_over_time", "25s", name, matchers)
}

fn by(label: &str, query: &str) -> String {
    format!("sum by ({label}) ({query})")
}

fn ray_panel(id: u32, title: &str, unit: &str, description: &str) -> Panel {
    Panel::graph(title, unit, description).id(id).when_empty(NEEDS_RAY)
}

fn capacity(resource: &str) -> String {
    ray("ray_resources", &format!(r#"Name="{resource}""#))
}

fn overview() -> [Panel; 3] {
    let share = |part: &str, whole: &str| ratio(&sum(part), &sum(whole));
    let autoscaler = |state: &str| by("NodeType", &ray(&format!("autoscaler_{state}_nodes"), ""));
    [
        Panel::graph(
            "Node Count",
            "short",
            "Nodes with swarmscope, and what Ray's autoscaler reports if it runs.",
        )
        .id(24)
        .line("Exporters up", &sum(&matching("up", r#"job="swarmscope""#)))
        .line("Active: {{NodeType}}", &autoscaler("active"))
        .line("Pending: {{NodeType}}", &autoscaler("pending"))
        .line("Failed: {{NodeType}}", &autoscaler("recently_failed")),
        Panel::graph(
            "Cluster Utilization",
            "percentunit",
            "Share of each physical resource in use, over the chosen nodes.",
        )
        .id(41)
        .line("CPU", &share(&busy_cpus(), &cpus()))
        .line("GPU", &format!("avg({})", gpu("utilization_ratio")))
        .line("Memory", &share(&memory_used(), &memory_total()))
        .line("GPU memory", &share(&gpu("memory_used_bytes"), &gpu("memory_total_bytes")))
        .line(
            "Object store",
            &share(&ray("ray_object_store_memory", ""), &capacity("object_store_memory")),
        )
        .line("Disk", &share(&disk_used(), &disk_total())),
        ray_panel(
            44,
            "Ray OOM Kills (Tasks and Actors)",
            "short",
            "Workers that Ray killed because the node ran short of memory.",
        )
        .line("{{Name}}", &by("Name", &ray("ray_memory_manager_worker_eviction_total", "")))
        .when_empty("None"),
    ]
    .map(Panel::third)
}

fn hardware() -> Vec<Panel> {
    let gpus = format!("count by (instance) ({})", gpu("utilization_ratio"));
    let pairs = [
        (
            [2, 54],
            ["Node CPU Usage", "Node CPU Usage %"],
            "short",
            "Busy CPUs",
            busy_cpus(),
            cpus(),
        ),
        (
            [4, 48],
            [
                "Node Memory Usage (heap + object store)",
                "Node Memory Usage % (heap + object store)",
            ],
            "bytes",
            "Memory that is not available",
            memory_used(),
            memory_total(),
        ),
        (
            [6, 57],
            ["Node Disk Usage", "Node Disk Usage %"],
            "bytes",
            "Local disk space used",
            disk_used(),
            disk_total(),
        ),
        (
            [8, 55],
            ["Node GPU Usage", "Node GPU Usage %"],
            "short",
            "Busy GPUs",
            by_node(&gpu("utilization_ratio")),
            gpus,
        ),
        (
            [18, 56],
            ["Node GPU Memory Usage (GRAM)", "Node GPU Memory Usage (GRAM) %"],
            "bytes",
            "GPU memory allocated",
            by_node(&gpu("memory_used_bytes")),
            by_node(&gpu("memory_total_bytes")),
        ),
    ];
    let mut panels = Vec::new();
    for (ids, titles, unit, what, used, total) in pairs {
        panels.extend([
            per_node(
                titles[0],
                unit,
                &format!("{what} on each node, against the largest node's capacity."),
                &used,
            )
            .ceiling("Largest node", &format!("max({total})"))
            .id(ids[0]),
            per_node(
                titles[1],
                "percentunit",
                &format!("{what}, as a share of each node's own."),
                &ratio(&used, &total),
            )
            .id(ids[1]),
        ]);
    }
    let two_ways = |id, title, description, ways: [(&str, String); 2]| {
        let add = |panel: Panel, (way, query): &(&str, String)| {
            panel.line(&format!("{{{{instance}}}} {way}"), &highest(&by_node(query)))
        };
        ways.iter().fold(Panel::graph(title, "Bps", description), add).linked_to_host().id(id)
    };
    panels.extend([
        per_node(
            "Node GPU Power",
            "watt",
            "The sum over each node's GPUs.",
            &by_node(&gpu("power_watts")),
        )
        .id(62),
        per_node(
            "Node GPU Temperature",
            "celsius",
            "Each node's hottest GPU.",
            &format!("max by (instance) ({})", gpu("temperature_celsius")),
        )
        .id(63),
        two_ways(
            32,
            "Node Disk IO Speed",
            "Bytes on each node's disks.",
            [("read", disk("read_bytes")), ("write", disk("written_bytes"))],
        ),
        two_ways(
            20,
            "Node Network",
            "Bytes on each node's physical interfaces.",
            [("in", network("receive_bytes")), ("out", network("transmit_bytes"))],
        ),
    ]);
    panels
}

fn components() -> [Panel; 4] {
    let component = |name: &str| by("Component", &ray(&format!("ray_component_{name}"), ""));
    let [resident, shared] = ["rss_mb", "mem_shared_bytes"].map(component);
    [
        ray_panel(
            37,
            "Node CPU Usage by Component",
            "short",
            "Busy CPUs, by Ray's own processes and by task or actor.",
        )
        .line("{{Component}}", &format!("{} / 100", component("cpu_percentage"))),
        ray_panel(
            34,
            "Node Memory Usage by Component",
            "bytes",
            "Resident memory less shared memory, which is mostly the object store.",
        )
        .line("{{Component}}", &format!("{resident} * 1e6 - {shared} or {resident} * 1e6")),
        ray_panel(45, "Node GPU Usage by Component", "short", "Busy GPUs, by task or actor.")
            .line("{{Component}}", &format!("{} / 100", component("gpu_percentage")))
            .when_empty("Needs Ray tasks on GPUs"),
        ray_panel(
            46,
            "Node GPU Memory Usage by Component",
            "mbytes",
            "GPU memory, by task or actor.",
        )
        .line("{{Component}}", &component("gpu_memory_mb"))
        .when_empty("Needs Ray tasks on GPUs"),
    ]
    .map(Panel::stacked)
}

fn resources() -> [Panel; 6] {
    let logical = |id, title, unit, resource: &str| {
        let used = ray("ray_resources", &format!(r#"Name="{resource}", State="USED""#));
        let pending = ray("autoscaler_pending_resources", &format!(r#"resource="{resource}""#));
        let description = "What tasks and actors have reserved, not what they use. At the capacity line, further ones wait.";
        ray_panel(id, title, unit, description)
            .line("{{NodeAddress}}", &by("NodeAddress", &used))
            .ceiling("Capacity", &sum(&capacity(resource)))
            .ceiling(
                "With pending nodes",
                &format!("{} + ({} > 0)", sum(&capacity(resource)), sum(&pending)),
            )
            .stacked()
    };
    let stored = |matchers| by("NodeAddress", &ray("ray_object_store_memory", matchers));
    let store = capacity("object_store_memory");
    [
        logical(27, "Logical CPUs Usage", "short", "CPU"),
        logical(28, "Logical GPUs Usage", "short", "GPU").when_empty("Needs Ray with GPUs"),
        logical(61, "Logical Memory Usage", "bytes", "memory"),
        ray_panel(
            58,
            "Object Store Memory Usage",
            "bytes",
            "Objects held for each node. Past the capacity, they spill to disk.",
        )
        .line("{{NodeAddress}}", &stored(""))
        .ceiling("Capacity", &sum(&store))
        .stacked(),
        ray_panel(
            59,
            "Object Store Memory Usage %",
            "percentunit",
            "Objects held, as a share of each node's store.",
        )
        .line("{{NodeAddress}}", &highest(&ratio(&stored(""), &by("NodeAddress", &store)))),
        ray_panel(
            60,
            "Object Store Memory Spilled to Disk",
            "bytes",
            "Objects that did not fit in the store.",
        )
        .line("{{NodeAddress}}", &highest(&stored(r#"Location="SPILLED""#))),
    ]
    .map(Panel::third)
}

fn work() -> [Panel; 9] {
    // Submitters and executors report opposite changes, so only a sum means anything.
    let tasks =
        |label, matchers: &str| format!("clamp_min({}, 0)", by(label, &ray("ray_tasks", matchers)));
    // A worker that has exited no longer reports the tasks that it finished.
    let finished =
        by("State", &over("max_over_time", "1d", "ray_tasks", r#"State=~"FINISHED|FAILED""#));
    let actors = |label, matchers| by(label, &ray("ray_actors", matchers));
    let running = r#"State=~"RUNNING.*""#;
    [
        ray_panel(
            26,
            "All Tasks by State",
            "short",
            "Retries included. Many in PENDING_NODE_ASSIGNMENT are waiting for logical resources.",
        )
        .line("{{State}}", &format!("{finished} or {}", tasks("State", UNFINISHED))),
        ray_panel(35, "Active Tasks by Name", "short", "Tasks that are waiting or running.")
            .line("{{Name}}", &tasks("Name", UNFINISHED)),
        ray_panel(38, "Running Tasks by Name", "short", "Tasks on a worker now.")
            .line("{{Name}}", &tasks("Name", running)),
        ray_panel(64, "Running Tasks by Node", "short", "Tasks on each node's workers.").line(
            "{{NodeAddress}}",
            &tasks("NodeAddress", &format!(r#"{running}, Source="executor""#)),
        ),
        ray_panel(
            33,
            "All Actors by State",
            "short",
            "Actors that stay in PENDING_CREATION are waiting for logical resources.",
        )
        .line("{{State}}", &actors("State", r#"Source="gcs""#)),
        ray_panel(
            42,
            "Alive Actors by State",
            "short",
            "Whether live actors are idle or on a task.",
        )
        .line("{{State}}", &actors("State", r#"Source="executor""#)),
        ray_panel(36, "Alive Actors by Name", "short", "Live actors by class.")
            .line("{{Name}}", &actors("Name", r#"Source="executor", State!="DEAD""#)),
        ray_panel(
            40,
            "All Placement Groups by State",
            "short",
            "Groups of resources reserved together.",
        )
        .line("{{State}}", &by("State", &ray("ray_placement_groups", "")))
        .when_empty("None"),
        ray_panel(
            29,
            "Object Store Memory by Location",
            "bytes",
            "Where objects are: shared memory, disk, spilled or in a worker's heap.",
        )
        .line("{{Location}}", &by("Location", &ray("ray_object_store_memory", "")))
        .ceiling("Capacity", &sum(&capacity("object_store_memory"))),
    ]
    .map(|panel| panel.stacked().third())
}
