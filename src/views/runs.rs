//! Runs at a glance, and one curve as a chart needs it.

use serde::Serialize;

use crate::model::runs::{Run, RunState};
use crate::output::{Number, Values};

/// About as many as a chart has pixels.
const CURVE_POINTS: usize = 1_024;

/// A run's state and latest values.
#[derive(Serialize)]
pub struct RunSummary<'a> {
    run: &'a str,
    source: &'static str,
    name: &'a str,
    state: Option<&'static str>,
    reason: Option<&'static str>,
    round: Option<i64>,
    planned_rounds: Option<u64>,
    reports: Option<u64>,
    round_seconds: Option<f64>,
    wait_seconds: Option<f64>,
    /// Only a job whose ranks say which GPUs they have can know it.
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu_hours: Option<f64>,
    values: Values<'a>,
}

pub fn summary(run: &Run) -> RunSummary<'_> {
    let latest = run
        .metrics
        .iter()
        .filter_map(|(name, metric)| Some((name, Number(metric.value.last()?.1))));
    let (status, round) = (&run.status, run.newest_round());
    RunSummary {
        run: &run.id,
        source: run.source(),
        name: &status.name,
        state: status.state.map(RunState::label),
        reason: Some(status.stop_reason).filter(|reason| !reason.is_empty()),
        round,
        planned_rounds: status.planned_rounds,
        reports: round.and_then(|round| run.report_counts.get(round)).map(|count| count as u64),
        round_seconds: run.typical_round_seconds(),
        wait_seconds: run.wait_seconds,
        gpu_hours: run.ranks.as_ref().and_then(|judged| Some(judged.job.gpu_hours()?.0)),
        values: Values(latest.collect()),
    }
}

/// The thinned curve, with `None` where a chart must not bridge a round that lacks this metric.
pub fn curve(run: &Run, metric: &str) -> Vec<(i64, Option<Number>)> {
    let Some(curve) = run.metrics.find(metric).map(|at| &run.metrics[at].value) else {
        return Vec::new();
    };
    let (shown, rounds) = (curve.thinned(CURVE_POINTS, true), run.all_rounds());
    let mut points: Vec<_> =
        shown.iter().map(|&(round, value)| (round, Some(Number(value)))).collect();
    // A metric that most rounds lack, such as a validation every tenth, is missing by design.
    if (rounds.len() / 2 + 1..rounds.len()).contains(&curve.points().len()) {
        let gaps = shown.windows(2).filter_map(|pair| {
            let [from, to] = [0, 1].map(|end| rounds.partition_point(|&round| round < pair[end].0));
            rounds[from..to].iter().find(|&&round| curve.get(round).is_none())
        });
        points.extend(gaps.map(|&round| (round, None)));
        points.sort_by_key(|&(round, _)| round);
    }
    points
}
