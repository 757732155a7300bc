//! A training run within a console log: its streams of values, and the choice of the main stream.

use std::collections::{HashMap, HashSet};

use super::entries::{ConsoleEntry, ConsoleLog, Entries, ValueName};
use crate::format::words::{DataSplit, is_result};

/// A value without a counter, whose name says nothing of training, must come in this many rounds.
pub const MIN_PLAIN_ROUNDS: usize = 3;

/// The values of one name, on lines with a step or on lines without.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Stream {
    pub name: u32,
    pub has_step: bool,
    /// This field and `subject` are set only if [`Subjects`] says that they tell lines apart.
    pub section: Option<u32>,
    pub subject: Option<u32>,
}

/// Which text separates the curves of a log without counters. In such a log, a new round begins only when the
/// same line is printed again.
#[derive(Clone, Copy, Default)]
pub struct Subjects {
    by_section: bool,
    by_leading_words: bool,
}

/// A printed value with its round, and the facts about its line that decide which curve it belongs to.
#[derive(Clone, Copy)]
pub struct PlacedEntry {
    pub round: i64,
    pub writer: Option<i64>,
    pub label: u32,
    pub has_counter: bool,
    pub follows_text: bool,
    pub value: f64,
}

/// The entries of a training run, with the values and names that they refer to.
pub struct Training<'a> {
    pub all: &'a Entries,
    pub log: &'a ConsoleLog,
    pub entries: &'a [ConsoleEntry],
    pub subjects: Subjects,
}

impl Training<'_> {
    pub fn name(&self, stream: Stream) -> &ValueName {
        self.all.names.get(stream.name)
    }

    pub fn values(&self, entry: &ConsoleEntry) -> impl Iterator<Item = (Stream, f64)> {
        let has_step = entry.fine_count().is_some();
        let section = self.subjects.by_section.then_some(entry.section);
        let subject = self.subjects.by_leading_words.then_some(entry.subject);
        self.log.values[entry.values.clone()]
            .iter()
            .map(move |&(name, value)| (Stream { name, has_step, section, subject }, value))
    }

    pub fn has(&self, entry: &ConsoleEntry, stream: Stream) -> bool {
        self.values(entry).any(|(own, _)| own == stream)
    }

    /// Decides which text separates the curves. `None` if each main line is about something else, as in a
    /// report of final results.
    pub fn subjects(&self, main: Stream) -> Option<Subjects> {
        let start = self.entries.iter().position(|entry| self.has(entry, main))?;
        if self.entries[start.saturating_sub(1)..].iter().any(ConsoleEntry::has_counter) {
            return Some(Subjects::default());
        }
        let lines = Vec::from_iter(self.entries.iter().filter(|entry| self.has(entry, main)));
        let kinds = |of: fn(&ConsoleEntry) -> (u32, u32)| {
            HashSet::<_>::from_iter(lines.iter().map(|own| of(own))).len()
        };
        let sections = lines.chunk_by(|a, b| a.section == b.section).count();
        (kinds(|entry| (entry.text_above, entry.label)) < lines.len()).then(|| Subjects {
            by_section: sections > kinds(|entry| (entry.section, 0)),
            by_leading_words: kinds(|entry| (0, entry.subject)) > 1,
        })
    }

    /// Picks the main metric: the training's most frequent result. It must occur twice, or with a counter.
    pub fn main_stream(&self, is_named: bool) -> Option<Stream> {
        let mut counts = HashMap::<Stream, (usize, bool)>::new();
        let mut is_below_heading = false;
        for entry in self.entries {
            for (stream, _) in self.values(entry) {
                let (count, has_counter) = counts.entry(stream).or_default();
                (*count, *has_counter) =
                    (*count + 1, *has_counter || entry.has_counter() || is_below_heading);
            }
            is_below_heading = entry.values.is_empty();
        }
        let results = Vec::from_iter(self.all.names.all().iter().map(|name| is_result(&name.text)));
        let rank = |(stream, (count, has_counter)): (Stream, (usize, bool))| {
            let (name, is_result) = (self.name(stream), results[stream.name as usize]);
            let is_training = name
                .phase
                .or(DataSplit::of_name(&name.text))
                .is_none_or(|phase| phase == DataSplit::Train);
            let is_enough = match is_result {
                true => {
                    count >= if has_counter { 2 - usize::from(is_named) } else { MIN_PLAIN_ROUNDS }
                }
                false => {
                    is_named
                        && count > 1
                        && has_counter
                        && self.entries.iter().any(|own| own.has_counter() && self.has(own, stream))
                }
            };
            is_enough.then_some((
                is_result,
                count > 1,
                is_training,
                count,
                std::cmp::Reverse(stream),
            ))
        };
        counts.into_iter().filter_map(rank).max().map(|(.., stream)| stream.0)
    }
}
