//! Runs at a glance.

use serde::Serialize;

use crate::model::runs::{Run, RunState};
use crate::output::{MetricValues, Number};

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
    /// Known only for a job whose ranks report their GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu_hours: Option<f64>,
    /// Why the run lacks values that its source has.
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<&'a str>,
    values: MetricValues<'a>,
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
        incomplete: run.omissions.first(),
        values: MetricValues(latest.collect()),
    }
}
