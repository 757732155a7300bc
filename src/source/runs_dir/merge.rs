//! Whether two logs are of one run, and how they become one. Curves are shared, not copied.

use std::borrow::Cow;
use std::sync::Arc;

use crate::model::runs::{Curve, Run, RunState};

const COMPARED_POINTS: usize = 3;
/// How far into a curve to look for rounds that the other has too.
const SEARCHED_POINTS: usize = 1_000;
/// A longer tail is not copied at every change; the curve that has it is taken whole.
const LONGEST_TAIL: usize = 4_096;

/// Gives a metric of one format its name in another.
pub type Rename = fn(&str) -> Cow<'_, str>;

pub fn same_name(name: &str) -> Cow<'_, str> {
    name.into()
}

/// Trainer writes `loss` as `train/loss` in event files, and `eval_loss` as `eval/loss`.
pub fn trainers_name(name: &str) -> Cow<'_, str> {
    match name.split_once('/') {
        Some(("train", rest)) => rest.into(),
        Some((phase @ ("eval" | "test"), rest)) => format!("{phase}_{rest}").into(),
        _ => name.into(),
    }
}

/// Ray Tune writes `loss` as `ray/tune/loss` in event files.
pub fn tunes_name(name: &str) -> Cow<'_, str> {
    name.strip_prefix("ray/tune/").unwrap_or(name).into()
}

pub fn curve<'a>(run: &'a Run, name: &str) -> Option<&'a Curve> {
    Some(&run.metrics[run.metrics.find(name)?].value)
}

/// Event files hold 32 bits, and tables are often rounded.
fn is_close(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-4 * a.abs().max(b.abs()).max(0.5)
}

/// Whether two curves agree in the first rounds that both have. `None` if they have none.
pub fn begin_alike(a: &Curve, b: &Curve) -> Option<bool> {
    let start = |curve: &Curve| curve.points().iter().next().map(|(round, _)| round);
    let (earlier, later) = if start(a) <= start(b) { (a, b) } else { (b, a) };
    let points = later.points().iter().take(SEARCHED_POINTS);
    let shared = points.filter_map(|(round, value)| Some(is_close(earlier.get(round)?, value)));
    shared.take(COMPARED_POINTS).reduce(|all, one| all && one)
}

/// Whether the metrics that both have are the same curves. `None` if they share no name.
pub fn agree(host: &Run, guest: &Run, rename: Rename) -> Option<bool> {
    // A fraction of an epoch is rounded differently by each writer.
    let verdicts =
        guest.metrics.iter().filter(|&(name, _)| name != "epoch").filter_map(|(name, metric)| {
            Some(begin_alike(curve(host, &rename(name))?, &metric.value) == Some(true))
        });
    verdicts.reduce(|all, one| all && one)
}

/// Whether two curves of different names are one, such as `lr` and `learning_rate`.
fn is_double(a: &Curve, b: &Curve) -> bool {
    let shared = a.points().len().min(b.points().len());
    let pair = |place| (a.points().at(place), b.points().at(place));
    let is_same = |place| {
        let (a, b) = pair(place);
        a.0 == b.0 && a.1 as f32 == b.1 as f32
    };
    shared >= COMPARED_POINTS
        && [0, 1, shared / 2, shared - 1].into_iter().all(is_same)
        && pair(0).0.1 != pair(shared - 1).0.1
}

/// Adds what only the guest has: its other metrics, its times and what it says of the run. Where
/// both have a value, the host's stays. With `extends`, the guest's later rounds are added too.
pub fn absorb(host: &mut Run, guest: &Run, rename: Rename, extends: bool) {
    let (reached, own_metrics) = (host.newest_round(), host.metrics.iter().count());
    for (name, metric) in guest.metrics.iter() {
        let name = rename(name);
        if let Some(number) = host.metrics.find(&name) {
            if extends {
                extend(&mut host.metrics[number].value, &metric.value);
            }
        } else if !host
            .metrics
            .iter()
            .take(own_metrics)
            .any(|(_, own)| is_double(&own.value, &metric.value))
            && let Some(number) = host.metrics.find_or_add(&name)
        {
            host.metrics[number] = metric.clone();
        }
    }
    for (own, other) in [(&mut host.times, &guest.times), (&mut host.durations, &guest.durations)] {
        if own.points().len() < other.points().len() {
            own.clone_from(other);
        }
    }
    guest.last_progress_at.inspect(|&time| host.note_progress(time));
    for (name, value) in guest.params.iter() {
        if !host.params.contains_key(name) {
            Arc::make_mut(&mut host.params).insert(name.clone(), value.clone());
        }
    }
    let (goes_further, other) = (host.newest_round() > reached, &guest.status);
    let status = &mut host.status;
    status.started_at = status.started_at.into_iter().chain(other.started_at).reduce(f64::min);
    status.planned_rounds = status.planned_rounds.or(other.planned_rounds);
    if status.name.is_empty() {
        status.name.clone_from(&other.name);
    }
    let end = other.marked_end();
    let is_news =
        status.marked_end().is_none() || end.is_some_and(|end| end != RunState::Completed);
    if goes_further || (extends && is_news) {
        status.mark_end(end, other.ended_at);
    }
}

fn extend(own: &mut Curve, other: &Curve) {
    let points = other.points();
    let after = own.last().map_or(i64::MIN, |(round, _)| round.saturating_add(1));
    let from = points.first_from(after, 0..points.len());
    if points.len() - from > LONGEST_TAIL && from >= own.points().len() {
        own.clone_from(other);
    } else {
        points.range(from..points.len()).for_each(|(round, value)| own.set(round, value));
        own.settle();
    }
}
