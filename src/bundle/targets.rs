//! Prometheus's own list of nodes, which outlives an outage of the hub. Users add to it by hand.

use std::collections::HashSet;

use serde::Deserialize;

use super::{DEFAULT_HUB, shipped};
use crate::config::Config;

pub const PATH: &str = "prometheus/targets/nodes.yml";
const NEW_GROUP: &str = "- labels:\n    job: swarmscope\n  targets:\n";

#[derive(Deserialize)]
struct Group {
    targets: Vec<String>,
}

pub fn fresh(config: &Config) -> String {
    let targets = config.discovery.targets.iter().map(ToString::to_string);
    shipped!("prometheus/targets/nodes.yml").replace(DEFAULT_HUB, &hub(config)) + &lines(targets)
}

/// The user's `text`, with the targets that it lacks in a group of their own. `None` if it is not
/// a list that can be added to.
pub fn extended(text: &str, earlier: &Config, config: &Config) -> Option<String> {
    let text = text.replace(&format!("- {}\n", hub(earlier)), &format!("- {}\n", hub(config)));
    let known = listed(&text)?;
    let wanted = config.discovery.targets.iter().map(ToString::to_string);
    let missing = lines([hub(config)].into_iter().chain(wanted).filter(|it| !known.contains(it)));
    if missing.is_empty() {
        return Some(text);
    }
    Some(format!("{}\n{NEW_GROUP}{missing}", text.trim_end())).filter(|text| listed(text).is_some())
}

fn listed(text: &str) -> Option<HashSet<String>> {
    let groups: Vec<Group> = serde_yaml::from_str(text).ok()?;
    Some(groups.into_iter().flat_map(|group| group.targets).collect())
}

fn hub(config: &Config) -> String {
    config.listen.as_seen_locally().to_string()
}

fn lines(targets: impl Iterator<Item = String>) -> String {
    targets.map(|target| format!("    - \"{target}\"\n")).collect()
}
