//! A run's curves as `round_` series: a sample of the rounds, and the extremes of what lies between.

use super::extremes::Extremes;
use super::points::Points;
use super::{Curve, Run, families as f};
use crate::metrics::{Budget, Family};
use crate::model::ranks;

/// How much of each curve is shown.
#[derive(Clone, Copy)]
pub struct Detail {
    /// The most rounds exported for each curve.
    pub points: usize,
    /// The most strides whose extremes are given, for a curve with more rounds than that.
    pub strides: usize,
}

impl Detail {
    pub const FULL: Self = Self { points: 256, strides: 256 };
    const MIN_POINTS: usize = 8;

    /// The most detail that fits in `room` series. Strides are reduced first, since even one keeps
    /// the overall extremes.
    pub fn fitting(curves: &[ExportedCurve], room: usize) -> Self {
        let fits = |detail| curves.iter().map(|curve| curve.series(detail)).sum::<usize>() <= room;
        let mut points = Self::FULL.points;
        while points > Self::MIN_POINTS && !fits(Self { points, strides: 1 }) {
            points /= 2;
        }
        let mut strides = points;
        while strides > 1 && !fits(Self { points, strides }) {
            strides /= 2;
        }
        Self { points, strides }
    }
}

/// The metric family for one extreme of each stride, and the function that reads that extreme.
type Bound = (&'static Family, fn(&Extremes) -> Option<f64>);

const OF_VALUES: &[Bound] =
    &[(&f::ROUND_LOWEST, Extremes::lowest), (&f::ROUND_HIGHEST, Extremes::highest)];
const OF_REPORTS: &[Bound] = &[(&f::ROUND_FEWEST_REPORTS, Extremes::lowest)];
const OF_DURATIONS: &[Bound] = &[(&f::ROUND_LONGEST_DURATION, Extremes::highest)];

/// One curve on `/metrics`.
pub struct ExportedCurve<'a> {
    run: &'a Run,
    family: &'static Family,
    /// The labels between `run` and `round`.
    between: Vec<&'a str>,
    points: &'a Points,
    bounds: &'static [Bound],
    /// How many of NaN, `+Inf` and `-Inf` a metric has.
    non_finite_kinds: usize,
}

/// A run's curves, the most important first.
pub fn curves(run: &Run) -> impl Iterator<Item = ExportedCurve<'_>> {
    let shown = move |family, between, curve, bounds| ExportedCurve {
        run,
        family,
        between,
        points: Curve::points(curve),
        bounds,
        non_finite_kinds: 0,
    };
    let means = run.metrics.iter().map(move |(name, metric)| {
        let points = metric.value.points();
        let non_finite_kinds = points.extremes(0..points.len()).non_finite_places().count();
        ExportedCurve {
            non_finite_kinds,
            ..shown(&f::ROUND_VALUE, vec![name], &metric.value, OF_VALUES)
        }
    });
    let per_round = [
        shown(&f::ROUND_REPORTS, vec![], &run.report_counts, OF_REPORTS),
        shown(&f::ROUND_DURATION, vec![], &run.durations, OF_DURATIONS),
    ];
    let clients = run.client_counts.iter().map(move |(&(phase, outcome), curve)| {
        shown(&f::ROUND_CLIENTS, vec![phase, outcome], curve, &[])
    });
    // Each rank has series of its own, so a job's highest values are only for the page.
    let spreads =
        run.metrics.iter().filter(|_| run.ranks.is_none()).flat_map(move |(name, metric)| {
            [
                (&f::ROUND_MIN, &metric.min),
                (&f::ROUND_MAX, &metric.max),
                (&f::ROUND_MEAN, &metric.mean),
                (&f::ROUND_WEIGHTED_MEAN, &metric.weighted_mean),
            ]
            .into_iter()
            .filter(|(_, curve)| curve.last().is_some())
            .map(move |(family, curve)| shown(family, vec![name], curve, &[]))
        });
    let bytes = run
        .round_bytes
        .iter()
        .map(move |(&direction, curve)| shown(&f::ROUND_BYTES, vec![direction], curve, &[]));
    let all = means.chain(per_round).chain(clients).chain(bytes).chain(spreads);
    // Every machine of a job has the same curves, and its phases have series of their own.
    all.filter(|curve| {
        let is_pace = matches!(curve.between[..], [] | [ranks::STEP_METRIC]);
        run.ranks.as_ref().is_none_or(|judged| is_pace && judged.job.rank(0).is_some())
    })
}

impl ExportedCurve<'_> {
    /// An upper bound on the number of series that `write` produces.
    fn series(&self, detail: Detail) -> usize {
        match self.points.len() {
            all if all <= detail.points => all,
            _ => detail.points + detail.strides * (self.bounds.len() + self.non_finite_kinds),
        }
    }

    pub fn write(&self, detail: Detail, out: &mut Budget) {
        let mut digits = itoa::Buffer::new();
        let mut push = |family, round: i64, value: Option<f64>| {
            let (mut labels, last) = ([&*self.run.id; 4], self.between.len() + 1);
            labels[1..last].copy_from_slice(&self.between);
            labels[last] = digits.format(round);
            out.push(family, &labels[..=last], value);
        };
        if self.points.len() > detail.points && !self.bounds.is_empty() {
            for stride in self.points.strides(detail.strides) {
                // Label by the stride's first round. An extreme's own round changes as the stride
                // fills, and each change would start a new series.
                let (first, _) = self.points.at(stride.start);
                let extremes = self.points.extremes(stride);
                self.bounds.iter().for_each(|(family, of)| push(family, first, of(&extremes)));
                for at in extremes.non_finite_places().filter(|_| self.non_finite_kinds > 0) {
                    let (round, value) = self.points.at(at);
                    push(&f::ROUND_NON_FINITE, round, Some(value));
                }
            }
        }
        for (round, value) in self.points.sampled(detail.points, self.run.has_ended()) {
            push(self.family, round, Some(value));
        }
    }
}
