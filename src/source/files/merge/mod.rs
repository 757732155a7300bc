//! Merges two logs into one run, unless that would lose a value. Every value is compared each time, so logs
//! that agree at first become two runs again as soon as they diverge.

mod rounding;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::Arc;

use self::rounding::{LoggedMetric, is_identical, is_same_single};
use super::names;
use crate::model::runs::{Curve, Point, Run, RunState};

/// Curves with different names are taken for one only if they share this many points.
const MIN_FOR_ALIAS: usize = 3;
const MEAN_TOLERANCE: f64 = 1e-6;
/// Metrics with these words describe the schedule. Two logs of one run may both have them.
const SCHEDULE_WORDS: [&str; 5] = ["epoch", "step", "iteration", "lr", "learning"];

/// The formats of two logs to be merged. The first is the primary log (the host), whose names and values are
/// shown. The second (the guest) only adds what the first lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LogRelation {
    /// Two tables of one type, which write equal numbers with equal digits.
    SameFormat,
    /// Any other two whose metrics have the same names.
    OtherFormat,
    /// A table as the primary log, and event files.
    TableAndEvents,
    /// Ultralytics's `results.csv` as the primary log, and its event files.
    Ultralytics,
    TrainerAndEvents,
    /// Trainer's state as the primary log, and a table or an MLflow run.
    TrainerAndTracker,
}

/// Two logs as one run, and the evidence that they are one.
pub struct JoinedLogs {
    pub run: Run,
    /// Some metric other than the epoch has a value in both logs for one round.
    pub shares_values: bool,
    /// Some metric other than the epoch is in both logs, but never for the same round.
    pub has_unrelated_metric: bool,
    /// Some result agrees only in one constant, as two errors that are both 0 so far.
    pub has_constant_result: bool,
}

/// One metric of two logs.
struct JoinedCurve {
    curve: Curve,
    /// The first value that both have, and whether another such value differs from it.
    first_shared: Option<f64>,
    varies: bool,
    /// The secondary log's points that measure a round for a second time, with another result.
    repeated: Vec<Point>,
}

impl LogRelation {
    /// The primary log's name for a metric of the secondary log.
    pub fn host_name(self, name: &str) -> Cow<'_, str> {
        match (self, name.split_once('/')) {
            (Self::TrainerAndEvents, Some(("train", rest))) => rest.into(),
            (Self::TrainerAndEvents, Some((phase @ ("eval" | "test"), rest))) => {
                format!("{phase}_{rest}").into()
            }
            (Self::TableAndEvents, _) => name.strip_prefix("ray/tune/").unwrap_or(name).into(),
            _ => name.into(),
        }
    }

    /// Whether one run can give two values for a round of this metric. `is_at_an_end` is true for the
    /// secondary log's first and last point.
    fn may_repeat(self, name: &str, is_at_an_end: bool) -> bool {
        match self {
            Self::SameFormat => false,
            // Ultralytics writes the best model's results over the last epoch's, but only in event files.
            Self::Ultralytics => true,
            // A step at the border of two epochs can be logged with either.
            _ if name == "epoch" => true,
            // A script may evaluate again after its last step, or when it resumes.
            Self::TrainerAndEvents | Self::TrainerAndTracker => {
                is_at_an_end && (name.starts_with("eval_") || name.starts_with("test_"))
            }
            Self::OtherFormat | Self::TableAndEvents => false,
        }
    }
}

/// Returns `host` plus everything that only `guest` has. `None` if they differ in a value, and so are two
/// runs.
pub fn join(host: &Run, guest: &Run, pair: LogRelation) -> Option<JoinedLogs> {
    let mut joined = JoinedLogs {
        run: host.clone(),
        shares_values: false,
        has_unrelated_metric: false,
        has_constant_result: false,
    };
    let (mut shares_a_loss, mut repeated) = (false, Vec::new());
    for (name, metric) in guest.metrics.iter() {
        let (name, run) = (pair.host_name(name), &mut joined.run);
        let Some(number) = run.metrics.find(&name) else {
            let is_alias = pair != LogRelation::SameFormat
                && host.metrics.iter().any(|(_, own)| is_alias(&own.value, &metric.value));
            if !is_alias {
                // A run that has no room for the metric would lose it.
                let number = run.metrics.find_or_add(&name)?;
                run.metrics[number] = metric.clone();
            }
            continue;
        };
        let own = LoggedMetric::new(host, &run.metrics[number].value);
        let both = join_curves(&own, &LoggedMetric::new(guest, &metric.value), &name, pair)?;
        run.metrics[number].value = both.curve;
        if name != "epoch" {
            let is_shared = both.first_shared.is_some();
            joined.shares_values |= is_shared;
            joined.has_unrelated_metric |= !is_shared && both.repeated.is_empty();
            joined.has_constant_result |= is_shared && !both.varies && !is_schedule(&name);
            shares_a_loss |= is_shared && name.ends_with("loss");
        }
        repeated.extend(both.repeated.into_iter().map(|point| (name.clone(), point)));
    }
    // A second evaluation explains a difference only if the training is known to be the same.
    let is_evaluated_twice = repeated.iter().any(|(name, _)| name != "epoch");
    if is_evaluated_twice && !shares_a_loss && pair != LogRelation::Ultralytics {
        return None;
    }
    for (name, (round, value)) in repeated {
        joined.run.keep_repeated(round, &name, value);
    }
    joined.run = joined.run.settled_copy();
    joined.run.take_balances_of([host, guest]);
    add_description(&mut joined.run, guest, host.newest_round());
    Some(joined)
}

fn is_schedule(name: &str) -> bool {
    names::words(name).all(|word| names::is_one_of(word, &SCHEDULE_WORDS) || word == "rate")
}

fn join_curves(
    host: &LoggedMetric,
    guest: &LoggedMetric,
    name: &str,
    pair: LogRelation,
) -> Option<JoinedCurve> {
    let (own, other) = (host.curve, guest.curve);
    let is_same = |a: f64, b: f64| match pair {
        LogRelation::SameFormat => is_identical(a, b),
        // Means of 32-bit values differ from those of the exact ones in their last digits.
        _ if own.is_averaged() && (a - b).abs() <= MEAN_TOLERANCE * a.abs() => true,
        _ => host.is_same(a, guest, b) || (name == "epoch" && is_same_epoch(a, b)),
    };
    let mut joined =
        JoinedCurve { curve: own.clone(), first_shared: None, varies: false, repeated: Vec::new() };
    let (points, count) = (own.points(), other.points().len());
    let mut cursor = points.cursor();
    for (place, (round, value)) in other.points().iter().enumerate() {
        match cursor.value_at(round) {
            Some(known) if is_same(known, value) => {
                joined.varies |= !is_identical(*joined.first_shared.get_or_insert(known), known);
            }
            Some(_) if pair.may_repeat(name, place == 0 || place + 1 == count) => {
                joined.repeated.push((round, value));
            }
            Some(_) => return None,
            // Ultralytics ends by logging its best model as one more epoch, partly with the values
            // that it had. Results that are really an epoch's reach the table first.
            None if pair == LogRelation::Ultralytics
                && place + 1 == count
                && is_past(own, round) =>
            {
                if points.iter().any(|(_, known)| is_same(known, value)) {
                    continue;
                } else if name.starts_with("metrics/") || name.starts_with("val/") {
                    joined.repeated.push((round, value));
                } else {
                    joined.curve.set(round, value);
                }
            }
            None => joined.curve.set(round, value),
        }
    }
    joined.curve.settle();
    Some(joined)
}

fn is_past(curve: &Curve, round: i64) -> bool {
    curve.last().is_some_and(|(last, _)| last < round)
}

/// Several writers round the epoch to two decimals.
fn is_same_epoch(a: f64, b: f64) -> bool {
    let is_rounded = |epoch: f64| is_same_single(epoch, (epoch * 100.0).round() / 100.0);
    (is_rounded(a) || is_rounded(b)) && (a - b).abs() < 0.005_1
}

/// Whether `other` is `own` or its start under another name, such as `lr` for `learning_rate`.
fn is_alias(own: &Curve, other: &Curve) -> bool {
    let (own, other) = (own.points(), other.points());
    let is_same = |(a, b): (Point, Point)| a.0 == b.0 && is_same_single(a.1, b.1);
    (MIN_FOR_ALIAS..=own.len()).contains(&other.len())
        && !is_identical(other.at(0).1, other.at(other.len() - 1).1)
        && own.iter().zip(other.iter()).all(is_same)
}

/// Adds the secondary log's times, hyperparameters and state. `reached` is the primary log's newest round.
fn add_description(run: &mut Run, guest: &Run, reached: Option<i64>) {
    for (own, other) in [(&mut run.times, &guest.times), (&mut run.durations, &guest.durations)] {
        if own.points().len() < other.points().len() {
            own.clone_from(other);
        }
    }
    run.omissions.add_all(&guest.omissions);
    run.is_table &= guest.is_table;
    guest.last_progress_at.inspect(|&time| run.note_progress(time));
    for (name, value) in guest.params.iter() {
        if !run.params.contains_key(name) {
            Arc::make_mut(&mut run.params).insert(name.clone(), value.clone());
        }
    }
    let (goes_further, other) = (run.newest_round() > reached, &guest.status);
    let status = &mut run.status;
    status.started_at = status.started_at.into_iter().chain(other.started_at).reduce(f64::min);
    status.planned_rounds = status.planned_rounds.or(other.planned_rounds);
    if status.name.is_empty() {
        status.name.clone_from(&other.name);
    }
    let end = other.marked_end();
    let is_news =
        status.marked_end().is_none() || end.is_some_and(|end| end != RunState::Completed);
    if goes_further || is_news {
        status.mark_end(end, other.ended_at);
    }
}
