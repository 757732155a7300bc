//! One metric of one run, as a chart needs it.

mod axis;
mod band;
mod gaps;
mod partial;

use std::ops::Range;

use serde::Serialize;

use self::axis::Positions;
pub use self::axis::{Axis, AxisRange, clock_of, seconds_until};
pub use self::band::band;
use crate::model::runs::{Curve, Points, Run};
use crate::output::Number;

/// The default bucket count. At two points per bucket, that is about one point per pixel.
pub const USUAL_BUCKETS: usize = 512;

/// A chart's request for a curve.
pub struct CurveRequest<'a> {
    pub metric: &'a str,
    pub window: AxisRange,
    pub buckets: usize,
    /// The decay of the exponential moving average, from 0 to 1.
    pub smoothing: Option<f64>,
    /// Use the highest of the participants' or ranks' values, instead of the run's value.
    pub is_highest: bool,
}

/// The points to draw, as columns of one length, and what a chart must say about them.
#[derive(Serialize)]
pub struct ChartLine<'a> {
    run: &'a str,
    x: Xs,
    round: Vec<i64>,
    value: Vec<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    smoothed: Option<Vec<Number>>,
    /// Each partial round, with its actual and expected number of reports.
    partial: Vec<(i64, u64, u64)>,
    gaps: Vec<i64>,
    /// This and the next two fields count all points in the window, before thinning.
    points: usize,
    not_positive: usize,
    non_finite: usize,
    timed: bool,
    /// How many points lie before or after the run's times, and so are not on the axis of time.
    untimed: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Xs {
    Rounds(Vec<i64>),
    Seconds(Vec<f64>),
}

pub fn line<'a>(run: &'a Run, request: &CurveRequest) -> ChartLine<'a> {
    let (number, absent) = (run.metrics.find(request.metric), Curve::default());
    let own = number.map_or(&absent, |at| match request.is_highest {
        true => &run.metrics[at].max,
        false => &run.metrics[at].value,
    });
    let timed = axis::is_timed(run, own.points());
    let curve = if timed || request.window.axis == Axis::Step { own } else { &absent };
    let points = curve.points();
    let positions = Positions::new(run, points, request.window.axis);
    let inside = positions.within(&request.window);
    let mut places = choose(points, &positions, inside.clone(), request.buckets);
    let gaps = gaps::find(run, curve, &mut places);
    let round = Vec::from_iter(places.iter().map(|&at| points.at(at).0));
    let (extremes, mut non_finite) = (points.extremes(inside.clone()), 0);
    if extremes.non_finite_places().next().is_some() {
        points.each_value(inside.clone(), |value| non_finite += usize::from(!value.is_finite()));
    }
    ChartLine {
        run: &run.id,
        untimed: points.len() - positions.placed().len(),
        x: match positions {
            Positions::Rounds(_) => Xs::Rounds(round.clone()),
            Positions::Seconds(all, _) => Xs::Seconds(places.iter().map(|&at| all[at]).collect()),
        },
        value: places.iter().map(|&at| Number(points.at(at).1)).collect(),
        smoothed: request.smoothing.map(|weight| smoothed(points, &places, weight)),
        partial: number.map_or(Vec::new(), |metric| partial::find(run, metric, &round)),
        round,
        gaps,
        points: inside.len(),
        not_positive: extremes.not_positive(),
        non_finite,
        timed,
    }
}

/// The whole curve as pairs, with `None` where a chart must not bridge a missing round.
pub fn pairs(run: &Run, metric: &str) -> Vec<(i64, Option<Number>)> {
    let request = CurveRequest {
        metric,
        window: AxisRange::WHOLE,
        buckets: USUAL_BUCKETS,
        smoothing: None,
        is_highest: false,
    };
    let ChartLine { round, value, gaps, .. } = line(run, &request);
    let mut pairs: Vec<_> = round.into_iter().zip(value.into_iter().map(Some)).collect();
    pairs.extend(gaps.into_iter().map(|round| (round, None)));
    pairs.sort_by_key(|&(round, _)| round);
    pairs
}

/// The indexes of the points to draw, plus one on each side so that the line reaches the chart's edges.
fn choose(points: &Points, x: &Positions, inside: Range<usize>, buckets: usize) -> Vec<usize> {
    let placed = x.placed();
    let around = inside.start.saturating_sub(1).max(placed.start)..placed.end.min(inside.end + 1);
    if inside.len() <= 2 * buckets {
        return around.collect();
    }
    let ends = [around.start, inside.start, inside.end - 1, around.end - 1];
    points.thinned(x.buckets(inside, buckets), ends)
}

/// An exponential moving average of the finite values. Dividing by the sum of the weights keeps its
/// start from leaning towards zero.
struct Average {
    weight: f64,
    sum: f64,
    weights: f64,
}

impl Average {
    fn new(weight: f64) -> Self {
        Self { weight, sum: 0.0, weights: 0.0 }
    }

    fn take(&mut self, value: f64) {
        if value.is_finite() {
            self.sum = self.sum * self.weight + value;
            self.weights = self.weights * self.weight + 1.0;
        }
    }

    /// Returns the new average, or the value itself if that is not finite.
    fn add(&mut self, value: f64) -> f64 {
        self.take(value);
        if value.is_finite() { self.sum / self.weights } else { value }
    }
}

/// The moving average of all points, sampled at the indexes in `places`.
fn smoothed(points: &Points, places: &[usize], weight: f64) -> Vec<Number> {
    let all = points.extremes(0..points.len());
    let (mut average, mut next) = (Average::new(weight), 0);
    let at_place = |&at: &usize| {
        points.each_value(next..at, |value| average.take(value));
        next = at + 1;
        Number(match (average.add(points.at(at).1), all.lowest().zip(all.highest())) {
            // Clamp, since rounding error would make a constant wobble and the chart would magnify that.
            (value, Some((low, high))) if points.at(at).1.is_finite() => value.clamp(low, high),
            (value, _) => value,
        })
    };
    places.iter().map(at_place).collect()
}

#[cfg(test)]
mod tests;
