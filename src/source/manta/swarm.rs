//! Follows one swarm: its state, its tasks and its allowed result tags.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tonic::Status;

use super::client::{HISTORY, MantaClient, SHORT_LIST, is_connection_fault, list, reply};
use super::context::MantaContext;
use super::pieces::ResultKey;
use super::results::TagFollower;
use super::tasks::{SwarmProgress, TaskLog};
use super::wire::swarm::{Reason, State};
use super::wire::{Id, Swarm, unix_seconds};
use crate::model::runs::{self, RunState};
use crate::supervisor::pace::Pace;

/// A larger tag is taken to hold model weights. Ten million small results are about this size.
const MAX_TAG_GIGABYTES: f32 = 0.5;

/// Follows one swarm's state, tasks and result tags.
pub struct SwarmFollower {
    swarm: Swarm,
    pub tasks: TaskLog,
    has_aliases: bool,
    has_statuses: bool,
    status_pace: Pace,
    tag_sizes: HashMap<String, f32>,
    size_pace: Pace,
    tags: BTreeMap<String, TagFollower>,
    /// The swarm has ended and everything is read, so it costs no further call.
    is_done: bool,
}

impl SwarmFollower {
    pub fn new(swarm: &Swarm, context: &MantaContext) -> Self {
        context.with_run(&swarm.swarm_id, |run| run.loading = true);
        Self {
            swarm: swarm.clone(),
            tasks: TaskLog::new(),
            has_aliases: false,
            has_statuses: false,
            status_pace: Pace::for_growing_list(),
            tag_sizes: HashMap::new(),
            size_pace: Pace::at_least(Duration::from_secs(10)),
            tags: BTreeMap::new(),
            is_done: false,
        }
    }

    pub fn has_ended(&self) -> bool {
        has_ended(&self.swarm)
    }

    pub fn knows_its_tasks(&self) -> bool {
        self.has_statuses
    }

    /// A swarm that is started again from an earlier round has a new history.
    pub fn was_restarted_as(&self, swarm: &Swarm) -> bool {
        swarm.last_start != self.swarm.last_start && swarm.iteration < self.swarm.iteration
    }

    pub fn disconnect(&mut self) {
        self.tags.values_mut().for_each(TagFollower::stop_listening);
        self.status_pace.make_due();
    }

    pub async fn poll(
        &mut self,
        swarm: Swarm,
        client: &MantaClient,
        context: &MantaContext,
    ) -> Result<(), Status> {
        if (swarm.state, swarm.last_stop) != (self.swarm.state, self.swarm.last_stop) {
            self.is_done = false;
            self.status_pace.make_due();
        }
        if swarm.iteration > self.swarm.iteration {
            context.with_run(&swarm.swarm_id, |run| run.note_progress(crate::clock::unix_now()));
        }
        self.swarm = swarm;
        if self.is_done {
            return Ok(());
        }
        let outcome = self.catch_up(client, context).await;
        if !outcome.as_ref().is_err_and(is_connection_fault) {
            // The status is set last, so that a run never shows as ended before its final results do.
            context.with_run(&self.swarm.swarm_id, |run| {
                run.status = run_status(&self.swarm);
                run.loading = false;
            });
        }
        outcome
    }

    async fn catch_up(
        &mut self,
        client: &MantaClient,
        context: &MantaContext,
    ) -> Result<(), Status> {
        self.choose_tags(client, context).await?;
        let has_ended = self.has_ended();
        for tag in self.tags.values_mut() {
            if has_ended { tag.stop_listening() } else { tag.keep_listening(client) }
        }
        let finished = match self.read_tasks(client, context).await {
            Err(status) if is_connection_fault(&status) => return Err(status),
            finished => finished,
        };
        let mut is_whole = true;
        for (name, tag) in &mut self.tags {
            let is_stored = self.tag_sizes.contains_key(name);
            let filled = tag.fill_gaps(client, finished.as_deref().unwrap_or(&[]), is_stored).await;
            is_whole &= context.if_allowed("a swarm's results", filled)?.unwrap_or(true);
        }
        finished?;
        self.is_done = has_ended && is_whole;
        Ok(())
    }

    fn id(&self) -> Id {
        Id { id: self.swarm.swarm_id.clone() }
    }

    /// Picks the tags to follow: those in `--manta.tags` that are not over the size limit.
    async fn choose_tags(
        &mut self,
        client: &MantaClient,
        context: &MantaContext,
    ) -> Result<(), Status> {
        if !self.size_pace.is_due() {
            return Ok(());
        }
        let (mut swarms, id) = (client.swarms(), self.id());
        let call = async {
            context.if_allowed("a swarm's tags", reply(swarms.list_result_tags(id)).await)
        };
        let mut sizes = self.size_pace.time(call).await?.unwrap_or_default().gigabytes;
        let swarm = &self.swarm.swarm_id;
        let is_bulk = |sizes: &HashMap<_, _>, tag| sizes.get(tag) > Some(&MAX_TAG_GIGABYTES);
        for tag in &context.config.tags {
            if !is_bulk(&sizes, tag) {
                let follower =
                    || TagFollower::new(swarm, tag, context.runs.clone(), context.skips.clone());
                self.tags.entry(tag.clone()).or_insert_with(follower);
            } else if !is_bulk(&self.tag_sizes, tag) {
                self.tags.remove(tag);
                let why = format_args!("`{tag}` holds over {MAX_TAG_GIGABYTES} GB and is not read");
                context.with_run(swarm, |run| run.omissions.add("tag_too_large", why));
                context.skips.add(
                    "tag_too_large",
                    format_args!(
                        "swarm {swarm}: `{tag}` holds over {MAX_TAG_GIGABYTES} GB and is not read; \
                         write metrics under a tag of their own and name it in --manta.tags"
                    ),
                );
            }
        }
        sizes.retain(|tag, _| context.config.tags.contains(tag));
        self.tag_sizes = sizes;
        Ok(())
    }

    /// Returns the tasks that have newly completed.
    async fn read_tasks(
        &mut self,
        client: &MantaClient,
        context: &MantaContext,
    ) -> Result<Vec<ResultKey>, Status> {
        if !self.status_pace.is_due() {
            return Ok(Vec::new());
        }
        let (mut swarms, id, tasks) = (client.swarms(), self.id(), &mut self.tasks);
        if !self.has_aliases {
            let call = swarms.stream_swarm_tasks(id.clone());
            let named =
                list(call, &SHORT_LIST, |task| tasks.name_task(&task.task_id, &task.alias)).await;
            context.if_allowed("a swarm's tasks", named)?;
            // The task graph is fixed once the swarm is deployed.
            self.has_aliases = self.swarm.state() != State::Pending;
        }
        let listing = list(swarms.stream_swarm_task_statuses(id), &HISTORY, |status| {
            if !tasks.add_status(&status) {
                context
                    .skips
                    .add("status_limit", "a swarm has too many nodes or tasks to time them all");
            }
        });
        let listed = async { context.if_allowed("a swarm's task statuses", listing.await) };
        self.has_statuses = self.status_pace.time(listed).await?.is_some();
        for (key, at) in self.tags.values().flat_map(TagFollower::take_arrivals) {
            tasks.add_arrival(&key, at);
        }
        let status = run_status(&self.swarm);
        let progress = SwarmProgress {
            round: self.swarm.iteration,
            started_at: status.started_at,
            is_complete: status.state == Some(RunState::Completed),
        };
        Ok(context.with_run(&self.swarm.swarm_id, |run| tasks.end_listing(&progress, run)))
    }
}

pub fn has_ended(swarm: &Swarm) -> bool {
    matches!(swarm.state(), State::Stopped | State::Killed)
}

pub fn run_status(swarm: &Swarm) -> runs::RunStatus {
    let (ending, reason) = match Reason::try_from(swarm.reason) {
        Ok(Reason::Completed) => (RunState::Completed, "completed"),
        Ok(Reason::QuotaExceeded) => (RunState::Failed, "quota_exceeded"),
        Ok(Reason::NodeFailure) => (RunState::Failed, "node_failure"),
        Ok(Reason::TaskFailure) => (RunState::Failed, "task_failure"),
        Ok(Reason::InternalError) => (RunState::Failed, "internal_error"),
        Ok(Reason::UserStop) => (RunState::Stopped, "user_stop"),
        Ok(Reason::UserRemove) => (RunState::Stopped, "user_remove"),
        Ok(Reason::ClusterStopped) => (RunState::Stopped, "cluster_stopped"),
        Ok(Reason::None) | Err(_) => (RunState::Stopped, "unknown"),
    };
    let state = State::try_from(swarm.state).ok().map(|state| match state {
        State::Pending => RunState::Pending,
        State::Active => RunState::Running,
        State::Paused => RunState::Paused,
        State::Stopped | State::Killed => ending,
    });
    let ended_at = unix_seconds(swarm.killed_at).or(unix_seconds(swarm.last_stop));
    runs::RunStatus {
        name: crate::metrics::clip(&swarm.name).into_owned(),
        state,
        stop_reason: if has_ended(swarm) { reason } else { "" },
        started_at: unix_seconds(swarm.last_start),
        ended_at: if has_ended(swarm) { ended_at } else { None },
        planned_rounds: Some(swarm.max_iteration.into()).filter(|&rounds| rounds > 0),
    }
}
