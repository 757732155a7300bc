//! Gives each entry of a training its round, and finds how many rounds are planned.

use std::collections::{BTreeSet, HashMap};

use super::axis::RoundCounter;
use super::entries::ConsoleEntry;
use super::line::Level;
use super::training::Training;

impl Training<'_> {
    pub fn planned_rounds(&self, axis: RoundCounter, marks: &[Option<i64>]) -> Option<u64> {
        let level = [
            (RoundCounter::Round, Level::Round),
            (RoundCounter::Epoch, Level::Epoch),
            (RoundCounter::Step, Level::Step),
        ]
        .into_iter()
        .find(|own| own.0 == axis)?
        .1;
        let marked = self.entries.iter().zip(marks).filter(|(_, mark)| mark.is_some());
        marked.rev().find_map(|(entry, _)| entry.count(level)?.total).map(u64::from)
    }

    /// An entry without a round of its own has the latest one before it. Lines of a kind that comes
    /// once before each mark, as in `loss: 0.3` and then `Epoch 1 done`, have the next one.
    pub fn rounds(
        &self,
        marks: &[Option<i64>],
        axis: RoundCounter,
        kind_of: impl Fn(&ConsoleEntry) -> Option<u32>,
    ) -> Vec<Option<i64>> {
        let marked = || marks.iter().enumerate().filter_map(|(at, mark)| Some((at, (*mark)?)));
        let (Some((first_at, first)), Some((last_at, _))) = (marked().next(), marked().next_back())
        else {
            return marks.to_vec();
        };
        let distinct = BTreeSet::from_iter(marked().map(|(_, round)| round)).len();
        // By kind: where it first and last comes, and how often.
        let mut spans = HashMap::<Option<u32>, (usize, usize, usize)>::new();
        for (at, entry) in self.entries.iter().enumerate().filter(|&(at, _)| marks[at].is_none()) {
            let span = spans.entry(kind_of(entry)).or_insert((at, at, 0));
            (span.1, span.2) = (at, span.2 + 1);
        }
        let mut next = marks.to_vec();
        (1..next.len()).rev().for_each(|at| next[at - 1] = next[at - 1].or(next[at]));
        let ends_in_heading = self.entries[last_at].values.is_empty() && last_at + 1 == marks.len();
        let leads = |entry: &ConsoleEntry| {
            let (from, to, count) = spans[&kind_of(entry)];
            // A live log may end in the heading of a round that has no value yet.
            from < first_at
                && to < last_at
                && count == distinct
                && !(ends_in_heading && self.opens_rounds(last_at))
        };
        // Values before the first round are from the untrained model.
        let mut current =
            if first == 0 && !matches!(axis, RoundCounter::Round | RoundCounter::Epoch) {
                0
            } else {
                first - 1
            };
        let round = |(at, entry): (usize, &ConsoleEntry)| match marks[at] {
            Some(own) => {
                current = own;
                Some(own)
            }
            None if leads(entry) => next[at],
            None => Some(current),
        };
        self.entries.iter().enumerate().map(round).collect()
    }

    /// Whether this heading starts its round, unlike one such as `Epoch 1 done`.
    fn opens_rounds(&self, at: usize) -> bool {
        let label = self.all.labels.get(self.entries[at].label).to_ascii_lowercase();
        !["done", "finish", "complet", "end", "took"].iter().any(|word| label.contains(word))
    }
}
