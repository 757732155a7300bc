//! A Manta manager, over its gRPC user API.

mod client;
mod cluster;
mod context;
pub mod demo;
mod errors;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod msgpack;
mod payload;
mod pieces;
mod results;
mod session;
mod sink;
mod swarm;
mod tasks;
mod wire;

use std::collections::{BTreeMap, BTreeSet};

use tonic::{Code, Status};

use self::client::{MantaClient, SHORT_LIST, is_connection_fault, list, reply};
use self::cluster::ClusterFollower;
use self::context::MantaContext;
use self::session::MantaSession;
use self::swarm::{SwarmFollower, has_ended, run_status};
use self::wire::{Empty, Swarm, unix_seconds};
use crate::config::MantaConfig;
use crate::metrics::{Skips, clip, excerpt};
use crate::model::runs::{Feed, Participant, ParticipantActivity};
use crate::model::targets::Announcer;
use crate::supervisor::{Follower, Polled, SourceError};
use crate::text::root_cause;

const MAX_ACTIVE_SWARMS: usize = 200;
const MAX_CLUSTERS: usize = 100;

/// Follows a Manta manager's swarms and clusters.
pub struct Manta {
    context: MantaContext,
    session: MantaSession,
    announcer: Announcer,
    client: Option<MantaClient>,
    swarms: BTreeMap<String, SwarmFollower>,
    clusters: BTreeMap<String, ClusterFollower>,
}

impl Manta {
    /// Fails on a token or certificate file that cannot be used. Makes no call.
    pub fn new(
        config: MantaConfig,
        runs: Feed,
        skips: Skips,
        announcer: Announcer,
    ) -> Result<Self, String> {
        client::endpoint(&config)?;
        Ok(Self {
            session: MantaSession::new(config.token.clone())?,
            context: MantaContext { config, runs, skips },
            announcer,
            client: None,
            swarms: BTreeMap::new(),
            clusters: BTreeMap::new(),
        })
    }

    async fn connect_and_read(&mut self) -> Result<(), String> {
        let client = match self.client.clone() {
            Some(client) => client,
            None => {
                MantaClient::connect(&self.context.config, self.session.authorization()).await?
            }
        };
        self.client = Some(client.clone());
        let mut outcome = self.read(&client).await;
        let was_refused =
            outcome.as_ref().is_err_and(|status| status.code() == Code::Unauthenticated);
        if was_refused && self.session.reread()? {
            outcome = self.read(&client).await;
        }
        outcome.map_err(|status| {
            if is_connection_fault(&status) {
                self.client = None;
                self.swarms.values_mut().for_each(SwarmFollower::disconnect);
            }
            self.explain(&status)
        })
    }

    /// Polls all swarms and clusters. An error in one does not stop the others, unless the
    /// connection broke.
    async fn read(&mut self, client: &MantaClient) -> Result<(), Status> {
        self.session.refresh_if_due(client).await;
        let (swarms, cluster_ids) = self.list_swarms_and_clusters(client).await?;
        self.forget_all_but(&swarms, &cluster_ids);

        let mut outcome = Ok(());
        let mut carry_on = |result: Result<(), Status>| match result {
            Err(status) if is_connection_fault(&status) => Err(status),
            other => {
                outcome = std::mem::replace(&mut outcome, Ok(())).and(other);
                Ok(())
            }
        };
        let context = &self.context;
        for swarm in swarms {
            let follower = self.swarms.entry(swarm.swarm_id.clone());
            let follower = follower.or_insert_with(|| SwarmFollower::new(&swarm, context));
            carry_on(follower.poll(swarm, client, context).await)?;
        }
        for id in cluster_ids {
            let follower = self.clusters.entry(id.clone()).or_insert_with(ClusterFollower::new);
            carry_on(follower.poll(&id, client, context).await)?;
        }
        self.publish();
        if outcome.is_ok() {
            let nodes = self.clusters.values().flat_map(|cluster| cluster.nodes.values());
            self.announcer.announce_nodes(nodes.map(|node| node.hostname.as_str()));
        }
        outcome
    }

    async fn list_swarms_and_clusters(
        &self,
        client: &MantaClient,
    ) -> Result<(Vec<Swarm>, BTreeSet<String>), Status> {
        let mut swarms = Vec::new();
        let listed = list(client.swarms().stream_swarms(Empty {}), &SHORT_LIST, |mut swarm| {
            swarm.name = clip(&swarm.name).into_owned();
            if [&swarm.swarm_id, &swarm.cluster_id].iter().all(|id| clip(id).len() == id.len()) {
                swarms.push(swarm);
            }
        })
        .await;
        let cluster_ids = match &listed {
            Err(status) if !client::is_off_limits(status) => return Err(status.clone()),
            _ => reply(client.clusters().list_cluster_ids(Empty {})).await,
        };
        if let (Err(status), Err(_)) = (&listed, &cluster_ids) {
            return Err(status.clone());
        }
        self.context.if_allowed("the list of swarms", listed)?;
        let own_clusters =
            self.context.if_allowed("the list of clusters", cluster_ids)?.unwrap_or_default();

        let swarms = self.choose(swarms);
        let in_use =
            swarms.iter().map(|swarm| swarm.cluster_id.clone()).filter(|id| !id.is_empty());
        let mut clusters = BTreeSet::new();
        for id in in_use.chain(own_clusters.ids) {
            if clusters.len() < MAX_CLUSTERS {
                clusters.insert(id);
            } else if !clusters.contains(&id) {
                let explanation = format_args!("only {MAX_CLUSTERS} clusters are followed");
                self.context.skips.add("cluster_limit", explanation);
            }
        }
        Ok((swarms, clusters))
    }

    /// Every active swarm, then the newest finished ones.
    fn choose(&self, mut swarms: Vec<Swarm>) -> Vec<Swarm> {
        let recency = |swarm: &Swarm| {
            let status = run_status(swarm);
            status.ended_at.or(status.started_at).or(unix_seconds(swarm.created_at)).unwrap_or(0.0)
        };
        // The manager lists the oldest first, which decides between equal times.
        swarms.reverse();
        swarms.sort_by(|a, b| recency(b).total_cmp(&recency(a)));
        let (finished, mut active): (Vec<_>, Vec<_>) = swarms.into_iter().partition(has_ended);
        for _ in active.drain(MAX_ACTIVE_SWARMS.min(active.len())..) {
            let explanation =
                format_args!("only the newest {MAX_ACTIVE_SWARMS} active swarms are followed");
            self.context.skips.add("run_limit", explanation);
        }
        active.extend(finished.into_iter().take(self.context.config.finished_swarms));
        active
    }

    fn forget_all_but(&mut self, swarms: &[Swarm], clusters: &BTreeSet<String>) {
        self.clusters.retain(|id, _| clusters.contains(id));
        self.swarms.retain(|id, follower| {
            let stays = swarms
                .iter()
                .any(|swarm| swarm.swarm_id == *id && !follower.was_restarted_as(swarm));
            if !stays {
                self.context.runs.lock().remove(id);
            }
            stays
        });
    }

    /// Joins what the clusters know of nodes and errors with what the swarms know.
    fn publish(&self) {
        let nodes = self.clusters.values().flat_map(|cluster| &cluster.nodes);
        let mut roster: BTreeMap<_, _> =
            nodes.map(|(id, node)| (id.as_str(), node.clone())).collect();
        let active = || self.swarms.values().filter(|swarm| !swarm.has_ended());
        let mut running = BTreeMap::new();
        for (id, task) in active().flat_map(|swarm| swarm.tasks.nodes()) {
            let unlisted = || Participant {
                id: id.into(),
                hostname: String::new(),
                activity: ParticipantActivity::default(),
            };
            roster.entry(id).or_insert_with(unlisted);
            if let Some((alias, since)) = task
                && running.get(id).is_none_or(|&(_, other)| other < since)
            {
                running.insert(id, (alias, since));
            }
        }
        let can_tell_idle = active().all(SwarmFollower::knows_its_tasks);
        for (id, Participant { activity, .. }) in &mut roster {
            let task = running.get(id).map(|&(alias, _)| alias).or(can_tell_idle.then_some("idle"));
            // A node that has left runs nothing, whatever its last status said.
            activity.task =
                if activity.available == Some(false) { None } else { task.map(str::to_owned) };
        }
        self.context.runs.lock().set_roster(roster.into_values().collect());

        for swarm in self.swarms.keys() {
            if let Some(counts) =
                self.clusters.values().find_map(|cluster| cluster.errors.of_swarm(swarm))
            {
                self.context.with_run(swarm, |run| run.errors = counts.clone());
            }
        }
    }

    fn explain(&self, status: &Status) -> String {
        let config = &self.context.config;
        let address = &config.address;
        let cause =
            std::error::Error::source(status).map_or(status.message().to_owned(), root_cause);
        let cause = self.session.redact(&cause);
        let cause = excerpt(&cause);
        match status.code() {
            Code::Unauthenticated => self.session.refusal(address),
            Code::PermissionDenied => format!(
                "{address} accepted no request with this token ({cause}); use a user's token with the \
                 swarm_viewer and cluster_viewer roles"
            ),
            Code::Unimplemented | Code::NotFound => {
                format!(
                    "{address} does not serve Manta's user API; check the port in --manta.address"
                )
            }
            _ if is_connection_fault(status) => {
                format!("the connection to {address} failed: {cause}; {}", client::remedy(config))
            }
            code => format!("{address} answered {code:?}: {cause}; check the manager's log"),
        }
    }
}

impl Follower for Manta {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async { self.connect_and_read().await.map_err(SourceError::Failed) })
    }

    fn interrupted(&mut self) {
        self.context.runs.lock().withdraw_live();
        self.clusters.values_mut().for_each(|cluster| cluster.pace.make_due());
    }
}
