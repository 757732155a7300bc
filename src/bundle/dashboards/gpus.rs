//! Everything in Ganglia's NVIDIA module, then health, throttling and processes.

use super::queries::{gpu, highest, labelled, line_limit, matching, nodes, of, rate, ratio, sum};
use crate::bundle::grafana::{Dashboard, Panel};

const GPU: &str = "{{instance}} GPU {{gpu}}";

pub fn dashboard() -> Dashboard {
    Dashboard::new("gpus", "GPUs", [nodes(), line_limit()])
        .row(100, "Summary", summary())
        .row(108, "Load and memory", load())
        .row(118, "Heat, power and clocks", heat())
        .row(128, "Health", health())
        .row(133, "Links", links())
        .row(137, "Processes and inventory", inventory())
}

/// `detail` continues each line's legend.
fn graph(title: &str, unit: &str, description: &str, detail: &str, query: &str) -> Panel {
    Panel::graph(title, unit, description)
        .line(&format!("{GPU}{detail}"), &highest(query))
        .linked_to_host()
        .third()
}

fn reading(title: &str, unit: &str, description: &str, name: &str) -> Panel {
    graph(title, unit, description, "", &gpu(name))
}

fn summary() -> [Panel; 7] {
    let busy = gpu("utilization_ratio");
    [
        Panel::stat("GPUs", "short", "GPUs that answer.", &sum(&of("swarmscope_gpus_working")), "")
            .when_empty("None")
            .id(101),
        Panel::stat(
            "Down",
            "short",
            "GPUs that are lost or hung.",
            &sum(&format!("1 - {}", gpu("up"))),
            "",
        )
        .coloured("green", &[(1.0, "red")])
        .id(102),
        Panel::stat(
            "In use",
            "short",
            "GPUs with at least one process.",
            &sum(&format!("{} > bool 0", gpu("processes"))),
            "",
        )
        .id(103),
        Panel::stat(
            "Utilisation",
            "percentunit",
            "The mean over GPUs.",
            &format!("avg({busy})"),
            "",
        )
        .id(104),
        Panel::stat(
            "Memory in use",
            "bytes",
            "The sum over GPUs.",
            &sum(&gpu("memory_used_bytes")),
            "",
        )
        .id(105),
        Panel::stat("Power", "watt", "The sum over GPUs.", &sum(&gpu("power_watts")), "").id(106),
        Panel::stat(
            "Utilisation by node",
            "percentunit",
            "Each node's mean. In a busy cluster, look for the pale tile.",
            &format!("avg by (instance) ({busy})"),
            "{{instance}}",
        )
        .showing_both()
        .coloured("super-light-blue", &[(0.25, "light-blue"), (0.5, "blue"), (0.75, "dark-blue")])
        .linked_to_host()
        .size(24, 8)
        .id(107),
    ]
}

fn load() -> [Panel; 9] {
    let needs_hopper = "Needs Hopper or later";
    [
        reading(
            "Utilisation",
            "percentunit",
            "Share of time with a kernel running. MIG has none.",
            "utilization_ratio",
        )
        .id(109),
        reading("Memory in use", "bytes", "Memory allocated.", "memory_used_bytes").id(110),
        graph(
            "Memory full",
            "percentunit",
            "Memory allocated over memory installed.",
            "",
            &ratio(&gpu("memory_used_bytes"), &gpu("memory_total_bytes")),
        )
        .id(111),
        reading(
            "Memory interface busy",
            "percentunit",
            "Share of time with memory being read or written.",
            "memory_utilization_ratio",
        )
        .id(112),
        reading(
            "SM activity",
            "percentunit",
            "Share of SMs busy. Far below utilisation, the kernels are too small.",
            "sm_activity_ratio",
        )
        .when_empty(needs_hopper)
        .id(113),
        reading(
            "Tensor activity",
            "percentunit",
            "Share of time with tensor cores busy.",
            "tensor_activity_ratio",
        )
        .when_empty(needs_hopper)
        .id(114),
        graph(
            "Encoder and decoder",
            "percentunit",
            "Load of the video engines.",
            " encoder",
            &gpu("encoder_utilization_ratio"),
        )
        .line(&format!("{GPU} decoder"), &highest(&gpu("decoder_utilization_ratio")))
        .id(115),
        reading(
            "BAR1 in use",
            "bytes",
            "Memory mapped for the CPU and other devices.",
            "bar1_used_bytes",
        )
        .id(116),
        graph(
            "MIG memory in use",
            "bytes",
            "Memory allocated in each GPU instance.",
            "/{{gpu_instance}}",
            &gpu("mig_memory_used_bytes"),
        )
        .when_empty("No MIG instances")
        .id(117),
    ]
}

fn heat() -> [Panel; 10] {
    let clock = |title, name: &str| {
        let own = |family: &str| {
            matching(&format!("swarmscope_gpu_{family}_hertz"), &format!(r#"clock="{name}""#))
        };
        graph(
            title,
            "hertz",
            "Well below the maximum under load, the GPU is throttled.",
            "",
            &own("clock"),
        )
        .ceiling("Maximum", &format!("max({})", own("clock_max")))
    };
    let limit = |name: &str| {
        format!(
            "min({})",
            matching("swarmscope_gpu_temperature_limit_celsius", &format!(r#"limit="{name}""#))
        )
    };
    [
        reading(
            "Temperature",
            "celsius",
            "The chip, against the lowest limits among these GPUs.",
            "temperature_celsius",
        )
        .ceiling("Slowdown", &limit("slowdown"))
        .ceiling("Shutdown", &limit("shutdown"))
        .id(119),
        reading(
            "Memory temperature",
            "celsius",
            "The memory stacks.",
            "memory_temperature_celsius",
        )
        .when_empty("Not reported")
        .id(120),
        graph(
            "Fan speed",
            "percentunit",
            "The speed asked of each fan.",
            " fan {{fan}}",
            &gpu("fan_speed_ratio"),
        )
        .when_empty("No fans on these GPUs")
        .id(121),
        reading("Power", "watt", "Board power, against the highest limit.", "power_watts")
            .ceiling("Limit", &format!("max({})", gpu("power_limit_watts")))
            .id(122),
        graph(
            "Time throttled",
            "percentunit",
            "Share of time that power, heat or a board limit held the clocks down.",
            " {{reason}}",
            &format!("{} > 0", rate(&gpu("throttled_seconds_total"))),
        )
        .when_empty("Not throttled")
        .id(123),
        Panel::graph("GPUs throttled", "short", "How many GPUs each reason is holding back.")
            .line("{{reason}}", &format!("sum by (reason) ({})", gpu("throttled")))
            .third()
            .id(124),
        clock("Graphics clock", "graphics").id(125),
        clock("SM clock", "sm").id(126),
        clock("Memory clock", "memory").id(127),
        graph(
            "Power rails",
            "watt",
            "Supplies that can feed more than the GPU. They overlap, so do not add them up.",
            " {{rail}}",
            &gpu("rail_power_watts"),
        )
        .when_empty("Only on Jetsons and AMD APUs")
        .id(141),
    ]
}

fn health() -> [Panel; 5] {
    let table = |title, description, query: &str, detail: &[&str], heading| {
        let labels = [&["instance", "gpu"], detail].concat();
        Panel::table(title, "short", description, query, &labels, heading).when_empty("None")
    };
    let any_of = |counters: &[(&str, &str)]| {
        let nonzero = counters
            .iter()
            .map(|(what, name)| labelled(&format!("{} > 0", gpu(name)), "what", what));
        nonzero.collect::<Vec<_>>().join(" or ")
    };
    let memory_errors = any_of(&[
        ("ECC errors since driver load", "ecc_errors_total"),
        ("ECC errors in lifetime", "ecc_lifetime_errors_total"),
        ("Remapped rows", "remapped_rows"),
        ("Retired pages", "retired_pages"),
        ("Remapping waits for a reset", "row_remap_pending"),
        ("Remapping failed", "row_remap_failed"),
        ("Driver asks for recovery", "recovery_action"),
    ]);
    let link_errors =
        any_of(&[("PCIe replays", "pcie_replays_total"), ("NVLink errors", "nvlink_errors_total")]);
    [
        table(
            "Hardware faults",
            "What `swarmscope check` reports on each node. It and the node's page give the remedy.",
            &of("swarmscope_hardware_fault"),
            &["fault", "part"],
            None,
        )
        .size(24, 6)
        .id(142),
        table(
            "GPUs down",
            "Lost or hung GPUs, under their remembered identity.",
            &gpu("fault"),
            &["uuid", "reason"],
            None,
        )
        .id(129),
        table(
            "Xid errors",
            "Counts since swarmscope started.",
            &gpu("xid_errors_total"),
            &["xid"],
            Some("Count"),
        )
        .id(130),
        table(
            "Memory errors",
            "Corrected errors are harmless unless they keep rising.",
            &memory_errors,
            &["what", "kind"],
            Some("Count"),
        )
        .id(131),
        table(
            "Link errors",
            "A rising count points to a bad cable, riser or slot.",
            &link_errors,
            &["what", "kind"],
            Some("Count"),
        )
        .id(132),
    ]
}

fn links() -> [Panel; 3] {
    let pcie = format!(
        "{} or avg_over_time({}[$__rate_interval])",
        rate(&gpu("pcie_bytes_total")),
        gpu("pcie_bytes_per_second")
    );
    [
        graph(
            "PCIe traffic",
            "Bps",
            "Between host and GPU. On most drivers this is a mean of short samples.",
            " {{direction}}",
            &pcie,
        )
        .id(134),
        graph(
            "NVLink traffic",
            "Bps",
            "Between GPUs, over all links.",
            " {{direction}}",
            &rate(&gpu("nvlink_bytes_total")),
        )
        .when_empty("No NVLink")
        .id(135),
        Panel::graph(
            "PCIe lanes",
            "short",
            "The narrowest link on these nodes. Under load, it should not fall.",
        )
        .line("Narrowest", &format!("min({})", gpu("pcie_link_width")))
        .third()
        .id(136),
    ]
}

fn inventory() -> [Panel; 3] {
    let identity = ["instance", "gpu", "name", "driver", "uuid", "pci_bus_id", "serial"];
    let info = gpu("info");
    let with_memory = format!(
        "{info} * on (instance, gpu, uuid) group_left () {} or on (instance, gpu, uuid) {info} * NaN",
        gpu("memory_total_bytes")
    );
    let columns = [
        ("ECC on", "ecc_enabled"),
        ("MIG on", "mig_enabled"),
        ("BAR1 size", "bar1_total_bytes"),
        ("Power limit (W)", "power_limit_watts"),
        ("PCIe generation", "pcie_link_generation"),
    ];
    let columns =
        columns.map(|(heading, name)| labelled(&gpu(name), "setting", heading)).join(" or ");
    let settings = format!(r#"label_join({columns}, "device", " GPU ", "instance", "gpu")"#);
    [
        Panel::table(
            "Processes",
            "bytes",
            "Who holds GPU memory. One on an idle GPU may be a leftover.",
            &gpu("process_memory_bytes"),
            &["instance", "gpu", "pid", "name"],
            Some("Memory"),
        )
        .when_empty("None")
        .id(138),
        Panel::cross_table(
            "Settings",
            "short",
            "How each GPU is set up.",
            &settings,
            "device",
            "setting",
        )
        .id(139),
        Panel::table(
            "Inventory",
            "bytes",
            "Each GPU's identity and memory.",
            &with_memory,
            &identity,
            Some("Memory"),
        )
        .size(24, 8)
        .id(140),
    ]
}
