//! Runs side by side: how far each is, its best and last value, and how their settings differ.

use std::cmp::{Ordering, Reverse};
use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::goal::{Goal, is_loss, precedence};
use super::params::{self, AsJson};
use super::runs::{RunSummary, summary};
use super::target::{self, MetricTarget, Reached};
use crate::model::finding::Verdict;
use crate::model::runs::{Curve, Point, Run, RunState};
use crate::output::Number;

const TIMED_ROUNDS: usize = 20;
const NAMES_IN_MESSAGE: usize = 20;

/// Some runs, compared.
pub struct RunList<'a> {
    /// The metric that runs are compared by. Unless it was requested, a run without it shows its own main
    /// metric.
    pub metric: Option<&'a str>,
    /// The hyperparameters that differ, most informative first.
    pub differing: Vec<&'a str>,
    pub rows: Vec<RunRow<'a>>,
}

/// One run in the list.
#[derive(Serialize)]
pub struct RunRow<'a> {
    #[serde(skip)]
    pub run: &'a Run,
    #[serde(flatten)]
    summary: RunSummary<'a>,
    pub seconds_left: Option<f64>,
    /// The last value of `metric` or of a loss is NaN or infinite.
    pub diverged: bool,
    pub metric: Option<&'a str>,
    pub goal: Option<Goal>,
    pub best: Option<f64>,
    pub best_round: Option<i64>,
    pub last: Option<Number>,
    /// `Unknown` for a run with participants, until the caller fills it in.
    #[serde(skip)]
    pub verdict: Verdict,
    #[serde(flatten)]
    pub target: Option<Reached>,
    params: AsJson<'a>,
}

/// Facts about one metric name, computed once for all the runs that have it.
struct MetricFacts {
    runs: usize,
    precedence: (u8, u8),
    goal: Option<Goal>,
    is_loss: bool,
}

type FactsByMetric<'a> = HashMap<&'a str, MetricFacts, foldhash::fast::RandomState>;

/// Runs in the order given, each with its values of one metric.
pub struct RunComparison<'a> {
    pub metric: Option<&'a str>,
    /// All metrics that the runs could be compared by, most informative first.
    pub metrics: Vec<&'a str>,
    pub rows: Vec<RunRow<'a>>,
}

/// Gives [`best_point`] for the run's metric with this number.
pub type FindBest<'a> = dyn FnMut(&Arc<Run>, usize, Goal) -> Option<Point> + 'a;

/// Lists the runs in the order given, or best first by `sort`: a metric's name, which may end in `:min` or
/// `:max`. `target` is `METRIC=VALUE`, and also sets the list's metric if there is no `sort`.
pub fn list<'a>(
    runs: &'a [Arc<Run>],
    sort: Option<&str>,
    target: Option<&str>,
) -> Result<RunList<'a>, String> {
    let wanted = target.map(target::parse).transpose()?.filter(|_| !runs.is_empty());
    let target =
        wanted.as_ref().map(|(name, value)| find_target(runs, name, *value)).transpose()?;
    let metric = sort.or(wanted.as_ref().map(|(name, _)| &**name));
    let RunComparison { metric, mut rows, .. } =
        compare(runs, metric, &mut |run, at, goal| best_point(run, at, goal))?;
    rows.iter_mut().for_each(|row| row.target = target.as_ref().map(|own| own.reached_by(row.run)));
    if sort.is_some() {
        rows.sort_by(RunRow::by_standing);
    }
    Ok(RunList { metric, differing: params::differing(runs.iter().map(|run| &*run.params)), rows })
}

/// Fails as [`list`] would, without reading any curve.
pub fn check(runs: &[Arc<Run>], sort: Option<&str>, target: Option<&str>) -> Result<(), String> {
    if let Some((name, value)) = target.map(target::parse).transpose()?
        && !runs.is_empty()
    {
        find_target(runs, &name, value)?;
    }
    compare(runs, sort, &mut |_, _, _| None).map(drop)
}

fn find_target<'a>(
    runs: &'a [Arc<Run>],
    name: &str,
    value: f64,
) -> Result<MetricTarget<'a>, String> {
    let (metric, goal) = find(name, &names_of(runs), "--target")?;
    let goal = goal.or(Goal::of(metric)).ok_or_else(|| {
        format!("`{metric}` does not say whether lower or higher is better; give --target {metric}:min={value} or {metric}:max={value}")
    })?;
    Ok(MetricTarget { metric, goal, value })
}

/// The finite values, without the losses that Trainer logged too low.
pub fn sound_points(run: &Run, metric: usize) -> impl Iterator<Item = Point> {
    let is_a_loss = is_loss(run.metrics.name(metric));
    let norms = gradient_norms(run);
    let is_sound = move |&(place, point): &(usize, Point)| {
        point.1.is_finite()
            && !(is_a_loss
                && (stands_for_nan(point, &norms) || run.is_understated_loss(metric, place)))
    };
    run.metrics[metric].value.points().iter().enumerate().filter(is_sound).map(|(_, point)| point)
}

pub fn best_point(run: &Run, metric: usize, goal: Goal) -> Option<Point> {
    sound_points(run, metric).min_by(|a, b| cost(a.1, goal).total_cmp(&cost(b.1, goal)))
}

/// Whether the last value of a loss, or of the metric `listed`, is NaN or infinite.
pub fn has_diverged(run: &Run, is_loss: impl Fn(&str) -> bool, listed: Option<&str>) -> bool {
    let norms = gradient_norms(run);
    let mut lasts = run.metrics.iter().filter_map(|(name, one)| Some((name, one.value.last()?)));
    lasts.any(|(name, last)| match last.1.is_finite() {
        true => stands_for_nan(last, &norms) && is_loss(name),
        false => Some(name) == listed || is_loss(name),
    })
}

fn gradient_norms(run: &Run) -> Vec<&Curve> {
    let norms = run.metrics.iter().filter(|(name, _)| name.ends_with("grad_norm"));
    norms.map(|(_, metric)| &metric.value).collect()
}

/// Whether a loss is 0 while a gradient norm is not finite. Trainer logs a NaN loss as 0. The readers of its
/// own formats restore the NaN, but a table exported from them still has the 0.
fn stands_for_nan((round, loss): Point, norms: &[&Curve]) -> bool {
    loss == 0.0 && norms.iter().any(|norm| norm.get(round).is_some_and(|norm| !norm.is_finite()))
}

fn names_of(runs: &[Arc<Run>]) -> FactsByMetric<'_> {
    let mut names = FactsByMetric::default();
    for (name, _) in runs.iter().flat_map(|run| last_values(run)) {
        let new = || MetricFacts {
            runs: 0,
            precedence: precedence(name),
            goal: Goal::of(name),
            is_loss: is_loss(name),
        };
        names.entry(name).or_insert_with(new).runs += 1;
    }
    names
}

pub fn compare<'a>(
    runs: &'a [Arc<Run>],
    sort: Option<&str>,
    find_best: &mut FindBest,
) -> Result<RunComparison<'a>, String> {
    let names = names_of(runs);
    let asked = match sort {
        Some(sort) if !runs.is_empty() => Some(find(sort, &names, "--sort")?),
        _ => None,
    };
    let metrics = ranked(&names);
    let metric = asked.map(|(name, _)| name).or(metrics.first().copied());
    let row = |run: &'a Arc<Run>| {
        let own = || last_values(run).map(|(name, _)| name);
        let shown = match own().find(|&name| Some(name) == metric) {
            None if asked.is_none() => leading(own(), &names),
            found => found,
        };
        let goal = shown.and_then(|name| asked.and_then(|(_, goal)| goal).or(names[name].goal));
        RunRow::new(run, shown, goal, &names, find_best)
    };
    Ok(RunComparison { metric, metrics, rows: runs.iter().map(row).collect() })
}

fn last_values(run: &Run) -> impl Iterator<Item = (&str, f64)> {
    run.metrics.iter().filter_map(|(name, metric)| Some((name, metric.value.last()?.1)))
}

fn rank<'a>(name: &'a str, names: &FactsByMetric) -> impl Ord + use<'a> {
    let known = &names[name];
    (known.precedence, Reverse(known.runs), name.len(), name)
}

fn ranked<'a>(names: &FactsByMetric<'a>) -> Vec<&'a str> {
    let mut all: Vec<_> = names.keys().copied().collect();
    all.sort_by_cached_key(|name| rank(name, names));
    all
}

fn leading<'a>(among: impl Iterator<Item = &'a str>, names: &FactsByMetric) -> Option<&'a str> {
    among.min_by_key(|name| rank(name, names))
}

fn find<'a>(
    sort: &str,
    names: &FactsByMetric<'a>,
    flag: &str,
) -> Result<(&'a str, Option<Goal>), String> {
    let (wanted, goal) = match sort.rsplit_once(':') {
        _ if names.contains_key(sort) => (sort, None),
        Some((name, "min")) => (name, Some(Goal::Min)),
        Some((name, "max")) => (name, Some(Goal::Max)),
        _ => (sort, None),
    };
    let all = || names.keys().copied();
    let found = all()
        .find(|&name| name == wanted)
        .or_else(|| leading(all().filter(|name| name.eq_ignore_ascii_case(wanted)), names));
    let ending = format!("/{wanted}");
    let mut shortened = Vec::from_iter(all().filter(|name| name.ends_with(&ending)));
    shortened.sort_unstable();
    if found.is_none() && shortened.len() > 1 {
        return Err(format!(
            "several metrics match `{wanted}`; give {flag} one of: {}",
            shortened.join(", ")
        ));
    }
    found.or(shortened.pop()).map(|name| (name, goal)).ok_or_else(|| {
        let mut known = ranked(names);
        known.truncate(NAMES_IN_MESSAGE);
        match known.is_empty() {
            true => format!("no run has a value of `{wanted}`, or of any metric yet"),
            false => format!("no run has `{wanted}`; give {flag} one of: {}", known.join(", ")),
        }
    })
}

impl<'a> RunRow<'a> {
    fn new(
        run: &'a Arc<Run>,
        metric: Option<&'a str>,
        goal: Option<Goal>,
        names: &FactsByMetric,
        find_best: &mut FindBest,
    ) -> Self {
        let number = metric.and_then(|name| run.metrics.find(name));
        let curve = number.map(|at| &run.metrics[at].value);
        let best = number.zip(goal).and_then(|(at, goal)| find_best(run, at, goal));
        let diverged = has_diverged(run, |name| names[name].is_loss, metric);
        let verdict = match &run.ranks {
            Some(judged) => judged.verdict,
            None if run.status.state == Some(RunState::Failed) => Verdict::Failed,
            None => Verdict::Unknown,
        };
        Self {
            run,
            summary: summary(run),
            seconds_left: seconds_left(run),
            diverged,
            verdict,
            target: None,
            metric,
            goal,
            best: best.map(|(_, value)| value),
            best_round: best.map(|(round, _)| round),
            last: curve.and_then(|curve| Some(Number(curve.last()?.1))),
            params: AsJson(&run.params),
        }
    }

    pub fn by_standing(&self, other: &Self) -> Ordering {
        let ((own_group, own), (other_group, other)) = (self.standing(), other.standing());
        own_group.cmp(&other_group).then(own.total_cmp(&other))
    }

    /// A sort key, lowest best: normal runs, then diverged ones, then those without a value. Without a goal
    /// there is no best value, so the last one is used.
    fn standing(&self) -> (u8, f64) {
        let Some(Number(last)) = self.last else { return (2, 0.0) };
        let value = match self.goal {
            Some(goal) => self.best.map(|best| cost(best, goal)),
            None => Some(last).filter(|last| last.is_finite()),
        };
        (self.diverged.into(), value.unwrap_or(f64::INFINITY))
    }
}

fn cost(value: f64, goal: Goal) -> f64 {
    if goal == Goal::Min { value } else { -value }
}

/// Estimates the seconds left at the recent pace. Each duration covers the span since the previous logged
/// round, which may be many steps earlier.
fn seconds_left(run: &Run) -> Option<f64> {
    if run.status.state != Some(RunState::Running) {
        return None;
    }
    let to_go = run.status.planned_rounds? as f64 - run.newest_round()? as f64;
    let logged_before = |round: i64| {
        let curves =
            run.metrics.iter().map(|(_, metric)| &metric.value).chain([&run.report_counts]);
        let before =
            curves.filter_map(|curve| curve.points().iter().rfind(|(own, _)| *own < round));
        before.map(|(own, _)| own).max()
    };
    let (mut seconds, mut rounds) = (0.0, 0.0);
    for (round, took) in run.durations.points().iter().rev().take(TIMED_ROUNDS) {
        if let Some(before) = logged_before(round) {
            (seconds, rounds) = (seconds + took, rounds + (round as f64 - before as f64));
        }
    }
    (rounds > 0.0 && to_go > 0.0).then(|| (to_go * seconds / rounds).round())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Skips;

    #[test]
    fn time_left_allows_for_steps_that_are_not_logged() {
        let mut run = Run::draft("run".into(), Skips::new("test"));
        (run.status.planned_rounds, run.status.state) = (Some(1000), Some(RunState::Running));
        [50, 100, 150, 200].into_iter().for_each(|step| run.set_value(step, "loss", 1.0));
        assert_eq!(seconds_left(&run.settled_copy()), None);
        [100, 200].into_iter().for_each(|step| run.set_duration(step, 25.0));
        assert_eq!(seconds_left(&run.settled_copy()), Some(400.0));
        run.status.state = Some(RunState::Stopped);
        assert_eq!(seconds_left(&run.settled_copy()), None);
    }
}
