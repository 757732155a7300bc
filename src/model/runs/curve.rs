//! A value for each round.

use std::collections::BTreeMap;

use super::balance::Reason;
use super::points::{Point, Points};
use super::recording::ValueCounts;

/// A curve of up to this many points is never halved.
const SHORT: usize = 1_024;
/// Halving keeps this many of the newest points, since a run's pace is measured from them.
const NEWEST: usize = 32;

/// One value for each round, which may arrive in any order.
#[derive(Clone, Default)]
pub struct Curve {
    points: Points,
    /// A buffer for points that arrive out of order. `settle` merges them in bulk, to avoid quadratic time.
    late: BTreeMap<i64, f64>,
    is_halved: bool,
    /// How many values from a log were given to this curve.
    pub(super) recorded: u64,
    pub(super) tally: Option<Box<ValueCounts>>,
}

impl Curve {
    pub fn set(&mut self, round: i64, value: f64) {
        if self.points.last().is_none_or(|(last, _)| last < round) {
            self.points.append(&[(round, value)]);
        } else if let Ok(at) = self.position(round) {
            self.points.set_value(at, value);
        } else {
            self.late.insert(round, value);
        }
    }

    /// The points must ascend, and lie beyond the last one.
    pub(super) fn append(&mut self, points: &[Point]) {
        self.points.append(points);
    }

    pub fn remove(&mut self, round: i64) {
        self.settle();
        if let Ok(at) = self.position(round) {
            let rest = self.points.split_off(at);
            self.points.append(&rest[1..]);
        }
    }

    /// Drops `round` and every later one.
    pub fn rewind(&mut self, round: i64) {
        self.settle();
        if self.last().is_some_and(|(last, _)| last >= round) {
            let kept = self.position(round).unwrap_or_else(|at| at);
            self.note_dropped(Reason::Restarted, self.points.len() - kept, Some(round));
            self.points.truncate(kept);
        }
    }

    /// Permanently drops at least half of the points, but keeps each stride's extremes. A stride's
    /// first round stays too, because `/metrics` has series for it.
    pub fn halve(&mut self) {
        self.settle();
        let (points, count) = (&self.points, self.points.len());
        if count <= SHORT {
            return;
        }
        let thin = |cap| {
            let strides = points.strides(cap);
            let firsts = strides.iter().map(|stride| stride.start);
            points.thinned(strides.iter().cloned(), firsts.chain(count - NEWEST..count))
        };
        // A stride keeps three points, and up to six if some are not finite.
        let places = Some(thin(count / 6)).filter(|places| places.len() <= count / 2 + NEWEST);
        let places = places.unwrap_or_else(|| thin(count / 12));
        let kept: Vec<_> = places.into_iter().map(|at| points.at(at)).collect();
        (self.points, self.is_halved) = (Points::default(), true);
        self.points.append(&kept);
        self.note_dropped(Reason::Limit, count - kept.len(), None);
    }

    /// Merges the out-of-order points. Call it after writing and before reading.
    pub fn settle(&mut self) {
        if let Some((&first, _)) = self.late.first_key_value() {
            let mut rest = self.points.split_off(self.position(first).unwrap_or_else(|at| at));
            rest.extend(std::mem::take(&mut self.late));
            rest.sort_by_key(|&(round, _)| round);
            self.points.append(&rest);
        }
    }

    fn position(&self, round: i64) -> Result<usize, usize> {
        let at = self.points.first_from(round, 0..self.points.len());
        if at < self.points.len() && self.points.at(at).0 == round { Ok(at) } else { Err(at) }
    }

    pub fn get(&self, round: i64) -> Option<f64> {
        let settled = self.position(round).ok().map(|at| self.points.at(at).1);
        settled.or_else(|| self.late.get(&round).copied())
    }

    pub fn points(&self) -> &Points {
        &self.points
    }

    pub fn last(&self) -> Option<Point> {
        self.points.last()
    }

    /// False once points have been dropped, after which a missing round does not mean that it had no value.
    pub fn is_whole(&self) -> bool {
        !self.is_halved
    }
}
