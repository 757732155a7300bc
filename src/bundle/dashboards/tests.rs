use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::bundle::grafana::Dashboard;
use crate::bundle::shipped;
use crate::gather::catalog::all_families;
use crate::testing::assert_generated;

/// Series of other programs, as they expose them.
const FOREIGN: [&str; 3] = [
    shipped!("tests/fixtures/dask/own.prom"),
    shipped!("tests/fixtures/ray/recorded.prom"),
    shipped!("tests/fixtures/ray/unrecorded.prom"),
];

/// The promtool cases show which of these each recorded series has.
const RECORDED_LABELS: [&str; 31] = [
    "boot",
    "call",
    "cause",
    "device",
    "domain",
    "fault",
    "gpu",
    "group",
    "host",
    "hostname",
    "how",
    "instance",
    "job",
    "kind",
    "line",
    "machine",
    "mountpoint",
    "name",
    "namespace",
    "nodename",
    "of",
    "part",
    "participant",
    "phase",
    "rank",
    "run",
    "signal",
    "source",
    "state",
    "uuid",
    "verdict",
];

fn rules() -> Vec<Value> {
    let files = [
        shipped!("prometheus/rules/alerts.yml"),
        shipped!("prometheus/rules/hardware.yml"),
        shipped!("prometheus/rules/ranks.yml"),
        shipped!("prometheus/rules/why.yml"),
    ];
    let list = |value: &Value, key| value[key].as_array().unwrap().clone();
    let groups =
        files.into_iter().flat_map(|file| list(&serde_yaml::from_str(file).unwrap(), "groups"));
    groups.flat_map(|group| list(&group, "rules")).collect()
}

fn rows_and_panels(dashboard: &Dashboard) -> Vec<Value> {
    let json: Value = serde_json::from_str(&dashboard.to_json()).unwrap();
    let outer = json["panels"].as_array().unwrap();
    let collapsed = outer.iter().filter_map(|row| row["panels"].as_array()).flatten();
    outer.iter().chain(collapsed).cloned().collect()
}

fn panels() -> Vec<Value> {
    super::all().iter().flat_map(rows_and_panels).filter(|panel| panel["type"] != "row").collect()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// `None` if there is no such series.
fn labels_of(name: &str) -> Option<BTreeSet<String>> {
    let fits = |declared: &str| match declared.split_once('*') {
        Some((before, after)) => name.starts_with(before) && name.ends_with(after),
        None => declared == name,
    };
    let mut labels = BTreeSet::from(["instance", "job", "via"].map(str::to_owned));
    if let Some(family) = all_families().into_iter().find(|family| fits(family.name)) {
        labels.extend(family.labels.iter().map(|&label| label.to_owned()));
    } else if name.contains(':') {
        static RULES: LazyLock<Vec<Value>> = LazyLock::new(rules);
        let recorded = RULES.iter().any(|rule| rule["record"] == name);
        labels = recorded.then(|| RECORDED_LABELS.map(str::to_owned).into())?;
    } else if name != "up" {
        let line = FOREIGN
            .iter()
            .flat_map(|text| text.lines())
            .find(|line| line.split(['{', ' ']).next() == Some(name))?;
        labels.extend(captures(r#"(\w+)=""#, line));
    }
    Some(labels)
}

/// The invalid names in a query, and in text that refers to its labels.
fn problems(query: &str, label_users: &[String]) -> Vec<String> {
    let (mut problems, mut known) = (Vec::new(), BTreeSet::new());
    let selector =
        Regex::new(r#"\b((?:swarmscope|node|ray|autoscaler|dask)[_:][\w:]+|up\b)(\{[^}]*\})?"#)
            .unwrap();
    for found in selector.captures_iter(query) {
        let Some(labels) = labels_of(&found[1]) else {
            problems.push(format!("no series {}", &found[1]));
            continue;
        };
        let matchers =
            captures(r#"(\w+)(?:=|=~|!=|!~)""#, found.get(2).map_or("", |braces| braces.as_str()));
        problems.extend(
            matchers
                .iter()
                .filter(|&label| !labels.contains(label))
                .map(|label| format!("no {label} on {}", &found[1])),
        );
        known.extend(labels);
    }
    // The labels that label_replace, label_join and count_values create.
    known.extend(captures(r#"[^",], "(\w+)", ""#, query));
    known.extend(captures(r#"count_values[^"]*"(\w+)""#, query));
    let grouped = captures(r"(?:by|on|ignoring|without|group_left) \(([^)]*)\)", query);
    let used = grouped
        .iter()
        .flat_map(|list| list.split(", "))
        .chain(label_users.iter().map(String::as_str));
    problems.extend(
        used.filter(|label| !label.is_empty() && !known.contains(*label))
            .map(|label| format!("no label {label}")),
    );
    problems
}

#[test]
fn the_committed_dashboards_are_current() {
    super::all()
        .iter()
        .for_each(|dashboard| assert_generated(&dashboard.path(), &dashboard.to_json()));
}

#[test]
fn every_row_and_panel_states_an_id_of_its_own() {
    for dashboard in super::all() {
        let mut taken = BTreeSet::new();
        for panel in rows_and_panels(&dashboard) {
            let is_own = panel["id"].as_u64().is_some_and(|id| taken.insert(id));
            assert!(is_own, "{} in {} needs an unused id", panel["title"], dashboard.path());
        }
    }
}

#[test]
fn a_wrong_series_or_label_is_caught() {
    let query = r#"sum by (nod) (swarmscope_gpu_up{gpus="0"} * swarmscope_nope)"#;
    let expected = [
        "no gpus on swarmscope_gpu_up",
        "no series swarmscope_nope",
        "no label nod",
        "no label fan",
    ];
    assert_eq!(problems(query, &["fan".into()]), expected);
}

#[test]
fn panels_name_only_series_and_labels_that_exist() {
    for panel in panels() {
        for target in panel["targets"].as_array().unwrap() {
            let legend = captures(r"\{\{(\w+)\}\}", target["legendFormat"].as_str().unwrap_or(""));
            assert_eq!(
                problems(target["expr"].as_str().unwrap(), &legend),
                [""; 0],
                "{}",
                panel["title"]
            );
        }
    }
}

#[test]
fn rules_name_only_series_and_labels_that_exist_and_each_alert_has_a_test() {
    let cases = [
        shipped!("prometheus/tests/alerts.yml"),
        shipped!("prometheus/tests/jobs.yml"),
        shipped!("prometheus/tests/ranks.yml"),
        shipped!("prometheus/tests/why.yml"),
    ]
    .concat();
    for rule in rules() {
        let labels = captures(r"\$labels\.(\w+)", &rule["annotations"].to_string());
        assert_eq!(problems(rule["expr"].as_str().unwrap(), &labels), [""; 0], "{rule}");
        if let Some(name) = rule["alert"].as_str() {
            assert!(matches!(rule["labels"]["audience"].as_str(), Some("operator" | "user")));
            // The faults' cases are made from their table, in tests/interop/test_fault_alerts.py.
            let is_fault = rule["labels"]["fault"].is_string();
            assert!(is_fault || cases.contains(&format!("alertname: {name}\n")), "{name}");
        }
    }
}

#[test]
fn the_ray_view_has_each_of_rays_panel_ids_once() {
    let mut ids: Vec<_> =
        panels().iter().filter_map(|panel| panel["id"].as_u64()).filter(|&id| id < 100).collect();
    ids.sort_unstable();
    let rays = [
        2, 4, 6, 8, 18, 20, 24, 26, 27, 28, 29, 32, 33, 34, 35, 36, 37, 38, 40, 41, 42, 44, 45, 46,
        48, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64,
    ];
    assert_eq!(ids, rays);
}

#[test]
fn the_data_source_allows_for_every_shipped_scrape_interval() {
    let seconds = |key: &str, text: &str| -> u32 {
        captures(&format!(r"{key}: (\d+)s"), text).iter().flat_map(|n| n.parse()).max().unwrap()
    };
    let configs = [
        shipped!("prometheus/prometheus.yml"),
        shipped!("prometheus/scale/agent.yml"),
        shipped!("prometheus/scale/shard.yml"),
    ];
    let source = shipped!("grafana/provisioning/datasources/swarmscope.yml");
    for config in configs {
        assert!(seconds("scrape_interval", config) <= seconds("timeInterval", source));
    }
}

/// Grafana escapes only a multiple choice for patterns, and links pass choices on by their name.
#[test]
fn a_variable_is_matched_as_it_is_escaped_and_is_the_same_on_every_dashboard() {
    let mut seen = BTreeMap::new();
    for dashboard in super::all() {
        let text = dashboard.to_json();
        let json: Value = serde_json::from_str(&text).unwrap();
        for variable in json["templating"]["list"].as_array().unwrap() {
            let name = variable["name"].as_str().unwrap();
            let expected = if variable["multi"] == true { "=~" } else { "=" };
            let operators = captures(&format!(r#"(=~?)\\"\${name}\b"#), &text);
            assert!(operators.iter().all(|operator| operator == expected), "{name}");
            let kind = ["query", "multi", "includeAll"].map(|key| variable[key].clone());
            assert_eq!(seen.entry(name.to_owned()).or_insert(kind.clone()), &kind, "{name}");
        }
    }
}
