//! A cluster's nodes and errors.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use tonic::Status;

use super::client::{MantaClient, SHORT_LIST, list, reply};
use super::context::MantaContext;
use super::errors::ErrorLog;
use super::wire::{Id, Node, unix_seconds};
use crate::metrics::clip;
use crate::model::runs::{NodeLoad, Participant, ParticipantActivity};
use crate::supervisor::pace::Pace;

/// Nodes report about every 30 s. An older report than this is not their current load.
const SNAPSHOT_LIFETIME_SECONDS: f64 = 180.0;

/// Follows one Manta cluster's nodes and errors.
pub struct ClusterFollower {
    pub nodes: BTreeMap<String, Participant>,
    pub errors: ErrorLog,
    pub pace: Pace,
}

impl ClusterFollower {
    pub fn new() -> Self {
        let pace = Pace::at_least(Duration::from_secs(3));
        Self { nodes: BTreeMap::new(), errors: ErrorLog::default(), pace }
    }

    pub async fn poll(
        &mut self,
        id: &str,
        client: &MantaClient,
        context: &MantaContext,
    ) -> Result<(), Status> {
        if !self.pace.is_due() {
            return Ok(());
        }
        let (mut clusters, errors) = (client.clusters(), &mut self.errors);
        let read = async {
            let request = Id { id: id.to_owned() };
            let available = reply(clusters.list_available_node_ids(request.clone())).await;
            let available = context.if_allowed("a cluster's nodes", available)?;
            let available: Option<HashSet<_>> =
                available.map(|reply| reply.ids.into_iter().collect());
            let mut nodes = BTreeMap::new();
            let listed = list(clusters.stream_nodes(request), &SHORT_LIST, |node| {
                let is_available = available.as_ref().map(|ids| ids.contains(&node.node_id));
                let participant = participant(&node, is_available);
                nodes.insert(participant.id.clone(), participant);
            });
            context.if_allowed("a cluster's nodes", listed.await)?;

            let call = clusters.collect_errors(errors.request(id));
            let mut batch = BTreeSet::new();
            let listed =
                list(call, &SHORT_LIST, |error| batch.extend(ErrorLog::entry(&error))).await;
            context.if_allowed("a cluster's errors", listed)?;
            errors.add(batch);
            Ok::<_, Status>(nodes)
        };
        self.nodes = self.pace.time(read).await?;
        Ok(())
    }
}

/// Drops stale load figures: a departed node keeps its last report, and a new node reports zeros.
fn participant(node: &Node, available: Option<bool>) -> Participant {
    let snapshot = node.snapshot.filter(|snapshot| {
        // The age is measured against the node's heartbeat, so that the local clock does not matter.
        let age =
            unix_seconds(node.updated_at).zip(unix_seconds(snapshot.timestamp)).map(|(a, b)| a - b);
        available == Some(true) && age.is_none_or(|age| age < SNAPSHOT_LIFETIME_SECONDS)
    });
    let cpu = snapshot.and_then(|snapshot| snapshot.cpu).filter(|cpu| cpu.count > 0);
    let memory =
        snapshot.and_then(|snapshot| snapshot.memory).filter(|memory| memory.total_bytes > 0);
    let resources = NodeLoad {
        cpu_usage_ratio: cpu
            .map(|cpu| f64::from(cpu.usage_percent) / 100.0)
            .filter(|r| r.is_finite()),
        cpus: cpu.map(|cpu| cpu.count.into()),
        memory_used_bytes: memory.map(|memory| memory.used_bytes as f64),
        memory_total_bytes: memory.map(|memory| memory.total_bytes as f64),
    };
    Participant {
        id: clip(&node.node_id).into_owned(),
        hostname: clip(node.platform.as_ref().map_or("", |platform| &platform.hostname))
            .into_owned(),
        activity: ParticipantActivity { available, task: None, resources },
    }
}
