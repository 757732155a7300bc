//! The page's table of runs: one page of it, searched and sorted, and what the charts need to know
//! of the runs that are picked.

mod columns;
mod memo;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

pub use self::columns::Column;
pub use self::memo::Memo;
use super::goal::Goal;
use super::listing::{Page, Part};
use super::params::Value;
use super::run_list::{Comparison, Row, compare};
use crate::model::runs::{Run, RunState};
use crate::output::Number;

const MOST_PARAMS: usize = 24;
const MOST_METRICS: usize = 200;
/// About as many lines as one can tell apart in a chart.
const SUGGESTED: usize = 8;
const SHORT_ID: usize = 8;

/// What a page asks for.
pub struct Request {
    pub part: Part,
    /// A metric's name, which may end in `:min` or `:max`. One that no run has is passed over.
    pub metric: Option<String>,
    pub sort: Column,
    pub is_reversed: bool,
    /// If there are any, only the runs with these ids match.
    pub only: Vec<String>,
}

/// One page of the table.
#[derive(Serialize)]
pub struct Board<'a> {
    metric: Option<&'a str>,
    goal: Option<Goal>,
    metrics: Vec<&'a str>,
    /// The hyperparameters that differ among the matching runs.
    params: Vec<String>,
    /// How many of all runs are in each state.
    states: BTreeMap<&'static str, usize>,
    /// What to show to one who has picked nothing.
    suggested: Vec<&'a str>,
    #[serde(flatten)]
    page: Page<Line<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    run: &'a str,
    label: Cow<'a, str>,
    state: Option<&'static str>,
    reason: &'static str,
    diverged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    set_aside: Option<String>,
    round: Option<i64>,
    planned_rounds: Option<u64>,
    seconds_left: Option<f64>,
    metric: Option<&'a str>,
    best: Option<f64>,
    best_round: Option<i64>,
    last: Option<Number>,
    params: BTreeMap<&'a str, Value<'a>>,
}

/// A run as the charts need it.
#[derive(Serialize)]
pub struct Picked<'a> {
    run: &'a str,
    label: Cow<'a, str>,
    metrics: Vec<&'a str>,
    revision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<&'a str>,
}

pub fn board<'a>(runs: &'a [Arc<Run>], request: &Request, memo: &mut Memo) -> Board<'a> {
    memo.forget_the_changed();
    let mut by = |metric| compare(runs, metric, &mut |run, at, goal| memo.best(run, at, goal));
    let Comparison { metric, mut metrics, rows } =
        by(request.metric.as_deref()).or_else(|_| by(None)).expect("only a name can be wrong");
    metrics.truncate(MOST_METRICS);
    let only: HashSet<_> = request.only.iter().map(String::as_str).collect();
    let matches = |row: &&Row| {
        (only.is_empty() || only.contains(&*row.run.id))
            && request.part.words.iter().all(|word| columns::matches(row, word))
    };
    let mut matching: Vec<_> = rows.iter().filter(matches).collect();
    // One run differs from nothing, so it is set against all.
    let compared = match matching.len() > 1 && only.is_empty() {
        true => matching.iter().map(|row| &row.run.params).collect(),
        false => Vec::from_iter(runs.iter().map(|run| &run.params)),
    };
    let params: Vec<_> = memo.differing(&compared).iter().take(MOST_PARAMS).cloned().collect();
    let labels = Labels::new(runs);
    columns::sort(&mut matching, &request.sort, request.is_reversed, metric, &labels);
    let mut states = BTreeMap::new();
    rows.iter().filter_map(columns::state).for_each(|one| *states.entry(one).or_default() += 1);
    Board {
        metric,
        goal: rows.iter().find(|row| row.metric == metric).and_then(|row| row.goal),
        metrics,
        states,
        suggested: suggested(&rows, metric),
        page: request.part.of(rows.len(), matching).map(|row| line(row, &params, &labels)),
        params,
    }
}

fn line<'a>(row: &Row<'a>, params: &[String], labels: &Labels) -> Line<'a> {
    let Row { run, diverged, seconds_left, metric, best, best_round, last, .. } = *row;
    let params = params.iter().filter_map(|name| run.params.get_key_value(name));
    Line {
        run: &run.id,
        label: labels.of(run),
        state: run.status.state.map(RunState::label),
        reason: run.status.stop_reason,
        diverged,
        incomplete: run.omissions.first(),
        set_aside: run.set_aside_remark(),
        round: run.newest_round(),
        planned_rounds: run.status.planned_rounds,
        seconds_left,
        metric,
        best,
        best_round,
        last,
        params: params.map(|(name, value)| (&**name, Value(value))).collect(),
    }
}

/// The newest of those that have not ended, and then the best.
fn suggested<'a>(rows: &[Row<'a>], metric: Option<&str>) -> Vec<&'a str> {
    let (mut ended, live): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.run.has_ended());
    columns::sort_by_standing(&mut ended, metric, false);
    live.into_iter().chain(ended).take(SUGGESTED).map(|row| &*row.run.id).collect()
}

/// Those of the ids that a run has, in the order given.
pub fn picked<'a>(runs: &'a [Arc<Run>], ids: &[String], memo: &mut Memo) -> Vec<Picked<'a>> {
    memo.forget_the_changed();
    let labels = Labels::new(runs);
    let by_id: HashMap<_, _> = runs.iter().map(|run| (&*run.id, run)).collect();
    let describe = |&run: &&'a Arc<Run>| {
        let logged = run.metrics.iter().filter(|(_, metric)| metric.value.last().is_some());
        Picked {
            run: &run.id,
            label: labels.of(run),
            metrics: logged.map(|(name, _)| name).collect(),
            revision: format!("{:016x}", memo.revision(run)),
            incomplete: run.omissions.first(),
        }
    };
    ids.iter().filter_map(|id| by_id.get(&**id)).map(describe).collect()
}

/// What to call each run, so that no two are called the same.
pub struct Labels<'a>(HashMap<&'a str, usize>);

impl<'a> Labels<'a> {
    pub fn new(runs: &'a [Arc<Run>]) -> Self {
        let mut namesakes = HashMap::new();
        runs.iter().for_each(|run| *namesakes.entry(&*run.status.name).or_default() += 1);
        Self(namesakes)
    }

    pub fn of<'b>(&self, run: &'b Run) -> Cow<'b, str> {
        let (id, name) = (&*run.id, &*run.status.name);
        // A job's name is only its script's, with which its id begins.
        if name.is_empty() || run.ranks.is_some() {
            return id.into();
        }
        if self.0.get(name) == Some(&1) {
            return name.into();
        }
        let end = id.rsplit('/').next().unwrap_or(id);
        let is_random = end.len() >= 32 && end.bytes().all(|c| c.is_ascii_hexdigit() || c == b'-');
        match is_random {
            true => format!("{name} · {}", &end[..SHORT_ID]).into(),
            false if id.contains(name) => id.into(),
            false => format!("{name} · {id}").into(),
        }
    }
}
