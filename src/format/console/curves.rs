//! Builds the runs of a console log, and records each printed value in its curve.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::axis::{self, RoundCounter};
use super::entries::{ConsoleEntry, ConsoleLog, Entries};
use super::line::Level;
use super::names::unused_name;
use super::training::{MIN_PLAIN_ROUNDS, PlacedEntry, Stream, Subjects, Training};
use crate::format::series;
use crate::format::words::{DataSplit, is_result};
use crate::io::input::InputPath;
use crate::model::runs::{Point, Reason, Run};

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
        match kept.last_mut() {
            Some(earlier) if run.metrics.len() == 0 => run
                .balance()
                .set_aside
                .iter()
                .for_each(|(reason, count)| earlier.set_aside(reason, count as usize)),
            _ => kept.push(run),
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
            if let Some((name, value)) = other
                && self.has(entry, main)
            {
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
                rounds >= if has_counter { 1 } else { MIN_PLAIN_ROUNDS }
                    || self.is_beside_main_only(placed)
            }
        }
    }

    /// Whether the log has had only this one round, so that nothing can have come twice.
    fn is_beside_main_only(&self, placed: &[PlacedEntry]) -> bool {
        self.entries.iter().filter(|entry| !entry.values.is_empty()).count() == placed.len()
    }
}
