//! Participants, workers and waiting jobs, as one list.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use serde::Serialize;

use crate::model::batch::{Placement, SharedBatch, WorkerStage};
use crate::model::ranks::{JobDiagnosis, Life, Rank, RankEnding};
use crate::model::runs::{
    ClientPhase, Participant, RequestFailure, Run, RunParticipant, Snapshot, Split,
};
use crate::output::{Cell, Format, Screen, write_csv, write_json, write_table};

/// A participant, a worker or a waiting job.
#[derive(Default, Serialize)]
pub struct Node {
    pub(super) participant: String,
    /// Set only where the id alone is ambiguous.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    /// The name that the participant gives itself, such as its partition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<String>,
    pub(super) hostname: Option<String>,
    pub(super) task: Option<String>,
    pub(super) state: Option<&'static str>,
    pub(super) job: Option<String>,
    pub(super) reason: Option<String>,
    /// This and the following fields come from the most recent run that has timed the node or seen it fail.
    pub(super) lag_seconds: Option<f64>,
    timed_rounds: Option<u64>,
    finished_last: Option<u64>,
    waited_for_seconds: Option<f64>,
    pub(super) is_straggler: bool,
    /// Mean seconds in each phase of a recent round.
    #[serde(skip_serializing_if = "Split::is_empty")]
    seconds: Split,
    /// The number of requests that brought no result. `reason` describes the last one.
    failures: u64,
}

pub fn list(runs: &Snapshot, batch: &SharedBatch) -> Vec<Node> {
    let mut nodes = participants(runs);
    nodes.extend(workers(batch));
    nodes
}

/// The participants and ranks that take part in the snapshot's runs.
pub fn of_runs(runs: &Snapshot) -> Vec<Node> {
    let mut nodes = participants(runs);
    let takes_part = |id: &str| runs.runs.iter().any(|run| run.members.find(id).is_some());
    nodes.retain(|node| node.run.is_some() || takes_part(&node.participant));
    nodes
}

pub(super) fn workers(batch: &SharedBatch) -> Vec<Node> {
    let batch = batch.lock().clone();
    batch.placements().iter().map(placement).collect()
}

pub fn write(
    out: &mut dyn Write,
    nodes: &[Node],
    format: Format,
    screen: Option<Screen>,
) -> io::Result<()> {
    match format {
        Format::Json => write_json(out, &nodes),
        Format::Csv => write_csv(out, rows(nodes)),
        Format::Table if nodes.is_empty() => {
            writeln!(out, "No participants, workers or waiting jobs.")
        }
        Format::Table => write_table(out, rows(nodes), screen),
    }
}

fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// All participants and ranks. A participant's id is unique within one feed, but not across feeds.
fn participants(all: &Snapshot) -> Vec<Node> {
    let (mut nodes, mut places) = (Vec::new(), HashMap::new());
    for (feed, one) in all.participants() {
        places.insert((feed, &*one.id), nodes.len());
        nodes.push(Node::listed(one));
    }
    for run in &all.runs {
        for (id, member) in run.members.iter() {
            // A log or a file names its participants only in its rounds.
            let at = *places.entry((run.feed, id)).or_insert(nodes.len());
            if at == nodes.len() {
                nodes.push(Node::named(id));
            }
            nodes[at].run.get_or_insert_with(|| run.id.clone());
            nodes[at].take_timing(run, member);
        }
    }
    let mut namesakes = HashMap::<_, usize>::new();
    places.keys().for_each(|&(_, id)| *namesakes.entry(id).or_default() += 1);
    for node in &mut nodes {
        if node.run.is_some() && namesakes[&*node.participant] == 1 {
            node.run = None;
        }
    }
    nodes.extend(all.runs.iter().flat_map(|run| ranks(run)));
    nodes
}

/// A job's ranks. Each names its run, since a rank number is unique only within its job.
pub(super) fn ranks(run: &Run) -> Vec<Node> {
    let Some(JobDiagnosis { job, evidence, .. }) = run.ranks.as_deref() else { return Vec::new() };
    let late: HashMap<_, _> = evidence.late.iter().map(|late| (late.rank, late)).collect();
    let hung: HashSet<_> = evidence.hang.iter().flat_map(|hang| &hang.ranks).collect();
    let node = |rank: &Rank| {
        let (late, is_hung) = (late.get(&rank.number()), hung.contains(&rank.number()));
        let (state, reason) = match rank.life {
            _ if is_hung => ("hung", non_empty(&rank.status.place.line)),
            Life::Alive => ("running", late.map(|late| late.kinds[0].label().to_owned())),
            Life::Silent => ("offline", None),
            Life::Vanished => ("killed", None),
            Life::Ended(RankEnding::Failed) => ("failed", non_empty(&rank.status.error)),
            Life::Ended(RankEnding::Abandoned | RankEnding::Stopped) => ("stopped", None),
            Life::Ended(RankEnding::Exited) => {
                ("completed", late.map(|late| late.kinds[0].label().to_owned()))
            }
        };
        Node {
            participant: rank.number().to_string(),
            run: Some(run.id.clone()),
            hostname: non_empty(&rank.identity.hostname),
            task: rank.is_alive().then(|| rank.status.phase.label().to_owned()),
            state: Some(state),
            reason,
            lag_seconds: late.map(|late| late.lag_seconds),
            waited_for_seconds: late.map(|late| late.cost_seconds),
            is_straggler: late.is_some_and(|late| !late.has_recovered),
            ..Node::default()
        }
    };
    job.ranks.iter().map(node).collect()
}

impl Node {
    pub(super) fn named(id: &str) -> Self {
        Self { participant: id.to_owned(), ..Self::default() }
    }

    pub(super) fn listed(one: &Participant) -> Self {
        Self {
            hostname: non_empty(&one.hostname),
            task: one.activity.task.clone(),
            state: one.activity.available.map(|is_on| if is_on { "online" } else { "offline" }),
            ..Self::named(&one.id)
        }
    }

    pub(super) fn take_timing(&mut self, run: &Run, member: &RunParticipant) {
        self.name = self.name.take().or_else(|| non_empty(&member.name));
        if self.lag_seconds.is_some() || self.failures > 0 {
            return;
        }
        (self.seconds, self.failures) = (run.split(member), member.failures());
        self.reason = member.dropouts.as_ref().and_then(|dropouts| {
            let (round, kind) = dropouts.latest?;
            let has_text = kind == RequestFailure::Error && !dropouts.error.is_empty();
            let text = if has_text { format!(": {}", dropouts.error) } else { String::new() };
            Some(format!("{} in round {round}{text}", kind.label()))
        });
        let timing = &member.timing;
        if timing.lag().is_some() {
            self.lag_seconds = timing.lag();
            self.timed_rounds = Some(timing.rounds);
            self.finished_last = Some(timing.finished_last);
            self.waited_for_seconds = Some(timing.waited_for_seconds);
            self.is_straggler = run.straggler_lag(member).is_some();
        }
    }
}

fn placement(&Placement { stage, worker, job, .. }: &Placement) -> Node {
    let reason = job.and_then(|(_, job)| match (stage, job.hold) {
        (WorkerStage::Held, Some((_, name))) => Some(format!("{name}: {}", job.explanation)),
        (WorkerStage::Queued, _) => non_empty(job.explanation.trim()),
        _ => None,
    });
    let name = worker
        .map(|worker| worker.name.clone())
        .or_else(|| job.map(|(_, job)| non_empty(&job.batch_name).unwrap_or(job.id.clone())));
    Node {
        participant: name.unwrap_or_default(),
        hostname: job
            .and_then(|(_, job)| non_empty(&job.host))
            .or_else(|| non_empty(&worker?.host)),
        state: Some(stage.label()),
        job: job.map(|(schedd, job)| format!("{schedd}#{}", job.id)),
        reason,
        ..Node::default()
    }
}

const HEADINGS: [&str; 14] = [
    "participant",
    "name",
    "run",
    "hostname",
    "task",
    "state",
    "lag_seconds",
    "download_seconds",
    "queue_seconds",
    "compute_seconds",
    "upload_seconds",
    "failures",
    "job",
    "reason",
];

fn cells(node: &Node) -> [Cell<'_>; HEADINGS.len()] {
    let Node { name, run, hostname, task, job, reason, .. } = node;
    let [name, run, hostname, task, job, reason] = [name, run, hostname, task, job, reason]
        .map(|text| text.as_deref().map_or(Cell::Empty, Cell::Text));
    let [download, queue, compute, upload] = ClientPhase::ALL.map(|part| node.seconds[part].into());
    let (id, state) = (Cell::Text(&node.participant), node.state.map_or(Cell::Empty, Cell::Text));
    let (lag, failures) =
        (node.lag_seconds.into(), (node.failures > 0).then_some(node.failures as f64).into());
    [
        id, name, run, hostname, task, state, lag, download, queue, compute, upload, failures, job,
        reason,
    ]
}

/// The heading and the rows, without the columns that no row has a value in.
fn rows(nodes: &[Node]) -> impl Iterator<Item = Vec<Cell<'_>>> + Clone {
    let is_used: [bool; HEADINGS.len()] = std::array::from_fn(|at| {
        at == 0 || nodes.iter().any(|node| !matches!(cells(node)[at], Cell::Empty))
    });
    let keep_used = move |row: [_; HEADINGS.len()]| {
        row.into_iter().zip(is_used).filter_map(|(cell, used)| used.then_some(cell)).collect()
    };
    [HEADINGS.map(Cell::Text)].into_iter().chain(nodes.iter().map(cells)).map(keep_used)
}
