//! A run's cost of reaching a target value of a metric.

use serde::Serialize;

use super::curves::seconds_until;
use super::goal::Goal;
use super::run_list::sound_points;
use crate::model::runs::Run;

/// A value of a metric, to be reached from above or from below.
pub struct MetricTarget<'a> {
    pub metric: &'a str,
    pub goal: Goal,
    pub value: f64,
}

/// The cost up to the first round that reached a target. All are `None` for a run that never did.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Reached {
    pub target_round: Option<i64>,
    /// Seconds since the run's start, if the source has times.
    pub target_seconds: Option<f64>,
    /// Bytes sent and received by the server, if the source counts them.
    pub target_bytes: Option<u64>,
}

/// Splits `METRIC=VALUE` into the metric as `--sort` takes it, and the value.
pub fn parse(text: &str) -> Result<(String, f64), String> {
    let parsed = text.rsplit_once('=').and_then(|(name, value)| {
        let name = name.trim();
        let name = match (name.strip_suffix('<'), name.strip_suffix('>')) {
            (Some(name), _) => format!("{}:min", name.trim()),
            (_, Some(name)) => format!("{}:max", name.trim()),
            _ => name.to_owned(),
        };
        Some((name, value.trim().parse().ok().filter(|own: &f64| own.is_finite())?))
    });
    parsed
        .ok_or_else(|| format!("--target `{text}` is not METRIC=NUMBER; write it as accuracy=0.9"))
}

impl MetricTarget<'_> {
    pub fn reached_by(&self, run: &Run) -> Reached {
        // An event file keeps 0.9 as the nearest 32-bit float, which is just below it.
        let is_reached = |value: f64| {
            value == f64::from(self.value as f32)
                || if self.goal == Goal::Min { value <= self.value } else { value >= self.value }
        };
        let metric = run.metrics.find(self.metric);
        let first = metric.and_then(|at| sound_points(run, at).find(|point| is_reached(point.1)));
        let Some((round, _)) = first else { return Reached::default() };
        let bytes = run.round_bytes.values().flat_map(|curve| curve.points().iter());
        let bytes = bytes.filter(|point| point.0 <= round).map(|(_, bytes)| bytes as u64);
        Reached {
            target_round: Some(round),
            target_seconds: seconds_until(run, round),
            target_bytes: (!run.round_bytes.is_empty()).then(|| bytes.sum()),
        }
    }
}
