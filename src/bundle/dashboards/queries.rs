//! PromQL and variables that several dashboards share.

pub use crate::bundle::grafana::labelled;
use crate::bundle::grafana::{Panel, Variable};

const NODES: &str = r#"__name__=~"node_uname_info|swarmscope_build_info""#;
const CHOSEN: &str = r#"instance=~"$instance""#;
/// Interfaces whose traffic never leaves the machine, or is counted again on a real interface.
const REAL_INTERFACES: &str =
    r#"device!~"lo[0-9]*|veth.*|docker.*|br-.*|virbr.*|cali.*|cni.*|flannel.*|bond.*|.+[.][0-9]+""#;
/// Devices whose traffic is counted again on the disks beneath them.
const REAL_DISKS: &str = r#"device!~"dm-.*|md[0-9]+|zram.*""#;
/// A tmpfs is not a disk, and a network share would be counted on every node.
const LOCAL_FILESYSTEMS: &str =
    r#"fstype!~"tmpfs|ramfs|nfs.*|cifs|smb.*|lustre|gpfs|beegfs|ceph|fuse[.].*|9p|virtiofs""#;

/// Every dashboard has this variable, so that links keep the choice.
pub fn nodes() -> Variable {
    Variable::query("instance", "Nodes", &format!("label_values({{{NODES}}}, instance)")).or_all()
}

/// One of the chosen nodes. It has a name of its own, since links may bring several nodes, or All.
pub fn one_node() -> Variable {
    Variable::query("host", "Host", &format!("label_values({{{NODES}, {CHOSEN}}}, instance)"))
}

/// Narrows panels to [`one_node`]. Grafana does not escape a single choice for use in a pattern.
pub fn on_one_node(panels: impl IntoIterator<Item = Panel>) -> impl Iterator<Item = Panel> {
    panels.into_iter().map(|panel| panel.rewriting(CHOSEN, r#"instance="$host""#))
}

pub fn line_limit() -> Variable {
    Variable::choice(
        "top",
        "Lines per graph",
        &[("10", "10"), ("25", "25"), ("100", "100"), ("All", "100000")],
    )
}

/// A series on the chosen nodes.
pub fn of(name: &str) -> String {
    format!("{name}{{{CHOSEN}}}")
}

pub fn matching(name: &str, matchers: &str) -> String {
    format!("{name}{{{CHOSEN}, {matchers}}}")
}

pub fn rate(selector: &str) -> String {
    format!("rate({selector}[$__rate_interval])")
}

pub fn sum(query: &str) -> String {
    format!("sum({query})")
}

pub fn by_node(query: &str) -> String {
    format!("sum by (instance) ({query})")
}

pub fn ratio(part: &str, whole: &str) -> String {
    format!("({part}) / ({whole})")
}

/// The series with the highest mean over the shown range, so that 200 nodes stay readable and the
/// same ones are drawn all along the graph.
pub fn highest(query: &str) -> String {
    format!("({query}) and topk($top, avg_over_time(({query})[$__range:$__interval] @ end()))")
}

/// A line for each of the highest nodes, and a click leads to the node.
pub fn per_node(title: &str, unit: &str, description: &str, query: &str) -> Panel {
    Panel::graph(title, unit, description).line("{{instance}}", &highest(query)).linked_to_host()
}

pub fn cpus() -> String {
    format!("count by (instance) ({})", matching("node_cpu_seconds_total", r#"mode="idle""#))
}

pub fn busy_cpus() -> String {
    by_node(&rate(&matching("node_cpu_seconds_total", r#"mode!~"idle|iowait""#)))
}

pub fn load_per_cpu() -> String {
    ratio(&by_node(&of("node_load1")), &cpus())
}

pub fn memory(key: &str) -> String {
    of(&format!("node_memory_{key}_bytes"))
}

pub fn memory_total() -> String {
    by_node(&memory("MemTotal"))
}

pub fn memory_used() -> String {
    by_node(&format!("{} - {}", memory("MemTotal"), memory("MemAvailable")))
}

/// `what` is the rest of the name, such as `receive_bytes`.
pub fn network(what: &str) -> String {
    rate(&matching(&format!("node_network_{what}_total"), REAL_INTERFACES))
}

pub fn disk(what: &str) -> String {
    rate(&matching(&format!("node_disk_{what}_total"), REAL_DISKS))
}

/// Each device counts once, however often it is mounted.
fn space(what: &str) -> String {
    let mounts = matching(&format!("node_filesystem_{what}_bytes"), LOCAL_FILESYSTEMS);
    by_node(&format!("max by (instance, device) ({mounts})"))
}

pub fn disk_total() -> String {
    space("size")
}

pub fn disk_used() -> String {
    format!("{} - {}", space("size"), space("avail"))
}

pub fn gpu(what: &str) -> String {
    of(&format!("swarmscope_gpu_{what}"))
}
