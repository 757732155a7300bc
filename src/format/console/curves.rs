//! Gives each printed value its round and its metric's name.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::axis::{self, RoundCounter};
use super::entries::{ConsoleEntry, ConsoleLog, Entries, ValueName};
use super::line::Level;
use crate::format::series;
use crate::format::words::{DataSplit, is_result};
use crate::io::input::InputPath;
use crate::model::runs::{Point, Reason, Run};

/// Up to this many values in a round are told apart by their labels or their order, and not averaged.
const MOST_KINDS: usize = 4;
/// A value without a counter, whose name says nothing of training, must come in this many rounds.
const FEWEST_PLAIN_ROUNDS: usize = 3;

/// The values of one name, on lines with a step or on lines without.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
struct Stream {
    name: u32,
    has_step: bool,
    /// This field and `subject` are set only if [`Subjects`] says that they tell lines apart.
    section: Option<u32>,
    subject: Option<u32>,
}

/// Which text separates the curves of a log without counters. In such a log, a new round begins only when the
/// same line is printed again.
#[derive(Clone, Copy, Default)]
struct Subjects {
    by_section: bool,
    by_leading_words: bool,
}

#[derive(Clone, Copy)]
struct PlacedEntry {
    round: i64,
    writer: Option<i64>,
    label: u32,
    has_counter: bool,
    follows_text: bool,
    value: f64,
}

/// One training's entries, with the values and names that they refer to.
struct Training<'a> {
    all: &'a Entries,
    log: &'a ConsoleLog,
    entries: &'a [ConsoleEntry],
    subjects: Subjects,
}

/// Builds a run for each training in the log. The first has an empty name, and the others their number.
/// Unless the user named the file (`is_named`), a run needs a result such as a loss.
pub fn runs(
    all: &Entries,
    path: &InputPath,
    written_at: f64,
    is_named: bool,
) -> Vec<(String, Run)> {
    let of_log = |log: &ConsoleLog| -> Option<Vec<Run>> {
        let mut whole = Training { all, log, entries: &log.entries, subjects: Subjects::default() };
        whole.subjects = whole.subjects(whole.main_stream(is_named)?)?;
        let main = whole.main_stream(is_named)?;
        let are_alike = |a: &ConsoleEntry, b: &ConsoleEntry| {
            let total =
                |entry: &ConsoleEntry| entry.count(Level::Epoch).map(|count| count.total.is_some());
            let names =
                |entry| whole.values(entry).map(|(stream, _)| stream.name).collect::<Vec<_>>();
            let (of_a, of_b) = (names(a), names(b));
            // An evaluation adds values to some lines.
            total(a) == total(b) && (of_a.starts_with(&of_b) || of_b.starts_with(&of_a))
        };
        let parts = axis::trainings(whole.entries, &|entry| whole.has(entry, main), are_alike);
        let has_too_many = parts.is_none();
        let runs = parts
            .unwrap_or_else(|| std::iter::once(0..log.entries.len()).collect())
            .into_iter()
            .map(|range| {
                let (part, mut run) = (
                    Training { entries: &log.entries[range], ..whole },
                    series::draft(path, written_at),
                );
                let axis = if has_too_many {
                    RoundCounter::Order
                } else {
                    axis::choose(part.entries, &|entry| part.has(entry, main))
                };
                part.record(main, axis, &mut run);
                run
            });
        Some(Vec::from_iter(runs)).filter(|runs| runs.iter().any(|run| run.metrics.len() > 0))
    };
    let (mut runs, unused) = match of_log(&all.printed) {
        Some(runs) => (runs, (Reason::Progress, all.bars.values.len())),
        None => (of_log(&all.bars).unwrap_or_default(), (Reason::Once, all.printed.values.len())),
    };
    let mut kept = Vec::<Run>::new();
    for run in runs.drain(..) {
        match kept.last_mut().filter(|_| run.metrics.len() == 0) {
            Some(earlier) => run
                .balance()
                .set_aside
                .iter()
                .for_each(|(reason, count)| earlier.set_aside(reason, count as usize)),
            None => kept.push(run),
        }
    }
    if let Some(first) = kept.first_mut() {
        let others = [
            (Reason::Progress, all.passing),
            (Reason::Unnamed, all.unnamed),
            (Reason::Limit, all.past_limit),
        ];
        others
            .into_iter()
            .chain([unused])
            .for_each(|(reason, count)| first.set_aside(reason, count));
    }
    let name = |number: usize| if number == 1 { String::new() } else { number.to_string() };
    kept.into_iter()
        .filter(|run| run.metrics.len() > 0)
        .zip(1..)
        .map(|(run, number)| (name(number), run))
        .collect()
}

impl Training<'_> {
    fn name(&self, stream: Stream) -> &ValueName {
        self.all.names.get(stream.name)
    }

    fn values(&self, entry: &ConsoleEntry) -> impl Iterator<Item = (Stream, f64)> {
        let has_step = entry.fine_count().is_some();
        let section = Some(entry.section).filter(|_| self.subjects.by_section);
        let subject = Some(entry.subject).filter(|_| self.subjects.by_leading_words);
        self.log.values[entry.values.clone()]
            .iter()
            .map(move |&(name, value)| (Stream { name, has_step, section, subject }, value))
    }

    fn has(&self, entry: &ConsoleEntry, stream: Stream) -> bool {
        self.values(entry).any(|(own, _)| own == stream)
    }

    /// Decides which text separates the curves. `None` if each main line is about something else, as in a
    /// report of final results.
    fn subjects(&self, main: Stream) -> Option<Subjects> {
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
    fn main_stream(&self, is_named: bool) -> Option<Stream> {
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
                    count
                        >= if has_counter { 2 - usize::from(is_named) } else { FEWEST_PLAIN_ROUNDS }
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

    fn record(&self, main: Stream, axis: RoundCounter, run: &mut Run) {
        let kind_of =
            |entry: &ConsoleEntry| self.values(entry).next().map(|(stream, _)| stream.name);
        let mut marks = axis::marks(self.entries, axis, &|entry| self.has(entry, main), kind_of);
        // Settings above the training may have a counter's name too, as in `epoch=100`.
        let start = self.entries.iter().position(|entry| self.has(entry, main)).unwrap_or(0);
        let first = marks[start..]
            .first()
            .copied()
            .flatten()
            .or(marks[..start].iter().rev().find_map(|&own| own));
        marks[..start].iter_mut().filter(|mark| **mark > first).for_each(|mark| *mark = None);
        let rounds = self.rounds(&marks, axis, kind_of);

        let mut streams = BTreeMap::<Stream, Vec<PlacedEntry>>::new();
        let mut counters = BTreeMap::<&str, Vec<Point>>::new();
        let mut epoch = None;
        let mut recurring = HashSet::new();
        for entry in &self.entries[start..] {
            recurring.extend(self.values(entry).map(|(stream, _)| stream));
        }
        // The heading of the first round, or else the first main line.
        let opening = match marks.get(start) {
            Some(Some(_)) => None,
            _ => marks[..start].iter().rposition(Option::is_some),
        }
        .unwrap_or(start);
        for (at, (entry, round)) in self.entries.iter().zip(rounds).enumerate() {
            // Above the training, a result counts only if it begins a curve, as a first evaluation does.
            let begins_curve = |(stream, _): (Stream, f64)| {
                is_result(&self.name(stream).text) && (at >= opening || recurring.contains(&stream))
            };
            let is_setting =
                at < start && marks[at].is_none() && !self.values(entry).any(begins_curve);
            let Some(round) = round.filter(|_| !is_setting) else {
                run.set_aside(
                    if at < start { Reason::Once } else { Reason::NoRound },
                    entry.values.len(),
                );
                continue;
            };
            let ConsoleEntry { writer, label, .. } = *entry;
            for (stream, value) in self.values(entry) {
                streams.entry(stream).or_default().push(PlacedEntry {
                    round,
                    writer,
                    label,
                    has_counter: entry.has_counter(),
                    follows_text: entry.follows_text,
                    value,
                });
            }
            epoch = entry.count(Level::Epoch).or(epoch);
            let other = match axis {
                RoundCounter::Round => None,
                RoundCounter::Epoch => entry.count(Level::Step).map(|count| ("step", count.value)),
                _ => epoch.map(|count| ("epoch", count.value)),
            };
            if let Some((name, value)) = other.filter(|_| self.has(entry, main)) {
                counters.entry(name).or_default().push((round, value));
            }
        }
        streams.retain(|&stream, placed| {
            let is_curve = stream == main || self.is_curve(stream, placed);
            run.set_aside(Reason::Once, if is_curve { 0 } else { placed.len() });
            is_curve
        });
        for (stream, placed) in &streams {
            let name = self.metric_name(*stream, &Vec::from_iter(streams.keys().copied()), axis);
            for (prefix, suffix, placed) in self.kinds(placed, axis) {
                let mut writers = BTreeMap::<_, Vec<Point>>::new();
                placed.iter().for_each(|own| {
                    writers.entry(own.writer).or_default().push((own.round, own.value))
                });
                series::record(
                    run,
                    &unused_name(run, format!("{prefix}{name}{suffix}")),
                    writers.into_values(),
                );
            }
        }
        // These curves are derived from the counters, so they do not count among the log's values.
        for (name, points) in counters.into_iter().filter(|_| !streams.is_empty()) {
            if let Some(metric) =
                run.metrics.find(name).is_none().then(|| run.metric(name)).flatten()
            {
                points
                    .into_iter()
                    .for_each(|(round, value)| run.metrics[metric].value.derive(round, value));
            }
        }
        run.says_rounds = axis == RoundCounter::Round;
        run.status.planned_rounds = self.planned_rounds(axis, &marks);
    }

    fn planned_rounds(&self, axis: RoundCounter, marks: &[Option<i64>]) -> Option<u64> {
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
    fn rounds(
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

    fn is_curve(&self, stream: Stream, placed: &[PlacedEntry]) -> bool {
        let rounds = BTreeSet::from_iter(placed.iter().map(|own| own.round)).len();
        let has_counter = placed.iter().any(|own| own.has_counter);
        let name = &self.name(stream).text;
        // A first evaluation is the start of a curve, and a final one a result worth seeing.
        let is_evaluation = self.name(stream).phase.or(DataSplit::of_name(name)).is_some()
            && !name.contains("weight");
        match is_result(name) {
            true => rounds > 1 || has_counter || is_evaluation || self.is_beside_main_only(placed),
            false => {
                rounds >= if has_counter { 1 } else { FEWEST_PLAIN_ROUNDS }
                    || self.is_beside_main_only(placed)
            }
        }
    }

    /// Whether the log has had only this one round, so that nothing can have come twice.
    fn is_beside_main_only(&self, placed: &[PlacedEntry]) -> bool {
        self.entries.iter().filter(|entry| !entry.values.is_empty()).count() == placed.len()
    }

    /// The metric's name as printed, plus the phase, unit or label that sets it apart from other streams.
    fn metric_name(&self, stream: Stream, all: &[Stream], axis: RoundCounter) -> String {
        let ValueName { text, unit, phase, namesakes } = self.name(stream);
        let rivals = Vec::from_iter(
            all.iter()
                .filter(|&&own| own != stream && self.name(own).text == *text)
                .map(|&own| (own, self.name(own))),
        );
        let needs_phase = |phase: &DataSplit| {
            DataSplit::of_name(text).is_none()
                && (*phase != DataSplit::Train
                    || rivals
                        .iter()
                        .any(|(own, name)| name.phase.is_none() && own.has_step == stream.has_step))
        };
        let phase_of = |name: &ValueName| name.phase.filter(|&own| own != DataSplit::Train);
        let alike =
            || rivals.iter().filter(|(_, name)| phase_of(name) == phase_of(self.name(stream)));
        let mut name = phase
            .filter(needs_phase)
            .map_or(text.clone(), |phase| format!("{}/{text}", phase.label()));
        if !stream.has_step && alike().any(|(own, _)| own.has_step) {
            name =
                format!("{}/{name}", if axis == RoundCounter::Round { "round" } else { "epoch" });
        }
        if !unit.is_empty()
            && alike().any(|(own, other)| own.has_step == stream.has_step && other.unit != *unit)
        {
            name += &format!(" ({unit})");
        }
        for label in [stream.subject, stream.section].into_iter().flatten() {
            let words = self.distinguishing_words(label, all);
            name = if words.is_empty() { name } else { format!("{words}/{name}") };
        }
        if *namesakes > 0 { format!("{name} #{}", namesakes + 1) } else { name }
    }

    /// A stream's subject or section, without leading words that all streams share, such as a logger's name.
    fn distinguishing_words(&self, label: u32, all: &[Stream]) -> String {
        let words = |label: u32| self.all.labels.get(label).split(' ');
        let labels = || all.iter().flat_map(|own| [own.subject, own.section]).flatten();
        let is_shared =
            |&(at, word): &(usize, &str)| labels().all(|own| words(own).nth(at) == Some(word));
        Vec::from_iter(words(label).enumerate().skip_while(is_shared).map(|(_, word)| word))
            .join(" ")
    }

    /// Splits a stream that has a few values per round into separate curves. Returns each curve's name
    /// prefix, name suffix and values.
    fn kinds(
        &self,
        placed: &[PlacedEntry],
        axis: RoundCounter,
    ) -> Vec<(String, String, Vec<PlacedEntry>)> {
        let in_a_row = |placed: &[PlacedEntry]| {
            Vec::from_iter(
                placed.chunk_by(|a, b| (a.round, a.writer) == (b.round, b.writer)).map(<[_]>::len),
            )
        };
        let sizes = in_a_row(placed);
        let mut by_label = BTreeMap::<u32, Vec<PlacedEntry>>::new();
        placed.iter().for_each(|own| by_label.entry(own.label).or_default().push(*own));
        let is_shared = 2 * sizes.iter().filter(|&&size| size > 1).count() > sizes.len();
        if is_shared
            && (2..=MOST_KINDS).contains(&by_label.len())
            && by_label.values().all(|own| 2 * in_a_row(own).len() >= sizes.len())
        {
            let prefix = |label: u32| {
                Some(self.all.labels.get(label))
                    .filter(|own| !own.is_empty())
                    .map_or(String::new(), |own| format!("{own}/"))
            };
            return by_label
                .into_iter()
                .map(|(label, own)| (prefix(label), String::new(), own))
                .collect();
        }
        let rounds = || placed.chunk_by(|a, b| (a.round, a.writer) == (b.round, b.writer));
        // Lines with the same step come from different ranks, unless text such as `Evaluating` always
        // separates them. Lines within one federated round come from different clients.
        let is_set_apart = || rounds().all(|own| own[1..].iter().all(|later| later.follows_text));
        let is_numbered_apart = is_shared
            && axis != RoundCounter::Round
            && sizes.iter().all(|&size| size <= MOST_KINDS)
            && (!placed[0].has_counter || is_set_apart());
        if !is_numbered_apart {
            return vec![(String::new(), String::new(), placed.to_vec())];
        }
        let nth = |at: usize| {
            (
                String::new(),
                if at == 0 { String::new() } else { format!(" #{}", at + 1) },
                Vec::from_iter(rounds().filter_map(|own| own.get(at).copied())),
            )
        };
        (0..MOST_KINDS).map(nth).filter(|(.., own)| !own.is_empty()).collect()
    }
}

/// Appends ` #2`, ` #3` and so on to a name that is taken, so that two streams never share a curve.
fn unused_name(run: &Run, name: String) -> String {
    let numbered = (2..).map(|number| format!("{name} #{number}"));
    [name.clone()]
        .into_iter()
        .chain(numbered)
        .find(|own| run.metrics.find(own).is_none())
        .unwrap_or_default()
}
