//! A list of points whose copies share their memory, so that a reader of a long curve holds up nobody.

use std::ops::{Index, Range};
use std::sync::Arc;

/// A round and its value.
pub type Point = (i64, f64);

const CHUNK: usize = 1 << 10;

/// Ascending by round. Changing a copy copies only the chunk that changes.
#[derive(Clone, Default)]
pub struct Points {
    /// None is empty, and all but the last are full.
    chunks: Vec<Arc<Vec<Point>>>,
}

impl Points {
    pub fn len(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.len())
    }

    pub fn last(&self) -> Option<Point> {
        self.chunks.last()?.last().copied()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Point> {
        self.chunks.iter().flat_map(|chunk| chunk.iter().copied())
    }

    /// The first place in `within` whose round is not below `round`, or else the end of `within`.
    pub fn first_from(&self, round: i64, mut within: Range<usize>) -> usize {
        while !within.is_empty() {
            let middle = within.start.midpoint(within.end);
            match self[middle].0 < round {
                true => within.start = middle + 1,
                false => within.end = middle,
            }
        }
        within.start
    }

    pub(super) fn push(&mut self, point: Point) {
        match self.chunks.last_mut().filter(|last| last.len() < CHUNK) {
            Some(last) => Arc::make_mut(last).push(point),
            None => self.chunks.push(vec![point].into()),
        }
    }

    pub(super) fn set_value(&mut self, at: usize, value: f64) {
        Arc::make_mut(&mut self.chunks[at / CHUNK])[at % CHUNK].1 = value;
    }

    /// Removes and returns the points from this place on.
    pub(super) fn split_off(&mut self, at: usize) -> Vec<Point> {
        let tail = (at..self.len()).map(|at| self[at]).collect();
        self.chunks.truncate(at.div_ceil(CHUNK));
        if let Some(cut) = self.chunks.get_mut(at / CHUNK) {
            Arc::make_mut(cut).truncate(at % CHUNK);
        }
        tail
    }
}

impl Index<usize> for Points {
    type Output = Point;

    fn index(&self, at: usize) -> &Point {
        &self.chunks[at / CHUNK][at % CHUNK]
    }
}

impl Extend<Point> for Points {
    fn extend<I: IntoIterator<Item = Point>>(&mut self, points: I) {
        points.into_iter().for_each(|point| self.push(point));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_its_points_whatever_happens_to_the_original() {
        let all: Vec<Point> = (0..3 * CHUNK as i64).map(|round| (round, 1.0)).collect();
        for at in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 3 * CHUNK] {
            let mut points = Points::default();
            points.extend(all.iter().copied());
            let copy = points.clone();
            assert_eq!(points.split_off(at), all[at..]);
            points.push((9999, 2.0));
            points.set_value(0, 3.0);
            assert_eq!((points.len(), points[0].1, points[at].0), (at + 1, 3.0, 9999));
            assert_eq!(points.first_from(9000, 0..points.len()), at);
            assert!(copy.iter().eq(all.iter().copied()));
        }
    }
}
