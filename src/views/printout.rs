//! The output of `runs`, `rounds` and `nodes`. A command builds it from its own sources, or asks a
//! running exporter for it.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::groups::{self, Grouping};
use super::nodes::{self, Node};
use super::{participant_rounds, rounds, run_list, run_table, spread};
use crate::model::batch::SharedBatch;
use crate::model::runs::history::MAX_VALUES;
use crate::model::runs::{Run, Snapshot, choose_runs};
use crate::output::{Format, Screen};

/// The minimum number of lines for one run's rounds under `--watch`.
const LINES_FOR_A_RUN: usize = 7;
const MAX_REMARKS: usize = 5;

/// Which list is wanted.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ListKind {
    Runs,
    Rounds,
    Participants,
    Spread,
    Nodes,
}

/// A command's options, which are also the parameters of `/api/v1/printout`.
#[derive(Clone, Deserialize, Serialize)]
pub struct PrintoutRequest {
    pub view: ListKind,
    pub format: Format,
    pub run: Option<String>,
    pub sort: Option<String>,
    /// Comma-separated hyperparameter names.
    pub group_by: Option<String>,
    pub target: Option<String>,
    /// Runs that a limit has thinned or cut are printed too.
    #[serde(default)]
    pub partial: bool,
    /// The printout is redrawn, as with `--watch`.
    #[serde(default)]
    pub watch: bool,
    /// The terminal's size in characters, if there is one.
    pub width: Option<usize>,
    pub height: Option<usize>,
}

impl PrintoutRequest {
    fn grouping<'a>(&self, all: &'a Snapshot) -> Result<Option<Grouping<'a>>, String> {
        if all.runs.is_empty() {
            return Ok(None);
        }
        let names = self.group_by.as_ref();
        let runs = all.runs.iter().map(|run| &**run);
        names.map(|own| Grouping::new(own.split(',').map(str::trim), runs)).transpose()
    }
}

/// A request together with the data to print.
pub struct Printout {
    request: PrintoutRequest,
    all: Snapshot,
    nodes: Vec<Node>,
    /// For each run that lacks values, the reason.
    incomplete: Vec<String>,
    /// A remark for each run that has many values set aside. Such runs are still printed.
    remarks: Vec<String>,
}

impl Printout {
    /// Fails if an option names an unknown run, metric or hyperparameter.
    pub fn new(
        request: PrintoutRequest,
        mut all: Snapshot,
        batch: &SharedBatch,
    ) -> Result<Self, String> {
        if let Some(wanted) = &request.run {
            let runs = Vec::from_iter(&all.runs);
            let chosen = choose_runs(&runs, wanted, |run| (&run.id, &run.status.name))?;
            all.runs = chosen.into_iter().cloned().collect();
        }
        let (mut nodes, mut incomplete, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
        match request.view {
            ListKind::Runs => {
                run_list::check(&all.runs, request.sort.as_deref(), request.target.as_deref())?;
                request.grouping(&all)?;
            }
            ListKind::Nodes if request.run.is_some() => nodes = nodes::of_runs(&all),
            ListKind::Nodes => nodes = nodes::list(&all, batch),
            ListKind::Rounds | ListKind::Participants | ListKind::Spread => {
                if let Some(height) = request.height
                    && request.watch
                {
                    // Active runs come first, so they are the ones kept.
                    all.runs.truncate((height / LINES_FOR_A_RUN).max(1));
                }
                all.runs.retain(|run| {
                    let why = why_incomplete(run, request.view);
                    let is_kept = why.is_none() || request.partial;
                    incomplete.extend(why);
                    remarks.extend(
                        run.set_aside_remark().map(|remark| format!("in run {}, {remark}", run.id)),
                    );
                    is_kept
                });
            }
        }
        Ok(Self { request, all, nodes, incomplete, remarks })
    }

    pub fn is_empty(&self) -> bool {
        if self.request.view == ListKind::Nodes {
            self.nodes.is_empty()
        } else {
            self.all.runs.is_empty()
        }
    }

    /// Warnings about the values that are not printed.
    pub fn warnings(&self) -> Vec<String> {
        let more = self
            .remarks
            .len()
            .checked_sub(MAX_REMARKS + 1)
            .map(|count| format!("many values are also not shown in {} more runs", count + 1));
        self.incomplete
            .iter()
            .chain(self.remarks.iter().take(MAX_REMARKS))
            .cloned()
            .chain(more)
            .collect()
    }

    /// The error that follows the printout if incomplete runs were left out of it.
    pub fn shortfall(&self) -> Option<String> {
        if self.request.partial {
            return None;
        }
        let first = self.incomplete.iter().min()?;
        let left_out = match self.incomplete.len() {
            1 => "It is not printed".to_owned(),
            count => format!("{count} such runs are not printed"),
        };
        Some(format!("{first}. {left_out}; add --partial to print what is left"))
    }

    pub fn write(&self, out: &mut dyn Write, screen: Option<Screen>) -> io::Result<()> {
        let (format, sort) = (self.request.format, self.request.sort.as_deref());
        let mut runs = Vec::from_iter(self.all.runs.iter().map(|run| &**run));
        runs.sort_by_key(|run| &run.id);
        match self.request.view {
            ListKind::Runs => {
                let list = run_list::list(&self.all.runs, sort, self.request.target.as_deref())
                    .map_err(io::Error::other)?;
                let Some(grouping) = self.request.grouping(&self.all).map_err(io::Error::other)?
                else {
                    return run_table::write(out, &list, format, screen);
                };
                let groups = grouping.groups(&Vec::from_iter(&list.rows), list.metric);
                groups::table::write(out, &grouping, &groups, format, screen)
            }
            ListKind::Rounds => {
                rounds::write(out, &runs, &rounds::RoundFilter::all(), format, screen)
            }
            ListKind::Participants => participant_rounds::write(out, &runs, format, screen),
            ListKind::Spread => spread::write(out, &runs, format, screen),
            ListKind::Nodes => nodes::write(out, &self.nodes, format, screen),
        }
    }
}

fn why_incomplete(run: &Run, view: ListKind) -> Option<String> {
    let is_cut = view != ListKind::Rounds && (run.history.is_cut || run.timing.splits.is_cut);
    rounds::RoundFilter::all().why_incomplete(run).or_else(|| {
        is_cut.then(|| {
            format!(
                "run {} is incomplete: its participants have over {MAX_VALUES} values, so only \
                 those of the newest rounds are kept",
                run.id
            )
        })
    })
}
