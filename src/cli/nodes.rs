//! `swarmscope nodes`.

use std::collections::HashSet;
use std::process::ExitCode;

use clap::{Arg, ArgMatches};
use serde::Serialize;

use super::logging;
use super::output::{Cell, format_arg, to_stdout, write_csv, write_table};
use crate::app::{App, Failure, Purpose};
use crate::batch::{Placement, Stage};
use crate::config::Config;
use crate::runs::Runs;

const NO_SOURCE: &str =
    "no source is given; pass --manta.address, --flower.address, --dask.address or --condor.pool";

#[derive(Default, Serialize)]
struct Node {
    participant: String,
    hostname: Option<String>,
    task: Option<String>,
    state: Option<&'static str>,
    job: Option<String>,
    reason: Option<String>,
}

pub fn args() -> [Arg; 1] {
    [format_arg()]
}

pub fn run(config: Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    logging::start(&config, Some("supervisor"));
    let read = App::new(config, Purpose::Nodes)?.read_once(NO_SOURCE)?;
    let mut nodes = participants(&mut read.runs.lock());
    nodes.extend(read.batch.lock().placements().iter().map(placement));
    // What the other sources gave is still printed when one has failed.
    if read.failure.is_none() || !nodes.is_empty() {
        to_stdout(|out| match matches.get_one::<String>("format").map(String::as_str) {
            Some("json") => writeln!(out, "{:#}", serde_json::json!(nodes)),
            Some("csv") => write_csv(out, rows(&nodes)),
            _ if nodes.is_empty() => writeln!(out, "No participants, workers or waiting jobs."),
            _ => write_table(out, rows(&nodes)),
        })?;
    }
    read.failure.map_or(Ok(ExitCode::SUCCESS), Err)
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
        task: None,
        state: Some(stage.label()),
        job: job.map(|(schedd, job)| format!("{schedd}#{}", job.id)),
        reason,
    }
}

/// The heading and the rows, without the columns that no row has a value in.
fn rows(nodes: &[Node]) -> impl Iterator<Item = Vec<Cell<'_>>> + Clone {
    fn fields(node: &Node) -> [Option<&str>; 6] {
        let Node { participant, hostname, task, state, job, reason } = node;
        [
            Some(participant),
            hostname.as_deref(),
            task.as_deref(),
            *state,
            job.as_deref(),
            reason.as_deref(),
        ]
    }
    let is_used: [bool; 6] =
        std::array::from_fn(|at| at == 0 || nodes.iter().any(|node| fields(node)[at].is_some()));
    let heading = ["participant", "hostname", "task", "state", "job", "reason"].map(Some);
    [heading].into_iter().chain(nodes.iter().map(fields)).map(move |row| {
        let used = row.into_iter().zip(is_used).filter(|&(_, is_used)| is_used);
        used.map(|(field, _)| field.map_or(Cell::Empty, Cell::Text)).collect()
    })
}
