//! The mean and the deviation of one metric over several runs.
//!
//! Each run is interpolated linearly between its points. Before its first point and after its last it is left
//! out, which `count` shows.

use std::cmp::Reverse;
use std::ops::Range;

use serde::Serialize;

use super::axis::{Axis, AxisRange, Positions, is_timed};
use super::{Average, CurveRequest};
use crate::model::runs::{Points, Run};
use crate::output::Number;
use crate::views::statistics::MeanAndDeviation;

/// Up to this many points in all, the mean is taken wherever any run has one. Past it, it is taken at
/// the points of the longest run, since otherwise the cost would grow with the square of the runs.
const MAX_POINTS_FOR_UNION: usize = 20_000;

/// The points to draw, as columns of one length.
#[derive(Default, Serialize)]
pub struct Band {
    x: Vec<f64>,
    value: Vec<Number>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    smoothed: Vec<Number>,
    /// The standard deviation over the runs, of their smoothed values if smoothing is requested.
    deviation: Vec<Option<Number>>,
    /// How many runs contribute to each point.
    count: Vec<usize>,
    /// This and the next two fields count all points in the window, before thinning.
    points: usize,
    not_positive: usize,
    non_finite: usize,
    /// How many runs have the metric, and how many of those are left out for lack of times.
    runs: usize,
    untimed_runs: usize,
}

/// One point of a run.
#[derive(Clone, Copy)]
struct RunPoint {
    x: f64,
    value: f64,
    smoothed: f64,
}

/// Walks along one run's curve.
struct CurveWalker<'a> {
    points: &'a Points,
    positions: Positions<'a>,
    unread: Range<usize>,
    average: Option<Average>,
    /// The last point at or before the present x, and the first one after it.
    before: Option<RunPoint>,
    after: Option<RunPoint>,
}

/// The runs' mean and deviation at one x.
#[derive(Clone, Copy)]
struct Mean {
    x: f64,
    value: f64,
    smoothed: Option<f64>,
    deviation: Option<f64>,
    count: usize,
}

impl<'a> CurveWalker<'a> {
    fn new(run: &Run, points: &'a Points, request: &CurveRequest) -> Self {
        let positions = Positions::new(run, points, request.window.axis);
        let (unread, average) = (positions.placed(), request.smoothing.map(Average::new));
        Self { points, positions, unread, average, before: None, after: None }
    }

    /// The index of the last point before `x`, or else of the first unread point.
    fn place_before(&self, x: f64) -> usize {
        let onward = self.positions.within(&AxisRange { from: x, ..AxisRange::WHOLE });
        onward.start.saturating_sub(1).max(self.unread.start)
    }

    fn step(&mut self) {
        let next = self.unread.next().map(|place| {
            let value = self.points.at(place).1;
            let smoothed = self.average.as_mut().map_or(value, |average| average.add(value));
            RunPoint { x: self.positions.at(place), value, smoothed }
        });
        self.before = std::mem::replace(&mut self.after, next);
    }

    /// The interpolated point at `x`. Calls must have non-decreasing `x`.
    fn sample_at(&mut self, x: f64) -> Option<RunPoint> {
        while self.after.is_some_and(|after| after.x <= x) {
            self.step();
        }
        let before = self.before?;
        if before.x == x {
            return Some(before);
        }
        let after = self.after?;
        let between =
            |from: f64, to: f64| from + (to - from) * (x - before.x) / (after.x - before.x);
        Some(RunPoint {
            x,
            value: between(before.value, after.value),
            smoothed: between(before.smoothed, after.smoothed),
        })
    }
}

/// The mean at each x, ascending. `tracks` must be sorted longest first.
fn means(mut tracks: Vec<CurveWalker>, is_smoothed: bool) -> impl Iterator<Item = Mean> {
    let is_union = tracks.iter().map(|own| own.points.len()).sum::<usize>() <= MAX_POINTS_FOR_UNION;
    let (mut values, mut smoothed) = (Vec::new(), Vec::new());
    std::iter::from_fn(move || {
        let leading = || tracks.iter().find_map(|own| own.before.and(own.after)).map(|own| own.x);
        let nearest = || tracks.iter().filter_map(|own| Some(own.after?.x)).reduce(f64::min);
        let x = if is_union { nearest() } else { leading().or_else(nearest) }?;
        values.clear();
        smoothed.clear();
        for sample in tracks.iter_mut().filter_map(|track| track.sample_at(x)) {
            values.push(sample.value);
            smoothed.extend(is_smoothed.then_some(sample.smoothed));
        }
        let (raw, smooth) = (MeanAndDeviation::of(&values), MeanAndDeviation::of(&smoothed));
        let deviation = if is_smoothed { smooth.deviation } else { raw.deviation };
        Some(Mean { x, value: raw.mean?, smoothed: smooth.mean, deviation, count: values.len() })
    })
}

/// Skips the points that are not needed for the means from just before `from` onwards.
fn start_near(tracks: &mut [CurveWalker], from: f64) {
    let going_on = tracks.iter().filter(|own| own.positions.at(own.unread.end - 1) >= from);
    let earliest =
        going_on.map(|own| own.positions.at(own.place_before(from))).fold(from, f64::min);
    for track in tracks {
        track.unread.start = track.place_before(earliest);
        track.step();
    }
}

pub fn band(runs: &[&Run], request: &CurveRequest) -> Band {
    let mut curves = Vec::from_iter(
        runs.iter().filter_map(|&run| Some((run, run.curve(request.metric)?.points()))),
    );
    let mut band = Band { runs: curves.len(), ..Band::default() };
    curves.retain(|(run, points)| request.window.axis == Axis::Step || is_timed(run, points));
    curves.sort_by_key(|(_, points)| Reverse(points.len()));
    band.untimed_runs = band.runs - curves.len();
    let mut tracks =
        Vec::from_iter(curves.iter().map(|&(run, points)| CurveWalker::new(run, points, request)));
    tracks.retain(|own| !own.unread.is_empty());
    start_near(
        &mut tracks,
        if request.smoothing.is_some() { f64::NEG_INFINITY } else { request.window.from },
    );
    let ends =
        tracks.iter().filter_map(|own| Some((own.after?.x, own.positions.at(own.unread.end - 1))));
    let (first, last) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let (from, to) = (request.window.from.max(first), request.window.to.min(last));
    let bucket_of = |x: f64| ((x - from) / (to - from) * request.buckets as f64) as usize;

    // Keep each bucket's lowest, highest and first non-finite mean. Also keep the points on both sides of the
    // window's edges, and of each change in the count.
    let (mut kept, mut notable) = (Vec::new(), [None::<Mean>; 3]);
    let mut previous: Option<Mean> = None;
    for mean in means(tracks, request.smoothing.is_some()) {
        let earlier = previous.replace(mean);
        if mean.x < from {
            continue;
        }
        if earlier.is_none_or(|own| own.x < from || own.count != mean.count) || mean.x > to {
            kept.extend(earlier.into_iter().chain([mean]));
        }
        if mean.x > to {
            break;
        }
        if earlier.is_some_and(|own| bucket_of(own.x) != bucket_of(mean.x)) {
            kept.extend(std::mem::take(&mut notable).into_iter().flatten());
        }
        let [lowest, highest, non_finite] = &mut notable;
        if !mean.value.is_finite() {
            non_finite.get_or_insert(mean);
        } else {
            *lowest = lowest.filter(|own| own.value <= mean.value).or(Some(mean));
            *highest = highest.filter(|own| own.value > mean.value).or(Some(mean));
        }
        band.points += 1;
        band.not_positive += usize::from(mean.value <= 0.0 && mean.value.is_finite());
        band.non_finite += usize::from(!mean.value.is_finite());
    }
    kept.extend(notable.into_iter().flatten().chain(previous));
    kept.sort_by(|a, b| a.x.total_cmp(&b.x));
    kept.dedup_by_key(|mean| mean.x);
    for mean in kept {
        band.x.push(mean.x);
        band.value.push(Number(mean.value));
        band.smoothed.extend(mean.smoothed.map(Number));
        band.deviation.push(mean.deviation.map(Number));
        band.count.push(mean.count);
    }
    band
}
