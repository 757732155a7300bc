//! The scrape targets that the hub knows of: fixed ones, and those that sources announce.

mod screen;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::config::{Address, DiscoveryConfig, HostPort};
use crate::metrics::{Skips, clip};

pub const NODE_JOB: &str = "swarmscope";
/// Prometheus drops `__meta_` labels, so a node that two sources name is still one target.
const SOURCE_LABEL: &str = "__meta_swarmscope_source";
const FIXED: &str = "fixed";
const MAX_TARGETS_PER_SOURCE: usize = 50_000;

/// An address for Prometheus to scrape, with its labels.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Target {
    /// Always has `job`.
    pub labels: BTreeMap<String, String>,
    pub address: HostPort,
}

impl Target {
    pub fn new(job: &str, address: HostPort) -> Self {
        Self { labels: [("job".to_owned(), job.to_owned())].into(), address }
    }
}

#[derive(Deserialize, Serialize)]
struct TargetGroup {
    targets: Vec<String>,
    labels: BTreeMap<String, String>,
}

/// Merges the fixed and the announced targets into the list that Prometheus reads.
pub struct Discovery {
    config: DiscoveryConfig,
    state: Mutex<DiscoveryState>,
}

#[derive(Default)]
struct DiscoveryState {
    by_source: BTreeMap<&'static str, BTreeSet<Target>>,
    json: Option<Bytes>,
}

impl Discovery {
    pub fn new(config: DiscoveryConfig) -> Arc<Self> {
        let fixed = config.targets.iter().map(|address| Target::new(NODE_JOB, address.clone()));
        let state = DiscoveryState { by_source: [(FIXED, fixed.collect())].into(), json: None };
        Arc::new(Self { config, state: Mutex::new(state) })
    }

    /// A source's handle on the list. It starts from what the file last held for that source, so a
    /// restart of the hub during the source's outage loses no node.
    pub fn announcer(self: &Arc<Self>, skips: Skips) -> Announcer {
        let mut announcer = Announcer { discovery: self.clone(), skips, refused: BTreeSet::new() };
        let saved = self.config.file.as_deref().and_then(|file| std::fs::read(file).ok());
        let groups: Vec<TargetGroup> =
            saved.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let source = announcer.skips.source();
        let own = groups.into_iter().filter(|group| {
            let label = |name| group.labels.get(name).map(String::as_str);
            (label(SOURCE_LABEL), label("job")) == (Some(source), Some(NODE_JOB))
        });
        let hosts =
            own.flat_map(|group| group.targets).filter_map(|target| Address::parse(&target).ok());
        let hosts: Vec<_> = hosts.map(|address| address.host).collect();
        announcer.announce_nodes(hosts.iter().map(String::as_str));
        announcer
    }

    /// The target list as JSON for both file_sd and http_sd. The same targets always give the same bytes.
    pub fn json(&self) -> Bytes {
        let DiscoveryState { by_source, json } = &mut *self.state.lock();
        json.get_or_insert_with(|| render(by_source)).clone()
    }
}

fn render(by_source: &BTreeMap<&'static str, BTreeSet<Target>>) -> Bytes {
    let (mut groups, mut seen) = (Vec::new(), BTreeSet::new());
    for (&source, targets) in by_source {
        let targets: Vec<_> = targets.iter().filter(|&target| seen.insert(target)).collect();
        for alike in targets.chunk_by(|a, b| a.labels == b.labels) {
            let mut labels = alike[0].labels.clone();
            labels.insert(SOURCE_LABEL.to_owned(), source.to_owned());
            groups.push(TargetGroup {
                targets: alike.iter().map(|target| target.address.to_string()).collect(),
                labels,
            });
        }
    }
    format!("{:#}\n", serde_json::json!(groups)).into()
}

/// A source's handle on the target list. A source announces only after a successful read, so its
/// last list stays in place while it is down.
pub struct Announcer {
    discovery: Arc<Discovery>,
    skips: Skips,
    /// The host names refused last time, so that each is counted once and not at every poll.
    refused: BTreeSet<String>,
}

impl Announcer {
    pub fn wants_nodes(&self) -> bool {
        self.discovery.config.nodes_from.contains(&self.skips.source())
    }

    /// Like [`Self::announce_nodes`], but keeps the nodes that are already listed.
    pub fn add_nodes<'a>(&mut self, hostnames: impl Iterator<Item = &'a str>) {
        let listed = self.discovery.state.lock().by_source.get(self.skips.source()).cloned();
        let mut all: BTreeSet<_> =
            listed.into_iter().flatten().map(|target| target.address.host).collect();
        all.extend(hostnames.map(str::to_ascii_lowercase));
        self.announce_nodes(all.iter().map(String::as_str));
    }

    /// Replaces this source's nodes: machines that may run swarmscope. They chose these host names
    /// themselves, so the names are screened.
    pub fn announce_nodes<'a>(&mut self, hostnames: impl Iterator<Item = &'a str>) {
        if !self.wants_nodes() {
            return;
        }
        let port = self.discovery.config.node_port;
        let node =
            |host: &str| Target::new(NODE_JOB, HostPort { host: host.to_ascii_lowercase(), port });
        let targets = self.screened(hostnames.filter(|host| !host.is_empty()).map(node), false);
        self.announce(targets);
    }

    /// Leaves out the targets that a participant must not be able to point Prometheus at.
    /// Loopback is safe only if the source itself runs on this machine.
    pub fn screened(
        &mut self,
        targets: impl Iterator<Item = Target>,
        is_local: bool,
    ) -> Vec<Target> {
        let counted = std::mem::take(&mut self.refused);
        let is_safe = |target: &Target| {
            if is_local && target.address.is_loopback() {
                return true;
            }
            let host = &target.address.host;
            let Err(why) = screen::check(host, &self.discovery.config.allow) else { return true };
            let host = clip(host);
            if self.refused.insert(host.to_string()) && !counted.contains(&*host) {
                self.skips.add("target_refused", format_args!("`{host}` is not scraped: it {why}"));
            }
            false
        };
        targets.filter(is_safe).collect()
    }

    pub fn announce(&mut self, mut targets: Vec<Target>) {
        for _ in targets.drain(MAX_TARGETS_PER_SOURCE.min(targets.len())..) {
            self.skips.add(
                "target_limit",
                format_args!("only {MAX_TARGETS_PER_SOURCE} targets are listed"),
            );
        }
        let (targets, mut state) = (BTreeSet::from_iter(targets), self.discovery.state.lock());
        if state.by_source.get(self.skips.source()) != Some(&targets) {
            state.by_source.insert(self.skips.source(), targets);
            state.json = None;
        }
    }
}
