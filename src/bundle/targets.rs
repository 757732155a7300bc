//! Prometheus's own list of nodes, which outlives an outage of the hub. Users add to it by hand.

use std::collections::HashSet;

use serde::Deserialize;

use super::{DEFAULT_HUB, shipped};
use crate::config::Config;
use crate::metrics::excerpt;

pub const PATH: &str = "prometheus/targets/nodes.yml";
const NEW_GROUP: &str = "- labels:\n    job: swarmscope\n  targets:\n";

#[derive(Deserialize)]
struct BundleTargetGroup {
    targets: Vec<String>,
}

pub fn fresh(config: &Config) -> String {
    let targets = config.discovery.targets.iter().map(ToString::to_string);
    shipped!("prometheus/targets/nodes.yml").replace(DEFAULT_HUB, &hub(config)) + &lines(targets)
}

/// The user's `text`, with the targets that it lacks in a group of their own.
pub fn extended(text: &str, earlier: &Config, config: &Config) -> Result<String, String> {
    let text = text.replace(&format!("- {}\n", hub(earlier)), &format!("- {}\n", hub(config)));
    let known =
        listed(&text).map_err(|error| format!("not a valid list of target groups ({error})"))?;
    let wanted = config.discovery.targets.iter().map(ToString::to_string);
    let missing: Vec<_> =
        [hub(config)].into_iter().chain(wanted).filter(|it| !known.contains(it)).collect();
    if missing.is_empty() {
        return Ok(text);
    }
    let extended = format!("{}\n{NEW_GROUP}{}", text.trim_end(), lines(missing.iter().cloned()));
    match listed(&extended) {
        Ok(_) => Ok(extended),
        Err(_) => Err(format!(
            "cannot add {} to the list, because its groups do not each start a line with `- `",
            excerpt(&missing.join(", "))
        )),
    }
}

fn listed(text: &str) -> Result<HashSet<String>, serde_yaml::Error> {
    let groups: Option<Vec<BundleTargetGroup>> = serde_yaml::from_str(text)?;
    Ok(groups.into_iter().flatten().flat_map(|group| group.targets).collect())
}

fn hub(config: &Config) -> String {
    config.listen.as_seen_locally().to_string()
}

fn lines(targets: impl Iterator<Item = String>) -> String {
    targets.map(|target| format!("    - \"{target}\"\n")).collect()
}
