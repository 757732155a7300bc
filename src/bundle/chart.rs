//! The Helm chart's rules and dashboards. They are the bundle's, with advice that fits Kubernetes.
//! `UPDATE=1 cargo test --lib` writes them.

use super::{alerts, dashboards, rules, shipped};
use crate::testing::assert_generated;

const FOLDER: &str = "charts/swarmscope/files";

/// A passage of the bundle's rules, and the chart's in its place.
const ON_KUBERNETES: [(&str, &str); 10] = [
    (
        "Check that the machine is up, then `systemctl status swarmscope` on it.",
        "Check the node with `kubectl describe node {{ $labels.instance }}`, then swarmscope's pod on it.",
    ),
    (
        "The exporter's log and `swarmscope check` give",
        "In swarmscope's pod there, `kubectl logs` and `kubectl exec POD -- swarmscope check` give",
    ),
    (
        "Move work off the GPU. Send swarmscope `SIGUSR1`, reset the GPU and send `SIGUSR2`, or reboot.",
        "Drain the node with `kubectl drain`, and reboot it.",
    ),
    ("Move work off the node", "Drain the node with `kubectl drain`"),
    (
        "Take the GPU out of service, and have it",
        "Cordon the node with `kubectl cordon`, and have the GPU",
    ),
    (
        "Start the node's `nvidia-fabricmanager`, and read its log.",
        "Read the log of `nvidia-fabricmanager`, which the GPU Operator runs in the driver's pod.",
    ),
    (
        "Let its user, service or container open the GPU's device file.",
        "Set the chart's `gpu.runtimeClassName`, and delete swarmscope's pod on that node.",
    ),
    (
        "restart it under `swarmscope exec --why`, which",
        "restart it with swarmscope's probe in its pods, which",
    ),
    (
        "End the job if it has hung or is done. If it needs fewer GPUs, ask for fewer;",
        "Delete the pod's job if it has hung or is done. If it needs fewer GPUs, lower its `nvidia.com/gpu`;",
    ),
    // The template fills this in.
    (
        "labels: {severity: info, audience: user}\n        annotations: *idle_job",
        "labels: {severity: IDLE_POD_SEVERITY, audience: user}\n        annotations: *idle_job",
    ),
];

#[test]
fn the_charts_rules_are_current() {
    let mut files = [
        ("alerts", shipped!("prometheus/rules/alerts.yml").replace("\r\n", "\n")),
        ("hardware", alerts::hardware()),
        ("ranks", shipped!("prometheus/rules/ranks.yml").replace("\r\n", "\n")),
        ("why", rules::why()),
    ];
    for (passage, replacement) in ON_KUBERNETES {
        assert!(files.iter().any(|(_, text)| text.contains(passage)), "no rule says: {passage}");
        files.iter_mut().for_each(|(_, text)| *text = text.replace(passage, replacement));
    }
    for (name, text) in files {
        let text = format!("# Generated from prometheus/rules/{name}.yml.\n{text}");
        assert_generated(&format!("{FOLDER}/rules/{name}.yml"), &text);
    }
}

#[test]
fn the_charts_dashboards_are_current() {
    for dashboard in dashboards::all() {
        // A node_exporter that stays on has other names for the same nodes, which would count twice.
        let json = dashboard
            .to_json()
            .replace("node_uname_info|swarmscope_build_info", "swarmscope_build_info");
        // Without indentation, since Helm stores a release in a Secret of at most 1 MiB.
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        assert_generated(&dashboard.path().replace("grafana", FOLDER), &format!("{json}\n"));
    }
}

#[test]
fn the_chart_has_the_programs_version() {
    let chart: serde_json::Value =
        serde_yaml::from_str(shipped!("charts/swarmscope/Chart.yaml")).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}
