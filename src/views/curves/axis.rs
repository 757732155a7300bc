//! Where a curve's points lie along a chart's x axis.

use std::ops::{Range, RangeInclusive};

use crate::model::runs::{Points, Run};

/// What a curve's x is.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Step,
    /// Seconds since the run's first timed round.
    Time,
}

/// A part of an axis, with both ends.
#[derive(Clone, Copy)]
pub struct Window {
    pub axis: Axis,
    pub from: f64,
    pub to: f64,
}

impl Window {
    pub const WHOLE: Self = Self { axis: Axis::Step, from: f64::NEG_INFINITY, to: f64::INFINITY };

    /// From the first to the last round at which it shows one of these points of the run.
    pub fn rounds(&self, run: &Run, points: &Points) -> Option<RangeInclusive<i64>> {
        // A chart without times shows nothing, but a download of nothing helps nobody.
        let inside = match self.axis == Axis::Step || is_timed(run, points) {
            true => Positions::new(run, points, self.axis).within(self),
            false => 0..points.len(),
        };
        (!inside.is_empty()).then(|| points.at(inside.start).0..=points.at(inside.end - 1).0)
    }
}

/// Whether the run's times span most of these points. Those of a file that was followed only for
/// its last rounds do not.
pub fn is_timed(run: &Run, points: &Points) -> bool {
    let times = run.times.points();
    let Some(((first, _), (last, _))) = times.iter().next().zip(times.last()) else { return false };
    let place = |round| points.first_from(round, 0..points.len());
    2 * (place(last.saturating_add(1)) - place(first)) >= points.len()
}

/// Each point's x, which never falls.
pub enum Positions<'a> {
    Rounds(&'a Points),
    Seconds(Vec<f64>),
}

impl<'a> Positions<'a> {
    pub fn new(run: &Run, points: &'a Points, axis: Axis) -> Self {
        match axis {
            Axis::Step => Self::Rounds(points),
            Axis::Time => Self::Seconds(seconds(run.times.points(), points)),
        }
    }

    fn at(&self, place: usize) -> f64 {
        match self {
            Self::Rounds(points) => points.at(place).0 as f64,
            Self::Seconds(all) => all[place],
        }
    }

    /// The first of these places whose x is not before something, or else their end.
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

    pub fn within(&self, window: &Window) -> Range<usize> {
        let end = match self {
            Self::Rounds(points) => points.len(),
            Self::Seconds(all) => all.len(),
        };
        let start = self.first(0..end, |x| x < window.from);
        start..self.first(start..end, |x| x <= window.to)
    }

    /// Cuts these places, of which there must be some, into parts of one width.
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

/// A round without a time lies in proportion between its timed neighbours, or at the only one.
fn seconds(times: &Points, points: &Points) -> Vec<f64> {
    let origin = times.extremes(0..times.len()).lowest().unwrap_or(0.0);
    let mut ahead = times.iter();
    let (mut before, mut after, mut latest) = (None, ahead.next(), 0.0f64);
    let since_origin = |(round, _): (i64, f64)| {
        while after.is_some_and(|(own, _)| own < round) {
            before = std::mem::replace(&mut after, ahead.next());
        }
        let time = match (before, after) {
            (Some((from, start)), Some((to, end))) if to > round => {
                start + (end - start) * (round.abs_diff(from) as f64 / to.abs_diff(from) as f64)
            }
            _ => after.or(before).map_or(origin, |(_, time)| time),
        };
        // A clock can be set back. Whole microseconds are all that Unix seconds hold.
        latest = latest.max(((time - origin) * 1e6 + 0.5) as u64 as f64 / 1e6);
        latest
    };
    points.iter().map(since_origin).collect()
}
