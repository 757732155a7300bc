//! The limit on a run's size, and the record of what any limit has taken from a run.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::curve::Curve;
use super::run::Run;

/// A run with more values than this is permanently thinned. A value takes 4 to 16 bytes.
pub const MAX_VALUES: usize = 100_000_000;
/// A value may bring seven more points: its time, duration, count of reports, extremes and means.
const POINTS_FOR_A_VALUE: usize = 8;
/// Counting a run's points visits every curve, so at least this many are added between two counts.
const MIN_POINTS_BETWEEN_COUNTS: usize = 4_096;

pub(super) const METRIC_LIMIT: &str = "metric_limit";

/// Why a run lacks values that its source has: an explanation for each reason.
#[derive(Clone, Default)]
pub struct Omissions(BTreeMap<&'static str, String>);

impl Omissions {
    /// `explanation` completes the sentence "The run is incomplete: ...". Only the first for each
    /// reason is kept.
    pub fn add(&mut self, reason: &'static str, explanation: impl Display) {
        self.0.entry(reason).or_insert_with(|| explanation.to_string());
    }

    pub fn add_all(&mut self, other: &Self) {
        other.0.iter().for_each(|(reason, explanation)| self.add(reason, explanation));
    }

    pub(super) fn remove(&mut self, reason: &str) {
        self.0.remove(reason);
    }

    /// The first explanation, or `None` if nothing was left out.
    pub fn first(&self) -> Option<&str> {
        self.0.values().next().map(String::as_str)
    }

    /// Like `first`, but ignores the limit on metrics, which does not affect the metrics that were kept.
    pub fn first_in_kept_metrics(&self) -> Option<&str> {
        let (_, explanation) = self.0.iter().find(|(reason, _)| **reason != METRIC_LIMIT)?;
        Some(explanation)
    }
}

impl Run {
    /// Marks the run as incomplete, and counts the loss in `swarmscope_skipped_total`.
    pub fn leave_out(&mut self, reason: &'static str, explanation: impl Display) {
        self.skips.add(reason, format_args!("run {} is incomplete: {explanation}", self.id));
        self.omissions.add(reason, explanation);
    }

    /// Counts input that could not be read, which does not make the run incomplete.
    pub fn skip(&self, reason: &'static str, explanation: impl Display) {
        self.skips.add(reason, format_args!("{}: {explanation}", self.id));
    }

    pub(super) fn past_limit(&mut self, reason: &'static str, limit: usize, what: &str) {
        let explanation = format_args!("it has over {limit} {what}, and the rest are left out");
        self.leave_out(reason, explanation);
    }

    /// Halves each curve with more than `points` points, for a source whose every round need not be kept.
    pub fn thin_beyond(&mut self, points: usize) {
        let long = self.curves_mut().filter(|curve| curve.points().len() > points);
        if long.map(Curve::halve).count() > 0 {
            let explanation = format_args!("its curves are thinned to {points} points");
            self.omissions.add("thinned", explanation);
        }
    }

    /// Call this after each addition to the curves. It thins the run once the run is past its limit.
    pub(super) fn count_points(&mut self, added: usize) {
        self.points_until_count = self.points_until_count.saturating_sub(added);
        if self.points_until_count > 0 {
            return;
        }
        self.curves_mut().for_each(Curve::settle);
        let limit = self.max_values;
        if self.size() > limit {
            let explanation = format_args!("it has over {limit} values, so its curves are thinned");
            self.leave_out("point_limit", explanation);
            self.curves_mut().for_each(Curve::halve);
        }
        let room = limit.saturating_sub(self.size());
        self.points_until_count = (room + 1).max(MIN_POINTS_BETWEEN_COUNTS);
    }

    /// The number of values. Other points count only where there are too many for those values, as
    /// in a log that has times but no numbers.
    fn size(&mut self) -> usize {
        let values: usize = self.metrics.iter().map(|(_, one)| one.value.points().len()).sum();
        let points: usize = self.curves_mut().map(|curve| curve.points().len()).sum();
        values.max(points / POINTS_FOR_A_VALUE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Skips;

    fn draft() -> Run {
        Run::draft("run".into(), Skips::new("test"))
    }

    #[test]
    fn a_run_of_over_four_million_values_is_whole() {
        let mut run = draft();
        let (loss, points) = (run.metric("loss").unwrap(), 4_300_000);
        run.add_points(loss, &Vec::from_iter((0..points as i64).map(|round| (round, 1.0))));
        assert_eq!((run.metrics[loss].value.points().len(), run.omissions.first()), (points, None));
    }

    #[test]
    fn only_distinct_values_count_and_a_run_past_the_limit_says_so() {
        const LIMIT: i64 = 20_000;
        let mut run = draft();
        (run.max_values, run.points_until_count) = (LIMIT as usize, 0);
        for round in (0..LIMIT).chain(0..LIMIT) {
            run.report(round, "a", "", [("loss", 1.0)]);
            run.set_time(round, 5.0);
            run.set_duration(round, 1.0);
        }
        let whole = run.settled_copy();
        assert_eq!((whole.all_rounds().len(), whole.omissions.first()), (LIMIT as usize, None));

        (LIMIT..LIMIT + 5_000).for_each(|round| run.set_value(round, "loss", 1.0));
        let thinned = run.settled_copy();
        assert!(thinned.metrics[0].value.points().len() < LIMIT as usize);
        assert!(thinned.omissions.first().unwrap().contains("over 20000 values"));
    }

    #[test]
    fn a_run_that_its_source_thins_says_so() {
        let mut run = draft();
        (0..2_000).for_each(|round| run.set_value(round, "loss", 1.0));
        run.thin_beyond(2_000);
        assert_eq!(run.omissions.first(), None);
        run.thin_beyond(1_999);
        assert!(run.omissions.first().unwrap().contains("thinned"));
    }
}
