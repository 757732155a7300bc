//! Some consecutive points of a curve, in the narrowest form that keeps them exact.

use std::ops::Range;
use std::sync::OnceLock;

use super::extremes::Extremes;
use super::points::Point;

/// Extremes are cached for each block of this many points, which costs about 0.7 bytes per point.
const BLOCK: usize = 64;

/// Consecutive points. Each takes 4 bytes for an `f32` value at evenly spaced rounds, and 16 at worst.
#[derive(Clone)]
pub struct Chunk {
    first: i64,
    offsets: Offsets,
    values: ChunkValues,
    /// Cached extremes, computed on first use so that loading a file does not pay for them.
    summary: OnceLock<Box<ChunkSummary>>,
}

#[derive(Clone)]
struct ChunkSummary {
    whole: Extremes,
    blocks: Vec<Extremes>,
}

/// How far each round lies above the first.
#[derive(Clone)]
enum Offsets {
    Even { stride: u64 },
    Short(Vec<u16>),
    Medium(Vec<u32>),
    Long(Vec<u64>),
}

#[derive(Clone)]
enum ChunkValues {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl Chunk {
    /// An empty chunk, whose first point will have this round.
    pub fn new(first: i64) -> Self {
        let (offsets, values) = (Offsets::Even { stride: 0 }, ChunkValues::Single(Vec::new()));
        Self { first, offsets, values, summary: OnceLock::new() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        match &self.values {
            ChunkValues::Single(values) => values.len(),
            ChunkValues::Double(values) => values.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Point {
        let value = match &self.values {
            ChunkValues::Single(values) => values[at].into(),
            ChunkValues::Double(values) => values[at],
        };
        (self.first.wrapping_add_unsigned(self.offsets.get(at)), value)
    }

    #[inline(always)]
    pub fn each_value(&self, places: Range<usize>, mut visit: impl FnMut(f64)) {
        match &self.values {
            ChunkValues::Single(values) => {
                values[places].iter().for_each(|&value| visit(value.into()))
            }
            ChunkValues::Double(values) => values[places].iter().for_each(|&value| visit(value)),
        }
    }

    /// The extremes in this range. Whole blocks come from the cache, so at most two blocks of
    /// points are scanned.
    pub fn extremes(&self, places: Range<usize>) -> Extremes {
        let blocks = places.start.div_ceil(BLOCK)..places.end / BLOCK;
        if blocks.is_empty() {
            return self.scan(places);
        }
        let summary = self.summary.get_or_init(|| self.summarise().into());
        if places.len() == self.len() {
            return summary.whole;
        }
        let mut extremes = self.scan(places.start..blocks.start * BLOCK);
        summary.blocks[blocks.clone()].iter().for_each(|block| extremes.join(block, 0));
        extremes.join(&self.scan(blocks.end * BLOCK..places.end), 0);
        extremes
    }

    fn scan(&self, places: Range<usize>) -> Extremes {
        let (mut extremes, mut at) = (Extremes::NONE, places.start);
        self.each_value(places, |value| {
            extremes.add(at, value);
            at += 1;
        });
        extremes
    }

    fn summarise(&self) -> ChunkSummary {
        let block = |start: usize| self.scan(start..self.len().min(start + BLOCK));
        let blocks: Vec<_> = (0..self.len()).step_by(BLOCK).map(block).collect();
        let mut whole = Extremes::NONE;
        blocks.iter().for_each(|block| whole.join(block, 0));
        ChunkSummary { whole, blocks }
    }

    /// Clears the cached extremes. Call it before any change.
    pub fn forget_summary(&mut self) {
        self.summary.take();
    }

    #[inline(always)]
    pub fn push(&mut self, (round, value): Point) {
        self.offsets.push(self.len(), round.abs_diff(self.first));
        match &mut self.values {
            ChunkValues::Single(values) if is_single(value) => values.push(value as f32),
            values => values.widened().push(value),
        }
    }

    pub fn set_value(&mut self, at: usize, value: f64) {
        match &mut self.values {
            ChunkValues::Single(values) if is_single(value) => values[at] = value as f32,
            values => values.widened()[at] = value,
        }
    }

    /// Truncates to this many points, and frees the spare capacity.
    pub fn cut_to(&mut self, length: usize) {
        fn cut<T>(list: &mut Vec<T>, length: usize) {
            list.truncate(length);
            list.shrink_to_fit();
        }
        match &mut self.offsets {
            Offsets::Even { .. } => {}
            Offsets::Short(offsets) => cut(offsets, length),
            Offsets::Medium(offsets) => cut(offsets, length),
            Offsets::Long(offsets) => cut(offsets, length),
        }
        match &mut self.values {
            ChunkValues::Single(values) => cut(values, length),
            ChunkValues::Double(values) => cut(values, length),
        }
    }
}

#[inline(always)]
fn is_single(value: f64) -> bool {
    f64::from(value as f32).to_bits() == value.to_bits()
}

impl Offsets {
    #[inline(always)]
    fn get(&self, at: usize) -> u64 {
        match self {
            Self::Even { stride } => stride * at as u64,
            Self::Short(offsets) => offsets[at].into(),
            Self::Medium(offsets) => offsets[at].into(),
            Self::Long(offsets) => offsets[at],
        }
    }

    #[inline(always)]
    fn push(&mut self, at: usize, offset: u64) {
        match self {
            Self::Even { stride } if stride.checked_mul(at as u64) == Some(offset) => {}
            Self::Even { stride } if at == 1 => *stride = offset,
            Self::Short(offsets) if offset <= u16::MAX.into() => offsets.push(offset as u16),
            Self::Medium(offsets) if offset <= u32::MAX.into() => offsets.push(offset as u32),
            Self::Long(offsets) => offsets.push(offset),
            _ => *self = self.widened(at, offset),
        }
    }

    /// Offsets ascend, so the newest decides the width.
    #[cold]
    fn widened(&self, at: usize, newest: u64) -> Self {
        let all = (0..at).map(|at| self.get(at)).chain([newest]);
        match newest {
            ..0x1_0000 => Self::Short(all.map(|offset| offset as u16).collect()),
            0x1_0000..0x1_0000_0000 => Self::Medium(all.map(|offset| offset as u32).collect()),
            _ => Self::Long(all.collect()),
        }
    }
}

impl ChunkValues {
    fn widened(&mut self) -> &mut Vec<f64> {
        match self {
            Self::Double(values) => values,
            Self::Single(values) => {
                *self = Self::Double(values.iter().map(|&value| value.into()).collect());
                self.widened()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_a_point(point: impl Fn(i64) -> Point) -> usize {
        let mut chunk = Chunk::new(point(0).0);
        (0..1000).for_each(|at| chunk.push(point(at)));
        let offsets = match &chunk.offsets {
            Offsets::Even { .. } => 0,
            Offsets::Short(offsets) => size_of_val(&offsets[..]),
            Offsets::Medium(offsets) => size_of_val(&offsets[..]),
            Offsets::Long(offsets) => size_of_val(&offsets[..]),
        };
        let values = match &chunk.values {
            ChunkValues::Single(values) => size_of_val(&values[..]),
            ChunkValues::Double(values) => size_of_val(&values[..]),
        };
        (offsets + values) / 1000
    }

    #[test]
    fn usual_curves_take_the_narrow_forms() {
        assert_eq!(bytes_a_point(|at| (49 + 50 * at, f64::from(0.1 * at as f32))), 4);
        assert_eq!(bytes_a_point(|at| (at << 40, 0.1)), 8);
        assert_eq!(bytes_a_point(|at| (at + at / 7, 0.1)), 10);
        assert_eq!(bytes_a_point(|at| (at * at, 0.1)), 12);
    }
}
