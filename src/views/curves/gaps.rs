//! Finds the rounds that a metric missed, as opposed to rounds at which it was never due.

use std::cmp::Reverse;
use std::ops::Range;

use crate::model::runs::{Curve, Points, Run};

/// The logging interval is estimated from this many points at each end of the curve.
const SAMPLE: usize = 64;
/// This many evenly spaced holes are taken for the metric's logging pattern, not for gaps.
const MIN_FOR_PATTERN: usize = 4;
/// Only this many of the longest curves are checked for a missed round, since a run may have thousands.
const MAX_REFERENCE_CURVES: usize = 8;

/// Returns the first missed round between each pair of `places`, and adds the points around it to `places`. A
/// round is missed if it was due by the metric's interval, and another curve has both that round and the one
/// before the hole.
pub fn find(run: &Run, curve: &Curve, places: &mut Vec<usize>) -> Vec<i64> {
    let points = curve.points();
    if !curve.is_whole() {
        return Vec::new();
    }
    let Some(interval) = interval(points) else { return Vec::new() };
    let holes = |places| Holes { points, interval, places };
    let first = holes(0..points.len() - 1).take(SAMPLE).map(|at| points.at(at).0);
    let first: Vec<_> = first.collect();
    let distances = first.windows(2).map(|pair| pair[1].abs_diff(pair[0]));
    if first.is_empty() || first.len() >= MIN_FOR_PATTERN && usual(distances).is_some() {
        return Vec::new();
    }
    let all = run.metrics.iter().map(|(_, metric)| &metric.value).chain([&run.report_counts]);
    let mut references: Vec<_> = all.collect();
    references.sort_by_key(|other| Reverse(other.points().len()));
    references.truncate(MAX_REFERENCE_CURVES);
    let missed = |at: usize| {
        let before = points.at(at).0;
        let due = before.wrapping_add_unsigned(interval);
        let went_on = |other: &&Curve| other.get(due).is_some() && other.get(before).is_some();
        references.iter().any(went_on).then_some((at, due))
    };
    let between = |pair: &[usize]| holes(pair[0]..pair[1]).take(SAMPLE).find_map(missed);
    let gaps: Vec<_> = places.windows(2).filter_map(between).collect();
    places.extend(gaps.iter().flat_map(|&(at, _)| [at, at + 1]));
    places.sort();
    places.dedup();
    gaps.into_iter().map(|(_, round)| round).collect()
}

/// The usual distance between the curve's rounds, if there is one.
fn interval(points: &Points) -> Option<u64> {
    let pairs = points.len().checked_sub(1)?;
    let sample = (0..pairs.min(SAMPLE)).chain(pairs.saturating_sub(SAMPLE).max(SAMPLE)..pairs);
    let usual = usual(sample.map(|at| distance(points, at, at + 1)));
    // Two points do not establish an interval, so only a single round between them counts as missed.
    if pairs == 1 && usual == Some(2) { Some(1) } else { usual }
}

/// The distance that makes up at least half of `distances`. In a tie, the smaller one.
fn usual(distances: impl Iterator<Item = u64>) -> Option<u64> {
    let mut all: Vec<_> = distances.collect();
    all.sort_unstable();
    all.chunk_by(u64::eq).find(|same| 2 * same.len() >= all.len()).map(|same| same[0])
}

fn distance(points: &Points, from: usize, to: usize) -> u64 {
    points.at(to).0.abs_diff(points.at(from).0)
}

/// Iterates over the indexes whose next point is two or more whole intervals later.
struct Holes<'a> {
    points: &'a Points,
    interval: u64,
    places: Range<usize>,
}

impl Iterator for Holes<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        // Galloping search: the stride doubles while the rounds are regular, so a regular curve is not
        // walked.
        let mut stride = 1;
        while !self.places.is_empty() {
            stride = stride.min(self.places.len());
            let at = self.places.start;
            let covered = distance(self.points, at, at + stride);
            if self.interval.checked_mul(stride as u64) == Some(covered) {
                (self.places.start, stride) = (at + stride, 2 * stride);
            } else if stride > 1 {
                stride /= 2;
            } else {
                self.places.start += 1;
                if covered.is_multiple_of(self.interval) {
                    return Some(at);
                }
            }
        }
        None
    }
}
