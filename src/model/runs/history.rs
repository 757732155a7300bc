//! Each participant's values in each round, in a form that snapshots share.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Past this many values (64 to 128 MiB), the oldest rounds are dropped.
pub const MAX_VALUES: usize = 8_000_000;
/// A round's fixed memory overhead, counted in values.
const ROUND_OVERHEAD: usize = 12;
/// A block holds 256 rounds. A change copies one block's pointers, however long the run is.
const BLOCK_BITS: u32 = 8;

/// The numbers of a participant and of a metric.
pub type SeriesKey = (u32, u16);

/// One round's values, ordered by key.
#[derive(Clone, Default)]
pub struct RoundValues {
    /// Shared with the previous round if they are the same, which they usually are.
    keys: Arc<[SeriesKey]>,
    values: Arc<[f64]>,
}

impl RoundValues {
    pub fn iter(&self) -> impl Iterator<Item = (SeriesKey, f64)> + Clone {
        self.keys.iter().copied().zip(self.values.iter().copied())
    }

    pub fn get(&self, key: SeriesKey) -> Option<f64> {
        Some(self.values[self.keys.binary_search(&key).ok()?])
    }

    /// One participant's values, each with its metric's number.
    pub fn of_participant(&self, participant: u32) -> impl Iterator<Item = (u16, f64)> {
        let from = self.keys.partition_point(|&(own, _)| own < participant);
        let pairs = self.keys[from..].iter().zip(&self.values[from..]);
        pairs.take_while(move |(key, _)| key.0 == participant).map(|(key, &value)| (key.1, value))
    }

    /// Ascending.
    pub fn participants(&self) -> impl Iterator<Item = u32> + Clone {
        self.keys.chunk_by(|a, b| a.0 == b.0).map(|same| same[0].0)
    }
}

/// Values by round, participant and metric.
#[derive(Clone, Default)]
pub struct RoundHistory {
    blocks: BTreeMap<i64, Arc<BTreeMap<i64, RoundValues>>>,
    size: usize,
    /// Old rounds were dropped to stay within `MAX_VALUES`.
    pub is_cut: bool,
}

impl RoundHistory {
    pub fn round(&self, round: i64) -> Option<&RoundValues> {
        self.blocks.get(&(round >> BLOCK_BITS))?.get(&round)
    }

    /// Ascending.
    pub fn rounds(&self) -> impl Iterator<Item = i64> + Clone {
        self.blocks.values().flat_map(|block| block.keys().copied())
    }

    /// Removes the keys in `removed`, and then sets `values`. Returns the updated round.
    pub fn set(
        &mut self,
        round: i64,
        removed: &[SeriesKey],
        values: Vec<(SeriesKey, f64)>,
    ) -> RoundValues {
        let mut removed = removed.to_vec();
        removed.sort_unstable();
        self.merge(round, values, |key| removed.binary_search(&key).is_err(), |_, new| new)
    }

    /// Adds these to the values that the round has.
    pub fn add(&mut self, round: i64, values: Vec<(SeriesKey, f64)>) {
        if !values.is_empty() {
            self.merge(round, values, |_| true, |old, new| old + new);
        }
    }

    fn merge(
        &mut self,
        round: i64,
        values: Vec<(SeriesKey, f64)>,
        is_kept: impl Fn(SeriesKey) -> bool,
        combine: fn(f64, f64) -> f64,
    ) -> RoundValues {
        let block = Arc::make_mut(self.blocks.entry(round >> BLOCK_BITS).or_default());
        let old = block.remove(&round);
        self.size -= old.as_ref().map_or(0, size);
        let old = old.iter().flat_map(RoundValues::iter).filter(|&(key, _)| is_kept(key));
        let mut all = Vec::from_iter(old.chain(values));
        all.sort_by_key(|&(key, _)| key);
        all.dedup_by(|new, old| {
            if new.0 == old.0 {
                old.1 = combine(old.1, new.1);
            }
            new.0 == old.0
        });
        let keys = || all.iter().map(|&(key, _)| key);
        let keys = match block.range(..round).next_back() {
            Some((_, before)) if before.keys.iter().copied().eq(keys()) => before.keys.clone(),
            _ => keys().collect(),
        };
        let new = RoundValues { keys, values: all.iter().map(|&(_, value)| value).collect() };
        self.size += size(&new);
        block.insert(round, new.clone());
        while self.size > MAX_VALUES {
            self.drop_oldest();
        }
        new
    }

    fn drop_oldest(&mut self) {
        let Some(mut block) = self.blocks.first_entry() else { return };
        match Arc::make_mut(block.get_mut()).pop_first() {
            Some((_, oldest)) => (self.size, self.is_cut) = (self.size - size(&oldest), true),
            None => drop(block.remove()),
        }
    }
}

fn size(round: &RoundValues) -> usize {
    round.values.len() + ROUND_OVERHEAD
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_is_changed_in_place_and_an_earlier_copy_is_not() {
        let mut history = RoundHistory::default();
        history.set(-3, &[], vec![((1, 0), 1.0), ((0, 0), 2.0), ((0, 1), 3.0)]);
        let before = history.clone();
        history.set(-3, &[(0, 1)], vec![((1, 0), 4.0)]);
        history.add(-3, vec![((0, 0), 0.5)]);
        let values = |history: &RoundHistory| Vec::from_iter(history.round(-3).unwrap().iter());
        assert_eq!(values(&history), [((0, 0), 2.5), ((1, 0), 4.0)]);
        assert_eq!(values(&before), [((0, 0), 2.0), ((0, 1), 3.0), ((1, 0), 1.0)]);
    }

    #[test]
    fn the_limit_takes_the_oldest_rounds_and_says_so() {
        let mut history = RoundHistory::default();
        let full = Vec::from_iter((0..MAX_VALUES as u32 / 10).map(|own| ((own, 0), 0.0)));
        (0..9).for_each(|round| drop(history.set(round * 200, &[], full.clone())));
        assert!(!history.is_cut);
        history.set(1800, &[], full);
        assert_eq!((history.is_cut, history.rounds().next()), (true, Some(200)));
    }
}
