//! A copy-on-write list of points, so that a reader of a long curve does not block its writer.

use std::ops::Range;
use std::sync::Arc;

use super::chunk::Chunk;
use super::extremes::Extremes;

/// A round and its value.
pub type Point = (i64, f64);

const CHUNK: usize = 1 << 10;

/// Ascending by round. Changing a copy copies only the chunk that changes.
#[derive(Clone, Default)]
pub struct Points {
    /// No chunk is empty, and all but the last are full.
    chunks: Vec<Arc<Chunk>>,
}

impl Points {
    pub fn len(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.len())
    }

    /// The point at this index, which must be below the length.
    #[inline]
    pub fn at(&self, place: usize) -> Point {
        self.chunks[place / CHUNK].get(place % CHUNK)
    }

    pub fn last(&self) -> Option<Point> {
        self.chunks.last().map(|last| last.get(last.len() - 1))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Point> {
        self.range(0..self.len())
    }

    pub fn range(&self, places: Range<usize>) -> impl DoubleEndedIterator<Item = Point> {
        places.map(|place| self.at(place))
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { points: self, place: 0 }
    }

    /// Several times faster than [`Self::range`].
    pub fn each_value(&self, places: Range<usize>, mut visit: impl FnMut(f64)) {
        self.pieces(places).for_each(|(chunk, _, own)| chunk.each_value(own, &mut visit));
    }

    /// The extremes in this range. Once they are cached, the cost depends only on the number of chunks.
    pub fn extremes(&self, places: Range<usize>) -> Extremes {
        let mut all = Extremes::NONE;
        self.pieces(places).for_each(|(chunk, start, own)| all.join(&chunk.extremes(own), start));
        all
    }

    /// Each chunk that overlaps the range, with its start index and the overlap in the chunk's own indexes.
    fn pieces(&self, places: Range<usize>) -> impl Iterator<Item = (&Chunk, usize, Range<usize>)> {
        (places.start / CHUNK..places.end.div_ceil(CHUNK)).map(move |number| {
            let start = number * CHUNK;
            let own = places.start.saturating_sub(start)..CHUNK.min(places.end - start);
            (&*self.chunks[number], start, own)
        })
    }

    /// The first index in `within` whose round is not below `round`, or else the end of `within`.
    pub fn first_from(&self, round: i64, mut within: Range<usize>) -> usize {
        while !within.is_empty() {
            let middle = within.start.midpoint(within.end);
            match self.at(middle).0 < round {
                true => within.start = middle + 1,
                false => within.end = middle,
            }
        }
        within.start
    }

    /// The points must ascend, from above the last.
    pub(super) fn append(&mut self, mut points: &[Point]) {
        while let [(round, _), ..] = points {
            if self.chunks.last().is_none_or(|last| last.len() == CHUNK) {
                self.chunks.push(Chunk::new(*round).into());
            }
            let last = writable(self.chunks.last_mut().expect("pushed above"));
            let (fitting, rest) = points.split_at(points.len().min(CHUNK - last.len()));
            for &point in fitting {
                last.push(point);
            }
            if last.len() == CHUNK {
                last.cut_to(CHUNK);
            }
            points = rest;
        }
    }

    pub(super) fn set_value(&mut self, at: usize, value: f64) {
        writable(&mut self.chunks[at / CHUNK]).set_value(at % CHUNK, value);
    }

    /// Removes the points from this index on.
    pub(super) fn truncate(&mut self, at: usize) {
        self.chunks.truncate(at.div_ceil(CHUNK));
        if let Some(cut) = self.chunks.get_mut(at / CHUNK) {
            writable(cut).cut_to(at % CHUNK);
        }
    }

    /// Removes and returns the points from this index on.
    pub(super) fn split_off(&mut self, at: usize) -> Vec<Point> {
        let tail = self.range(at..self.len()).collect();
        self.truncate(at);
        tail
    }
}

/// Looks up rounds in ascending order, without a binary search as long as no points are skipped.
#[derive(Clone)]
pub struct Cursor<'a> {
    points: &'a Points,
    /// Every point before this index has a lower round than was last asked for.
    place: usize,
}

impl Cursor<'_> {
    /// The first point from this round on. No later call may ask for a lower round.
    pub fn seek(&mut self, round: i64) -> Option<Point> {
        let end = self.points.len();
        for _ in 0..2 {
            let point = (self.place < end).then(|| self.points.at(self.place))?;
            if point.0 >= round {
                return Some(point);
            }
            self.place += 1;
        }
        self.place = self.points.first_from(round, self.place..end);
        (self.place < end).then(|| self.points.at(self.place))
    }

    pub fn value_at(&mut self, round: i64) -> Option<f64> {
        self.seek(round).filter(|point| point.0 == round).map(|(_, value)| value)
    }
}

fn writable(chunk: &mut Arc<Chunk>) -> &mut Chunk {
    let chunk = Arc::make_mut(chunk);
    chunk.forget_summary();
    chunk
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::{any, prop_assert_eq, proptest};

    use super::*;

    #[test]
    fn a_copy_keeps_its_points_whatever_happens_to_the_original() {
        let all: Vec<Point> = (0..3 * CHUNK as i64).map(|round| (round, 1.0)).collect();
        for at in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 3 * CHUNK] {
            let mut points = Points::default();
            points.append(&all);
            let copy = points.clone();
            assert_eq!(points.split_off(at), all[at..]);
            points.append(&[(9999, 2.0)]);
            points.set_value(0, 0.3);
            assert_eq!((points.len(), points.at(0).1, points.at(at).0), (at + 1, 0.3, 9999));
            assert_eq!(points.first_from(9000, 0..points.len()), at);
            assert!(copy.iter().eq(all.iter().copied()));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_round_and_every_bit_of_a_value_is_kept(
            first in i64::MIN..0,
            stretches in vec((0..64u32, 1..400usize, any::<u64>(), any::<bool>()), 1..8),
        ) {
            let (mut all, mut next) = (Vec::new(), Some(first));
            for (power, count, bits, is_single) in stretches {
                let single = f32::from_bits(bits as u32).into();
                let value = if is_single { single } else { f64::from_bits(bits) };
                for _ in 0..count {
                    all.extend(next.map(|round| (round, value)));
                    next = next.and_then(|round| round.checked_add_unsigned(1 << power));
                }
            }
            let mut points = Points::default();
            all.chunks(300).for_each(|some| points.append(some));
            let exact = |(round, value): Point| (round, value.to_bits());
            let kept: Vec<_> = points.iter().map(exact).collect();
            prop_assert_eq!(kept, Vec::from_iter(all.into_iter().map(exact)));
        }
    }
}
