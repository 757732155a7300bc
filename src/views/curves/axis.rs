//! Where a curve's points lie along a chart's x axis.

use std::ops::{Range, RangeInclusive};

use crate::model::runs::{Point, Points, Run};

/// The quantity on a curve's x axis.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Step,
    /// Seconds since the run's first timed round.
    Time,
}

/// An inclusive range on an axis.
#[derive(Clone, Copy)]
pub struct AxisRange {
    pub axis: Axis,
    pub from: f64,
    pub to: f64,
}

impl AxisRange {
    pub const WHOLE: Self = Self { axis: Axis::Step, from: f64::NEG_INFINITY, to: f64::INFINITY };

    /// The first and the last round of the run's `points` that lie in this range.
    pub fn rounds(&self, run: &Run, points: &Points) -> Option<RangeInclusive<i64>> {
        // An unzoomed or untimed curve gives all rounds, since an empty download is useless.
        let is_zoomed = self.from.is_finite() || self.to.is_finite();
        let inside = match self.axis == Axis::Step || (is_zoomed && is_timed(run, points)) {
            true => Positions::new(run, points, self.axis).within(self),
            false => 0..points.len(),
        };
        (!inside.is_empty()).then(|| points.at(inside.start).0..=points.at(inside.end - 1).0)
    }
}

/// Whether the run's times cover at least half of these points. They do not if only the last rounds of a file
/// were timed as they were written.
pub fn is_timed(run: &Run, points: &Points) -> bool {
    run.times.last().is_some() && 2 * timed_places(run, points).len() >= points.len()
}

/// The indexes of the points from the run's first timed round to its last.
fn timed_places(run: &Run, points: &Points) -> Range<usize> {
    let times = run.times.points();
    let Some(((first, _), (last, _))) = times.iter().next().zip(times.last()) else { return 0..0 };
    let place = |round| points.first_from(round, 0..points.len());
    place(first)..place(last.saturating_add(1))
}

/// Gives a round's x on the axis of time, or `None` outside the timed rounds.
pub fn clock_of(run: &Run) -> impl Fn(i64) -> Option<f64> {
    let times = run.times.points();
    let origin = origin(times);
    move |round| {
        let next = Some(times.first_from(round, 0..times.len())).filter(|&at| at < times.len())?;
        let (to, end) = times.at(next);
        let time = match to == round {
            true => end,
            false => time_between(times.at(next.checked_sub(1)?), (to, end), round),
        };
        Some(whole_microseconds(time - origin))
    }
}

fn origin(times: &Points) -> f64 {
    times.extremes(0..times.len()).lowest().unwrap_or(0.0)
}

/// From the run's start to a round. `None` unless its times or durations reach back to the start.
pub fn seconds_until(run: &Run, round: i64) -> Option<f64> {
    let curves = run.metrics.iter().filter_map(|(_, metric)| metric.value.points().iter().next());
    let first_round = curves.map(|(round, _)| round).min()?;
    let by_times = || {
        let (timed_round, time) = (run.times.points().iter().next()?.0, origin(run.times.points()));
        let first_took =
            || (timed_round <= first_round).then(|| run.durations.get(timed_round).unwrap_or(0.0));
        let lead = run
            .status
            .started_at
            .map(|start| time - start)
            .filter(|own| *own >= 0.0)
            .or_else(first_took)?;
        Some(whole_microseconds(lead + clock_of(run)(round)?))
    };
    // Round 0 is the evaluation before any training.
    let by_durations =
        || (first_round.max(1)..=round).map(|own| run.durations.get(own)).sum::<Option<f64>>();
    by_times().or_else(|| run.durations.last().and_then(|_| by_durations()))
}

fn time_between((from, start): Point, (to, end): Point, round: i64) -> f64 {
    start + (end - start) * (round.abs_diff(from) as f64 / to.abs_diff(from) as f64)
}

/// Rounds to microseconds, the precision of a Unix time in an `f64`. A negative time becomes 0.
fn whole_microseconds(seconds: f64) -> f64 {
    (seconds * 1e6 + 0.5) as u64 as f64 / 1e6
}

/// Each point's x, in non-decreasing order.
pub enum Positions<'a> {
    Rounds(&'a Points),
    /// Each point's seconds, and the range of indexes that have a time. Other points are not on the axis.
    Seconds(Vec<f64>, Range<usize>),
}

impl<'a> Positions<'a> {
    pub fn new(run: &Run, points: &'a Points, axis: Axis) -> Self {
        match axis {
            Axis::Step => Self::Rounds(points),
            Axis::Time => {
                Self::Seconds(seconds(run.times.points(), points), timed_places(run, points))
            }
        }
    }

    /// The indexes of the points that have an x.
    pub fn placed(&self) -> Range<usize> {
        match self {
            Self::Rounds(points) => 0..points.len(),
            Self::Seconds(_, timed) => timed.clone(),
        }
    }

    pub fn at(&self, place: usize) -> f64 {
        match self {
            Self::Rounds(points) => points.at(place).0 as f64,
            Self::Seconds(all, _) => all[place],
        }
    }

    /// Binary search for the first index whose x fails `is_before`. Returns the range's end if there is none.
    fn first(&self, mut places: Range<usize>, is_before: impl Fn(f64) -> bool) -> usize {
        while !places.is_empty() {
            let middle = places.start.midpoint(places.end);
            match is_before(self.at(middle)) {
                true => places.start = middle + 1,
                false => places.end = middle,
            }
        }
        places.start
    }

    pub fn within(&self, window: &AxisRange) -> Range<usize> {
        let Range { start, end } = self.placed();
        let start = self.first(start..end, |x| x < window.from);
        start..self.first(start..end, |x| x <= window.to)
    }

    /// Splits a non-empty range of indexes into `count` buckets of equal width in x.
    pub fn buckets(&self, places: Range<usize>, count: usize) -> Vec<Range<usize>> {
        let (left, right) = (self.at(places.start), self.at(places.end - 1));
        let (width, mut start) = ((right - left) / count as f64, places.start);
        let bucket = |number: usize| {
            let edge = if number == count { f64::INFINITY } else { left + width * number as f64 };
            let end = self.first(start..places.end, |x| x < edge);
            std::mem::replace(&mut start, end)..end
        };
        (1..=count).map(bucket).collect()
    }
}

/// Each point's seconds since the origin. An untimed round is interpolated, or takes the nearest time at the
/// ends.
fn seconds(times: &Points, points: &Points) -> Vec<f64> {
    let origin = origin(times);
    let mut ahead = times.iter();
    let (mut before, mut after, mut latest) = (None, ahead.next(), 0.0f64);
    let since_origin = |(round, _): (i64, f64)| {
        while after.is_some_and(|(own, _)| own < round) {
            before = std::mem::replace(&mut after, ahead.next());
        }
        let time = match (before, after) {
            (Some(before), Some(after)) if after.0 > round => time_between(before, after, round),
            _ => after.or(before).map_or(origin, |(_, time)| time),
        };
        // Keep the times monotonic, since a clock can be set back.
        latest = latest.max(whole_microseconds(time - origin));
        latest
    };
    points.iter().map(since_origin).collect()
}
