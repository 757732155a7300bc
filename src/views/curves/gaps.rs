//! Tells a round that a metric missed from one at which it was never due.

use std::cmp::Reverse;
use std::ops::Range;

use crate::model::runs::{Curve, Points, Run};

/// The interval is judged by this many points at each end.
const SAMPLE: usize = 64;
/// So many holes at one distance are how the metric is logged.
const FEWEST_FOR_A_PATTERN: usize = 4;
/// Only the longest curves are asked, since a run may have thousands.
const WITNESSES: usize = 8;

/// The first missed round between each two of these places, which gain the points on either side of
/// it. A round is missed if the metric's own interval led to it, and something that was logged with
/// the point before it went on.
pub fn find(run: &Run, curve: &Curve, places: &mut Vec<usize>) -> Vec<i64> {
    let points = curve.points();
    let Some(interval) = interval(points).filter(|_| curve.is_whole()) else { return Vec::new() };
    let holes = |places| Holes { points, interval, places };
    let first = holes(0..points.len() - 1).take(SAMPLE).map(|at| points.at(at).0);
    let first: Vec<_> = first.collect();
    let distances = first.windows(2).map(|pair| pair[1].abs_diff(pair[0]));
    if first.is_empty() || first.len() >= FEWEST_FOR_A_PATTERN && usual(distances).is_some() {
        return Vec::new();
    }
    let all = run.metrics.iter().map(|(_, metric)| &metric.value).chain([&run.report_counts]);
    let mut witnesses: Vec<_> = all.collect();
    witnesses.sort_by_key(|other| Reverse(other.points().len()));
    witnesses.truncate(WITNESSES);
    let missed = |at: usize| {
        let before = points.at(at).0;
        let due = before.wrapping_add_unsigned(interval);
        let went_on = |other: &&Curve| other.get(due).is_some() && other.get(before).is_some();
        witnesses.iter().any(went_on).then_some((at, due))
    };
    let between = |pair: &[usize]| holes(pair[0]..pair[1]).take(SAMPLE).find_map(missed);
    let gaps: Vec<_> = places.windows(2).filter_map(between).collect();
    places.extend(gaps.iter().flat_map(|&(at, _)| [at, at + 1]));
    places.sort();
    places.dedup();
    gaps.into_iter().map(|(_, round)| round).collect()
}

/// The usual distance between its rounds, if it has one.
fn interval(points: &Points) -> Option<u64> {
    let pairs = points.len().checked_sub(1)?;
    let sample = (0..pairs.min(SAMPLE)).chain(pairs.saturating_sub(SAMPLE).max(SAMPLE)..pairs);
    let usual = usual(sample.map(|at| distance(points, at, at + 1)));
    // Two points show no habit, so only a single round between them counts as missed.
    if pairs == 1 && usual == Some(2) { Some(1) } else { usual }
}

/// What at least half of them are. Of two such, the smaller.
fn usual(distances: impl Iterator<Item = u64>) -> Option<u64> {
    let mut all: Vec<_> = distances.collect();
    all.sort_unstable();
    all.chunk_by(u64::eq).find(|same| 2 * same.len() >= all.len()).map(|same| same[0])
}

fn distance(points: &Points, from: usize, to: usize) -> u64 {
    points.at(to).0.abs_diff(points.at(from).0)
}

/// Those of the places whose next point comes two or more whole intervals later.
struct Holes<'a> {
    points: &'a Points,
    interval: u64,
    places: Range<usize>,
}

impl Iterator for Holes<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        // Leaps double for as long as the rounds keep time, so a regular curve is not walked.
        let mut leap = 1;
        while !self.places.is_empty() {
            leap = leap.min(self.places.len());
            let at = self.places.start;
            let covered = distance(self.points, at, at + leap);
            if self.interval.checked_mul(leap as u64) == Some(covered) {
                (self.places.start, leap) = (at + leap, 2 * leap);
            } else if leap > 1 {
                leap /= 2;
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
