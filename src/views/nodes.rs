//! Participants, workers and waiting jobs, as one list.

use std::collections::HashSet;
use std::io::{self, Write};

use serde::Serialize;

use crate::model::batch::{Placement, SharedBatch, Stage};
use crate::model::runs::{Runs, SharedRuns};
use crate::output::{Cell, Format, Screen, write_csv, write_table};

#[derive(Default, Serialize)]
pub struct Node {
    participant: String,
    hostname: Option<String>,
    task: Option<String>,
    state: Option<&'static str>,
    job: Option<String>,
    reason: Option<String>,
    /// These are from the most recent run that has timed it.
    lag_seconds: Option<f64>,
    timed_rounds: Option<u64>,
    finished_last: Option<u64>,
    waited_for_seconds: Option<f64>,
    is_straggler: bool,
}

pub fn list(runs: &SharedRuns, batch: &SharedBatch) -> Vec<Node> {
    let mut nodes = participants(&mut runs.lock());
    nodes.extend(batch.lock().placements().iter().map(placement));
    nodes
}

pub fn write(
    out: &mut dyn Write,
    nodes: &[Node],
    format: Format,
    screen: Option<Screen>,
) -> io::Result<()> {
    match format {
        Format::Json => writeln!(out, "{:#}", serde_json::json!(nodes)),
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

fn participants(runs: &mut Runs) -> Vec<Node> {
    let listed = runs.participants().map(|one| Node {
        participant: one.id.clone(),
        hostname: non_empty(&one.hostname),
        task: one.activity.task.clone(),
        state: one.activity.available.map(|is_online| if is_online { "online" } else { "offline" }),
        ..Node::default()
    });
    let mut nodes: Vec<_> = listed.collect();
    // A log or a file names its participants only in its rounds.
    let mut seen: HashSet<_> = nodes.iter().map(|node| node.participant.clone()).collect();
    let members =
        runs.settled().into_iter().flat_map(|run| run.members.iter()).map(|(id, _)| id.to_owned());
    nodes.extend(
        members
            .filter(|id| seen.insert(id.clone()))
            .map(|participant| Node { participant, ..Node::default() }),
    );
    let runs = runs.settled();
    for node in &mut nodes {
        let timed = runs.iter().find_map(|run| {
            let member = &run.members[run.members.find(&node.participant)?];
            member.timing.lag().map(|_| (&member.timing, run.verdict(member)))
        });
        let Some((timing, verdict)) = timed else { continue };
        node.lag_seconds = timing.lag();
        node.timed_rounds = Some(timing.rounds);
        node.finished_last = Some(timing.finished_last);
        node.waited_for_seconds = Some(timing.waited_for_seconds);
        node.is_straggler = verdict.is_some_and(|verdict| verdict.straggler_lag.is_some());
    }
    nodes
}

fn placement(&Placement { stage, worker, job, .. }: &Placement) -> Node {
    let reason = job.and_then(|(_, job)| match (stage, job.hold) {
        (Stage::Held, Some((_, name))) => Some(format!("{name}: {}", job.explanation)),
        (Stage::Queued, _) => non_empty(job.explanation.trim()),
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

/// The heading and the rows, without the columns that no row has a value in.
fn rows(nodes: &[Node]) -> impl Iterator<Item = Vec<Cell<'_>>> + Clone {
    fn cells(node: &Node) -> [Cell<'_>; 7] {
        let Node { participant, hostname, task, state, job, reason, lag_seconds, .. } = node;
        let texts = [
            Some(&**participant),
            hostname.as_deref(),
            task.as_deref(),
            *state,
            job.as_deref(),
            reason.as_deref(),
        ];
        let [participant, hostname, task, state, job, reason] =
            texts.map(|text| text.map_or(Cell::Empty, Cell::Text));
        [participant, hostname, task, state, (*lag_seconds).into(), job, reason]
    }
    let is_used: [bool; 7] = std::array::from_fn(|at| {
        at == 0 || nodes.iter().any(|node| !matches!(cells(node)[at], Cell::Empty))
    });
    let heading = ["participant", "hostname", "task", "state", "lag_seconds", "job", "reason"]
        .map(Cell::Text);
    let keep_used = move |row: [_; 7]| {
        row.into_iter().zip(is_used).filter_map(|(cell, used)| used.then_some(cell)).collect()
    };
    [heading].into_iter().chain(nodes.iter().map(cells)).map(keep_used)
}
