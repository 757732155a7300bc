//! Follows a SuperLink: its runs, its nodes and each run's log.

use std::collections::BTreeMap;
use std::time::Duration;

use super::api::{ControlApi, ControlCall, SUPERLINK};
use super::log_stream::LogStream;
use super::wire::scalar::Scalar;
use super::wire::{self, ListNodesResponse, ListRunsRequest, ListRunsResponse};
use crate::config::Endpoint;
use crate::io::http_client::HttpClient;
use crate::metrics::{Skips, clip};
use crate::model::runs::{Feed, Param, Participant, ParticipantActivity, Run, RunState};
use crate::supervisor::pace::Pace;
use crate::supervisor::{Follower, Polled, SourceError};

/// Extra runs to ask for, because the SuperLink lists the newest runs whether or not they have finished.
const SPARE_LISTED_RUNS: usize = 100;

/// Follows a SuperLink's runs, nodes and logs.
pub struct SuperLink {
    /// Limits the rate of calls, because each one writes a line to the SuperLink's own log.
    pace: Pace,
    view: SuperLinkState,
}

struct SuperLinkState {
    api: ControlApi,
    finished_runs: usize,
    /// The previous listing succeeded, so a run that it lacked is new.
    is_following: bool,
    logs: BTreeMap<u64, LogStream>,
    runs: Feed,
    skips: Skips,
}

impl SuperLink {
    pub fn new(
        endpoint: Endpoint,
        finished_runs: usize,
        runs: Feed,
        skips: Skips,
    ) -> Result<Self, String> {
        let view = SuperLinkState {
            api: ControlApi(HttpClient::new(endpoint, &SUPERLINK)?),
            finished_runs,
            is_following: false,
            logs: BTreeMap::new(),
            runs,
            skips,
        };
        Ok(Self { pace: Pace::at_least(Duration::from_secs(2)), view })
    }

    async fn read(&mut self) -> Result<(), String> {
        if !self.pace.is_due() {
            return Ok(());
        }
        let request =
            ListRunsRequest { limit: Some((self.view.finished_runs + SPARE_LISTED_RUNS) as u64) };
        let was_following = std::mem::take(&mut self.view.is_following);
        let listed: ListRunsResponse =
            self.pace.time(self.view.api.list(ControlCall::ListRuns, &request)).await?;
        // Nodes are optional: an account that may not list them can still list its runs.
        match self.view.api.list(ControlCall::ListNodes, &()).await {
            Ok(nodes) => self.view.publish_nodes(nodes),
            Err(why) => {
                self.view.publish_nodes(ListNodesResponse::default());
                self.view.skips.add("not_allowed", format_args!("nodes are left out: {why}"));
            }
        }
        self.view.is_following = true;
        self.view.follow_runs(listed, was_following).await
    }
}

impl SuperLinkState {
    fn publish_nodes(&self, listed: ListNodesResponse) {
        let nodes = listed.nodes.into_iter().map(|node| Participant {
            id: node.node_id.to_string(),
            hostname: String::new(),
            activity: ParticipantActivity {
                available: Some(node.status == "online"),
                ..ParticipantActivity::default()
            },
        });
        self.runs.lock().set_roster(nodes.collect());
    }

    async fn follow_runs(
        &mut self,
        listed: ListRunsResponse,
        was_following: bool,
    ) -> Result<(), String> {
        let mut chosen = Vec::from_iter(listed.runs);
        chosen.sort_by(|(_, a), (_, b)| {
            (&b.finished_at, &b.pending_at).cmp(&(&a.finished_at, &a.pending_at))
        });
        let mut finished = 0;
        chosen.retain(|(_, run)| {
            finished += usize::from(has_finished(run));
            !has_finished(run) || finished <= self.finished_runs
        });
        for (id, _) in self.logs.extract_if(.., |id, _| chosen.iter().all(|(own, _)| own != id)) {
            self.runs.lock().remove(&id.to_string());
        }

        let mut outcome = Ok(());
        for (id, listed) in chosen {
            let name = id.to_string();
            let log = self.logs.entry(id).or_insert_with(|| {
                let mut runs = self.runs.lock();
                let run = runs.run(&name);
                run.loading = true;
                for (key, value) in &listed.override_config {
                    param(value).inspect(|value| run.add_param(key, value.clone()));
                }
                let is_fresh = was_following || state(&listed) == Some(RunState::Pending);
                LogStream::new(id, is_fresh, self.runs.clone(), self.skips.clone())
            });
            if log.is_done {
                continue;
            }
            if state(&listed) != Some(RunState::Pending) {
                outcome = outcome.and(log.catch_up(&self.api, has_finished(&listed)).await);
            }
            describe(&listed, self.runs.lock().run(&name));
        }
        outcome
    }
}

fn state(run: &wire::Run) -> Option<RunState> {
    let status = run.status.as_ref()?;
    Some(match (&*status.status, &*status.sub_status) {
        ("pending" | "starting", _) => RunState::Pending,
        ("running", _) => RunState::Running,
        ("finished", "completed") => RunState::Completed,
        ("finished", "failed") => RunState::Failed,
        ("finished", _) => RunState::Stopped,
        _ => return None,
    })
}

fn param(value: &wire::Scalar) -> Option<Param> {
    Some(match value.scalar.as_ref()? {
        Scalar::Double(number) => Param::from_number(*number, &number.to_string()),
        Scalar::Unsigned(number) => Param::from_text(&number.to_string()),
        Scalar::Signed(number) => Param::from_text(&number.to_string()),
        Scalar::Switch(is_on) => Param::Switch(*is_on),
        Scalar::Text(text) => Param::Text(text.clone()),
    })
}

fn has_finished(run: &wire::Run) -> bool {
    state(run).is_some_and(RunState::has_ended)
}

fn describe(listed: &wire::Run, run: &mut Run) {
    let seconds = |time: &str| {
        time.parse::<jiff::Timestamp>().ok().map(|time| time.as_duration().as_secs_f64())
    };
    let status = &mut run.status;
    status.name = clip(&listed.fab_id).into_owned();
    status.state = state(listed);
    status.stop_reason = status.state.filter(|state| state.has_ended()).map_or("", RunState::label);
    (status.started_at, status.ended_at) =
        (seconds(&listed.running_at), seconds(&listed.finished_at));
    // A simulation does not count bytes, so 0 means unknown and is left out.
    let bytes = [("sent", listed.bytes_sent), ("received", listed.bytes_recv)];
    run.bytes = bytes.into_iter().filter(|&(_, count)| count > 0).collect();
    run.loading = false;
}

impl Follower for SuperLink {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async { self.read().await.map_err(SourceError::Failed) })
    }

    fn interrupted(&mut self) {
        self.view.runs.lock().withdraw_live();
        self.pace.make_due();
    }
}
