//! The lines of a log that have a counter or a value, in a compact form.

use std::hash::Hash;
use std::ops::Range;

use foldhash::HashMap;

use super::line::{ConsoleLine, CounterValue, Level};
use crate::format::words::{DataSplit, is_result};
use crate::io::lines::plain;
use crate::metrics::clip;

const MAX_NAMES: usize = 20_000;
/// A longer line without values says nothing of the lines below it.
const MAX_HEADING_WORDS: usize = 8;
const MAX_SECTION_WORDS: usize = 4;
/// Keras writes one of these into each line of its progress.
const KERAS_MARKS: [&str; 5] = ["s/step", "s/epoch", "s/sample", "ETA:", "s - "];

/// A value's name, unit and phase, as printed in its line.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct ValueName {
    pub text: String,
    pub unit: String,
    pub phase: Option<DataSplit>,
    /// How many values before it in the line have the same name.
    pub namesakes: usize,
}

/// A heading, or a line with values.
#[derive(Clone)]
pub struct ConsoleEntry {
    counts: [Option<CounterValue>; 4],
    pub writer: Option<i64>,
    /// The id of the line's other words, or for a line without a counter those of the text above it.
    pub label: u32,
    /// The id of the words before the first value, which may name a subject, as in `PERSON: recall: 0.9`.
    pub subject: u32,
    /// The id of the latest heading above the line that names a phase, such as `Evaluating on dev`.
    pub section: u32,
    /// A hash of the letters of the latest line above it that has no value.
    pub text_above: u32,
    /// Whether a short line of text stands between it and the line of values before it.
    pub follows_text: bool,
    /// The entry's range in [`ConsoleLog::values`].
    pub values: Range<usize>,
}

impl ConsoleEntry {
    pub fn count(&self, level: Level) -> Option<CounterValue> {
        self.counts[level as usize]
    }

    /// The entry's step, or else its batch.
    pub fn fine_count(&self) -> Option<(Level, CounterValue)> {
        [Level::Step, Level::Batch].into_iter().find_map(|level| Some((level, self.count(level)?)))
    }

    pub fn has_counter(&self) -> bool {
        self.counts.iter().any(Option::is_some)
    }
}

/// Entries in the order in which they were printed.
#[derive(Default)]
pub struct ConsoleLog {
    pub entries: Vec<ConsoleEntry>,
    /// Each value with the id of its name in [`Entries::names`].
    pub values: Vec<(u32, f64)>,
}

/// An interner: gives each distinct item a numeric id.
pub struct Numbered<T> {
    items: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    fn number(&mut self, item: T) -> Option<u32> {
        if !self.numbers.contains_key(&item) && self.items.len() < MAX_NAMES {
            self.numbers.insert(item.clone(), self.items.len() as u32);
            self.items.push(item.clone());
        }
        self.numbers.get(&item).copied()
    }

    pub fn get(&self, number: u32) -> &T {
        &self.items[number as usize]
    }

    pub fn all(&self) -> &[T] {
        &self.items
    }
}

/// Everything that is kept of one printed log.
#[derive(Default)]
pub struct Entries {
    pub printed: ConsoleLog,
    /// The last state of each progress bar. They count only in a log that prints nothing else.
    pub bars: ConsoleLog,
    pub names: Numbered<ValueName>,
    pub labels: Numbered<String>,
    /// Counts of dropped values: intermediate states of progress bars, numbers without a name, and values
    /// whose name is past [`MAX_NAMES`].
    pub passing: usize,
    pub unnamed: usize,
    pub past_limit: usize,
    /// The latest short line without values.
    context: String,
    section: String,
    text_above: u32,
    /// The batch count of Keras's last finished progress bar, and the index of its entry.
    keras: Option<(f64, usize)>,
}

/// The parts of a line with tqdm's bar: the text of the bar without the bar itself, and what follows.
fn split_bar(line: &str) -> Option<(String, &str)> {
    let (before, rest) = line.split_once("%|")?;
    let (count, rest) = rest.split_once('[').unwrap_or((rest, ""));
    let (state, after) = rest.split_once(']').unwrap_or(("", ""));
    // The times and the rate come first.
    let values = state.splitn(3, ',').nth(2).unwrap_or("");
    let title =
        before.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end().trim_end_matches(':');
    Some((format!("{title} | {} | {values}", count.rsplit('|').next().unwrap_or("")), after))
}

impl Entries {
    pub fn add(&mut self, line: &str) {
        let line = plain(line);
        let mut text = line.trim_matches(|c: char| c.is_control() || c == '\u{feff}');
        while let Some((bar, after)) = split_bar(text) {
            self.add_bar(ConsoleLine::parse(&bar));
            text = after;
        }
        if !text.contains(char::is_alphabetic) {
            return;
        }
        let mut line = ConsoleLine::parse(text);
        if let Some((done, total)) = line.progress
            && KERAS_MARKS.iter().any(|mark| text.contains(mark))
        {
            line.counts = Default::default();
            return self.add_keras(line, done, total);
        }
        // A line without a counter or a result has to be as plain as `Time: 3.2`.
        let is_plain = line.label.len() <= 2 && line.unnamed_numbers == 0;
        if !(line.has_result() || line.has_counter() || is_plain) {
            line.pairs.clear();
        }
        if line.pairs.is_empty() {
            self.text_above =
                crc32c::crc32c(text.replace(|c: char| !c.is_alphabetic(), "").as_bytes());
            if line.label.len() > MAX_HEADING_WORDS {
                return;
            }
            // A fraction alone is more often a download's than a heading.
            line.counts[Level::Batch as usize] = None;
            if line.has_counter() || !line.label.is_empty() {
                self.context = line.label.join(" ");
            }
            if line.label.len() <= MAX_SECTION_WORDS && DataSplit::of_name(&self.context).is_some()
            {
                self.section.clone_from(&self.context);
            }
        }
        if line.has_counter() || !line.pairs.is_empty() {
            let entry = self.entry(line, false);
            self.printed.entries.push(entry);
        }
    }

    fn add_bar(&mut self, mut line: ConsoleLine) {
        // A bar's title may be the only heading of the lines below it.
        let title = [Level::Round, Level::Epoch].map(|level| line.counts[level as usize]);
        let is_new = |entry: &ConsoleEntry| entry.counts[..2] != title;
        if title.iter().any(Option::is_some) && self.printed.entries.last().is_none_or(is_new) {
            let heading = self.entry(
                ConsoleLine { counts: [title[0], title[1], None, None], ..ConsoleLine::default() },
                false,
            );
            self.printed.entries.push(heading);
        }
        if !line.has_result() {
            return;
        }
        if title.iter().any(Option::is_some) {
            line.counts[Level::Step as usize..].fill(None);
        }
        let label = self.labels.number(clip(&line.label.join(" ")).into_owned()).unwrap_or(0);
        if let Some(earlier) =
            self.bars.entries.pop_if(|last| last.counts == line.counts && last.label == label)
        {
            self.passing += earlier.values.len();
            self.bars.values.truncate(earlier.values.start);
        }
        self.context.clear();
        let entry = self.entry(line, true);
        self.bars.entries.push(entry);
    }

    /// Keeps only the last state of an epoch's progress bar. A bar of another length is from `evaluate`.
    fn add_keras(&mut self, mut line: ConsoleLine, done: f64, total: f64) {
        if done < total || line.pairs.is_empty() {
            return self.passing += line.pairs.len();
        }
        line.label.clear();
        self.context.clear();
        let is_newest = |&(_, at): &(f64, usize)| at + 1 == self.printed.entries.len();
        match self.keras.filter(is_newest) {
            Some((batches, at))
                if batches == total
                    && line.pairs.len() >= self.printed.entries[at].values.len() =>
            {
                let earlier = self.printed.entries.remove(at).values;
                self.passing += earlier.len();
                self.printed.values.truncate(earlier.start);
            }
            _ if self.printed.entries.last().is_some_and(ConsoleEntry::has_counter) => {}
            _ => line.pairs.iter_mut().for_each(|pair| pair.phase = Some(DataSplit::Evaluation)),
        }
        let is_fit = line.pairs[0].phase.is_none();
        self.keras = is_fit.then_some((total, self.printed.entries.len()));
        let entry = self.entry(line, false);
        self.printed.entries.push(entry);
    }

    fn entry(&mut self, line: ConsoleLine, is_bar: bool) -> ConsoleEntry {
        let is_bare = !line.has_counter() && line.label.is_empty();
        let follows_text = !self.context.is_empty();
        let label = if is_bare { self.context.clone() } else { line.label.join(" ") };
        if line.has_counter() && !line.pairs.is_empty() {
            self.context.clear();
        }
        self.unnamed += if line.pairs.iter().any(|pair| is_result(&pair.name)) {
            line.unnamed_numbers
        } else {
            0
        };
        let values = if is_bar { &mut self.bars.values } else { &mut self.printed.values };
        let start = values.len();
        for (at, pair) in line.pairs.iter().enumerate() {
            let namesakes = line.pairs[..at]
                .iter()
                .filter(|own| (&own.name, own.phase) == (&pair.name, pair.phase))
                .count();
            let name = ValueName {
                text: clip(&pair.name).into_owned(),
                unit: pair.unit.clone(),
                phase: pair.phase,
                namesakes,
            };
            match self.names.number(name) {
                Some(number) => values.push((number, pair.value)),
                None => self.past_limit += 1,
            }
        }
        let subject = line.label[..line.leading_words.min(line.label.len())].join(" ");
        let [label, subject, section] = [&label, &subject, &self.section]
            .map(|text| self.labels.number(clip(text).into_owned()).unwrap_or(0));
        ConsoleEntry {
            subject,
            section,
            text_above: self.text_above,
            counts: line.counts,
            writer: line.writer,
            label,
            follows_text,
            values: start..values.len(),
        }
    }
}
