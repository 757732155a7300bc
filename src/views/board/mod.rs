//! The page's table of runs: one page of it, searched and sorted, and what the charts need to know
//! of the runs that are picked.

mod columns;
mod labels;
mod memo;
mod search;
#[cfg(test)]
mod tests;
mod upsets;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

pub use self::columns::SortColumn;
pub use self::labels::{Labels, key_of};
pub use self::memo::BoardCache;
use self::upsets::LossAnomalies;
use super::goal::{Goal, is_loss};
use super::groups::{Grouping, RunGroup};
use super::listing::{Page, Paging};
use super::params::ParamJson;
use super::run_list::{RunComparison, RunRow, compare, has_diverged};
use crate::clock::unix_now;
use crate::model::finding::Verdict;
use crate::model::runs::{Run, RunState};
use crate::output::Number;

const MAX_PARAMS: usize = 24;
const MAX_GROUPABLE: usize = 200;
const MAX_METRICS: usize = 200;
/// How many runs or groups are suggested: about as many lines as one can tell apart in a chart.
const SUGGESTED: usize = 8;
/// The page's limit on picked runs.
const MAX_SUGGESTED_RUNS: usize = 200;
/// A run that has ended in trouble gets a notice for this long.
const NOTICE_SECONDS: f64 = 86_400.0;
const NAMED_IN_NOTICE: usize = 3;

/// A request for one page of the table.
pub struct BoardRequest<'a> {
    pub part: Paging,
    /// A metric's name, which may end in `:min` or `:max`. Ignored if no run has it.
    pub metric: Option<String>,
    pub sort: SortColumn,
    pub is_reversed: bool,
    /// If there are any, only the runs with these ids match.
    pub only: Vec<String>,
    /// Hyperparameter names. Any that no run has are ignored.
    pub group_by: &'a [String],
    /// Gives the verdict on a run with participants.
    pub judge: &'a dyn Fn(&Run) -> Verdict,
}

/// One page of the table.
#[derive(Serialize)]
pub struct Board<'a> {
    metric: Option<&'a str>,
    goal: Option<Goal>,
    metrics: Vec<&'a str>,
    /// The hyperparameters that differ among the matching runs.
    params: Vec<String>,
    /// Like `params` but with a higher limit, for the menu of groupings.
    groupable: Vec<String>,
    /// How many of all runs are in each state.
    states: BTreeMap<&'static str, usize>,
    /// The runs to show while the user has picked none.
    suggested: Vec<&'a str>,
    /// The hung, failed and slow runs among those that are live or have just ended.
    troubles: Vec<TroubledRuns<'a>>,
    /// The word for a round: `step`, or `round` if all matching runs are federated.
    unit: &'static str,
    /// A note on how the search was interpreted.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    /// With `group_by`, these take the place of the rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Page<RunGroup<'a>>>,
    #[serde(flatten)]
    page: Page<BoardRow<'a>>,
}

#[derive(Serialize)]
struct TroubledRuns<'a> {
    verdict: Verdict,
    count: usize,
    /// The id and label of the first few runs.
    runs: Vec<(&'a str, Cow<'a, str>)>,
}

#[derive(Serialize)]
struct BoardRow<'a> {
    run: &'a str,
    label: Cow<'a, str>,
    state: Option<&'static str>,
    reason: &'static str,
    diverged: bool,
    verdict: Verdict,
    #[serde(flatten)]
    upsets: LossAnomalies,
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
    params: BTreeMap<&'a str, ParamJson<'a>>,
}

/// A run as the charts need it.
#[derive(Serialize)]
pub struct Picked<'a> {
    run: &'a str,
    label: Cow<'a, str>,
    metrics: Vec<&'a str>,
    revision: String,
    key: String,
    unit: &'static str,
    has_ranks: bool,
    diverged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<&'a str>,
}

pub fn board<'a>(runs: &'a [Arc<Run>], request: &BoardRequest, memo: &mut BoardCache) -> Board<'a> {
    memo.evict_stale();
    let mut by = |metric| compare(runs, metric, &mut |run, at, goal| memo.best(run, at, goal));
    let RunComparison { metric, mut metrics, mut rows } =
        by(request.metric.as_deref()).or_else(|_| by(None)).expect("only a name can be wrong");
    metrics.truncate(MAX_METRICS);
    for (row, run) in rows.iter_mut().zip(runs).filter(|(_, run)| run.members.len() > 0) {
        row.verdict = memo.verdict(run, request.judge);
    }
    let terms = search::terms(&request.part.words);
    let only: HashSet<_> = request.only.iter().map(String::as_str).collect();
    let matches = |row: &&RunRow| {
        (only.is_empty() || only.contains(&*row.run.id))
            && terms.iter().all(|term| search::matches(row, term))
    };
    let mut matching: Vec<_> = rows.iter().filter(matches).collect();
    // A single match has nothing to differ from, so then the hyperparameters of all runs are compared.
    let compared = match matching.len() > 1 && only.is_empty() {
        true => matching.iter().map(|row| &row.run.params).collect(),
        false => Vec::from_iter(runs.iter().map(|run| &run.params)),
    };
    let groupable: Vec<_> = memo.differing(&compared).iter().take(MAX_GROUPABLE).cloned().collect();
    let params: Vec<_> = groupable.iter().take(MAX_PARAMS).cloned().collect();
    let labels = Labels::new(runs);
    columns::sort(&mut matching, &request.sort, request.is_reversed, metric, &labels);
    let mut states = BTreeMap::new();
    rows.iter().flat_map(columns::states).for_each(|one| *states.entry(one).or_default() += 1);
    let groups = grouping(request.group_by, runs).map(|by| by.groups(&matching, metric));
    let by_id: HashMap<_, _> = runs.iter().map(|run| (&*run.id, run)).collect();
    let describe = |row: &RunRow<'a>| line(row, &params, &labels, memo.upsets(by_id[&*row.run.id]));
    Board {
        metric,
        goal: rows.iter().find(|row| row.metric == metric).and_then(|row| row.goal),
        metrics,
        states,
        suggested: groups.as_deref().map_or_else(|| suggested(&rows, metric), runs_of_best_groups),
        troubles: troubles(&rows, &labels),
        unit: unit(matching.iter().all(|row| row.run.counts_rounds())),
        hint: search::hint(&rows, &terms, !matching.is_empty()),
        page: match groups {
            Some(_) => Paging::new("", 0, 0).of(rows.len(), matching).map(describe),
            None => request.part.of(rows.len(), matching).map(describe),
        },
        groups: groups.map(|mut all| {
            columns::sort_groups(&mut all, &request.sort, request.is_reversed);
            request.part.of(all.len(), all)
        }),
        params,
        groupable,
    }
}

fn unit(counts_rounds: bool) -> &'static str {
    if counts_rounds { "round" } else { "step" }
}

fn grouping<'a>(names: &[String], runs: &'a [Arc<Run>]) -> Option<Grouping<'a>> {
    let known =
        |name: &String| runs.iter().find_map(|run| Some(&**run.params.get_key_value(name)?.0));
    Some(Grouping(names.iter().filter_map(known).collect())).filter(|own| !own.0.is_empty())
}

fn troubles<'a>(rows: &[RunRow<'a>], labels: &Labels) -> Vec<TroubledRuns<'a>> {
    let is_recent = |run: &Run| {
        let ended_at = run.status.ended_at.or(run.last_progress_at);
        !run.has_ended() || ended_at.is_some_and(|time| unix_now() - time < NOTICE_SECONDS)
    };
    let trouble = |verdict| {
        let all =
            Vec::from_iter(rows.iter().filter(|row| row.verdict == verdict && is_recent(row.run)));
        let named = all.iter().take(NAMED_IN_NOTICE).map(|row| (&*row.run.id, labels.of(row.run)));
        (!all.is_empty()).then(|| TroubledRuns { verdict, count: all.len(), runs: named.collect() })
    };
    [Verdict::Hung, Verdict::Failed, Verdict::Slow].into_iter().filter_map(trouble).collect()
}

fn line<'a>(
    row: &RunRow<'a>,
    params: &[String],
    labels: &Labels,
    upsets: LossAnomalies,
) -> BoardRow<'a> {
    let RunRow { run, diverged, verdict, seconds_left, metric, best, best_round, last, .. } = *row;
    let params = params.iter().filter_map(|name| run.params.get_key_value(name));
    BoardRow {
        run: &run.id,
        label: labels.of(run),
        state: run.status.state.map(RunState::label),
        reason: run.status.stop_reason,
        diverged,
        verdict,
        upsets,
        incomplete: run.omissions.first(),
        set_aside: run.set_aside_remark(),
        round: run.newest_round(),
        planned_rounds: run.status.planned_rounds,
        seconds_left,
        metric,
        best,
        best_round,
        last,
        params: params.map(|(name, value)| (&**name, ParamJson(value))).collect(),
    }
}

/// The ids of the runs to suggest: live before ended, hung ones first in each, and otherwise best first.
fn suggested<'a>(rows: &[RunRow<'a>], metric: Option<&str>) -> Vec<&'a str> {
    let mut rows = Vec::from_iter(rows);
    columns::sort_by_standing(&mut rows, metric, false);
    rows.sort_by_key(|row| (row.run.has_ended(), row.verdict != Verdict::Hung));
    rows.into_iter().take(SUGGESTED).map(|row| &*row.run.id).collect()
}

/// The runs of the best groups. Groups are taken whole, or a chart's mean would differ from the table's.
fn runs_of_best_groups<'a>(groups: &[RunGroup<'a>]) -> Vec<&'a str> {
    let mut runs = Vec::new();
    for group in groups.iter().take(SUGGESTED) {
        if runs.is_empty() || runs.len() + group.runs.len() <= MAX_SUGGESTED_RUNS {
            runs.extend(group.runs.iter().take(MAX_SUGGESTED_RUNS));
        }
    }
    runs
}

/// Describes the runs with these ids, in the order given. Unknown ids are skipped.
pub fn picked<'a>(
    runs: &'a [Arc<Run>],
    ids: &[String],
    group_by: &[String],
    memo: &mut BoardCache,
) -> Vec<Picked<'a>> {
    let grouping = grouping(group_by, runs);
    memo.evict_stale();
    let labels = Labels::new(runs);
    let by_id: HashMap<_, _> = runs.iter().map(|run| (&*run.id, run)).collect();
    let describe = |&run: &&'a Arc<Run>| {
        let logged = run.metrics.iter().filter(|(_, metric)| metric.value.last().is_some());
        Picked {
            run: &run.id,
            label: labels.of(run),
            metrics: logged.map(|(name, _)| name).collect(),
            revision: format!("{:016x}", memo.revision(run)),
            key: key_of(run),
            unit: unit(run.counts_rounds()),
            has_ranks: run.ranks.is_some(),
            diverged: has_diverged(run, is_loss, None),
            group: grouping.as_ref().map(|by| by.label(run)),
            incomplete: run.omissions.first(),
        }
    };
    ids.iter().filter_map(|id| by_id.get(&**id)).map(describe).collect()
}
