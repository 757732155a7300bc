//! Chooses the counter that numbers a log's rounds, from how the counters move on its main lines. A main line
//! is one that prints the main metric, usually the training loss.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::entries::ConsoleEntry;
use super::line::{CounterValue, Level};

/// A log that starts over more often than this has an outer loop that it does not print.
const MAX_TRAININGS: usize = 32;
/// Up to this many main lines per epoch are taken for one per rank or phase, and more for one per batch.
const MAX_LINES_IN_EPOCH: usize = 4;

/// The counter that numbers a log's rounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RoundCounter {
    Round,
    Epoch,
    /// A global step, which keeps rising across epochs.
    Step,
    /// A step or batch that starts again in each epoch, with the epochs before it added.
    StepInEpoch,
    /// The main lines are numbered as they come.
    Order,
}

/// The counters that hold at an entry: its own, or else the latest before it.
#[derive(Clone, Copy, Default)]
struct CurrentCounters {
    round: Option<f64>,
    epoch: Option<f64>,
    fine: Option<f64>,
    is_batch: bool,
}

fn states(entries: &[ConsoleEntry]) -> impl Iterator<Item = CurrentCounters> {
    entries.iter().scan(CurrentCounters::default(), |state, entry| {
        let value = |level| entry.count(level).map(|count| count.value);
        (state.round, state.epoch) =
            (value(Level::Round).or(state.round), value(Level::Epoch).or(state.epoch));
        state.fine = value(Level::Step).or(state.fine);
        Some(match entry.fine_count() {
            Some((level, count)) => CurrentCounters {
                fine: Some(count.value),
                is_batch: level == Level::Batch,
                ..*state
            },
            None => *state,
        })
    })
}

/// How a counter moves from each of the main lines to the next.
#[derive(Default)]
struct CounterTrend {
    known: usize,
    rises: usize,
    falls: usize,
}

impl CounterTrend {
    fn of(values: impl Iterator<Item = Option<f64>>) -> Self {
        let (mut moves, mut previous) = (Self::default(), None);
        for value in values.flatten() {
            moves.known += 1;
            moves.rises += usize::from(previous.is_some_and(|own| own < value));
            moves.falls += usize::from(previous.is_some_and(|own| own > value));
            previous = Some(value);
        }
        moves
    }

    fn changes(&self) -> usize {
        self.rises + self.falls
    }
}

/// The index and counters of each main line. With several writers, only the first writer's lines are used.
fn main_states(
    entries: &[ConsoleEntry],
    is_main: &impl Fn(&ConsoleEntry) -> bool,
) -> Vec<(usize, CurrentCounters)> {
    let writer = entries.iter().find(|entry| is_main(entry)).and_then(|entry| entry.writer);
    states(entries)
        .enumerate()
        .filter(|&(at, _)| is_main(&entries[at]) && entries[at].writer == writer)
        .collect()
}

pub fn choose(entries: &[ConsoleEntry], is_main: &impl Fn(&ConsoleEntry) -> bool) -> RoundCounter {
    let main = Vec::from_iter(main_states(entries, is_main).into_iter().map(|(_, state)| state));
    let moves =
        |counter: fn(&CurrentCounters) -> Option<f64>| CounterTrend::of(main.iter().map(counter));
    let (round, epoch, fine) =
        (moves(|own| own.round), moves(|own| own.epoch), moves(|own| own.fine));
    // Text above the training, such as the script's own source, may speak of rounds too.
    let start = entries.iter().position(is_main).unwrap_or(0);
    let rounds_anywhere = CounterTrend::of(states(entries).skip(start).map(|own| own.round));
    if round.known > 0 && (rounds_anywhere.rises > 0 || epoch.changes() + fine.changes() == 0) {
        return RoundCounter::Round;
    }
    let steps = main.len().saturating_sub(1);
    let has_own_fine = entries.iter().any(|entry| is_main(entry) && entry.fine_count().is_some());
    // With one line per epoch, a step that does not keep rising is the epoch's length.
    let is_length =
        epoch.changes() > 0 && 10 * epoch.changes() >= 9 * steps && fine.rises < epoch.rises;
    let is_whole = main.iter().all(|own| own.epoch.is_none_or(|epoch| epoch.fract() == 0.0));
    let counts = fine.changes() > 0 && (has_own_fine || 2 * fine.changes() >= steps);
    if (counts && !is_length) || (steps == 0 && fine.known > 0 && epoch.known == 0) {
        let starts_again =
            |pair: &[CurrentCounters]| pair[1].fine < pair[0].fine && pair[1].epoch > pair[0].epoch;
        let is_within_epoch =
            main.iter().any(|own| own.is_batch) && (fine.falls > 0 || epoch.changes() == 0);
        return if is_within_epoch || main.windows(2).any(starts_again) {
            RoundCounter::StepInEpoch
        } else {
            RoundCounter::Step
        };
    }
    let has_own_epoch =
        entries.iter().any(|entry| is_main(entry) && entry.count(Level::Epoch).is_some());
    let fits_epochs = main.len() <= MAX_LINES_IN_EPOCH * (epoch.changes() + 1);
    if epoch.known > 0
        && is_whole
        && fits_epochs
        && (has_own_epoch || epoch.changes() > 0 || steps == 0)
    {
        RoundCounter::Epoch
    } else {
        RoundCounter::Order
    }
}

/// Splits a log into trainings. A new one begins where the outermost counter returns to its start, or goes
/// back on a line of another form (a resumed training prints as it did before). `None` if there are over
/// [`MAX_TRAININGS`].
pub fn trainings(
    entries: &[ConsoleEntry],
    is_main: &impl Fn(&ConsoleEntry) -> bool,
    are_alike: impl Fn(&ConsoleEntry, &ConsoleEntry) -> bool,
) -> Option<Vec<Range<usize>>> {
    let main = main_states(entries, is_main);
    type Counter = (Level, fn(&CurrentCounters) -> Option<f64>);
    let counters: [Counter; 3] = [
        (Level::Round, |own| own.round),
        (Level::Epoch, |own| own.epoch),
        (Level::Step, |own| if own.is_batch { None } else { own.fine }),
    ];
    let varies = |(_, counter): &Counter| {
        CounterTrend::of(main.iter().map(|(_, state)| counter(state))).rises > 0
    };
    let mut starts = vec![0];
    if let Some((level, counter)) = counters.into_iter().find(varies) {
        let values =
            Vec::from_iter(main.iter().filter_map(|(at, state)| Some((*at, counter(state)?))));
        // Ranks that print without a prefix overtake each other by a step or two.
        let has_ranks =
            level == Level::Step && values.windows(2).any(|pair| pair[0].1 == pair[1].1);
        let (least_rises, mut first, mut rises) = (if has_ranks { 4 } else { 1 }, values[0].1, 0);
        for pair in values.windows(2) {
            let ((before_at, before), (at, value)) = (pair[0], pair[1]);
            rises += usize::from(value > before);
            let is_other = || value <= first || !are_alike(&entries[before_at], &entries[at]);
            if value < before && rises >= least_rises && is_other() {
                let opens = |own: &usize| {
                    entries[*own].count(level).is_some_and(|count| count.value <= value)
                };
                starts.push((before_at + 1..at).find(opens).unwrap_or(at));
                (first, rises) = (value, 0);
            }
        }
    }
    starts.push(entries.len());
    (starts.len() <= MAX_TRAININGS + 1)
        .then(|| starts.windows(2).map(|pair| pair[0]..pair[1]).collect())
}

/// The round of each entry that states one. `kind_of` gives lines of one kind the same number, and `None` for
/// a heading.
pub fn marks(
    entries: &[ConsoleEntry],
    axis: RoundCounter,
    is_main: &impl Fn(&ConsoleEntry) -> bool,
    kind_of: impl Fn(&ConsoleEntry) -> Option<u32>,
) -> Vec<Option<i64>> {
    let by_level =
        |level| entries.iter().map(move |entry| entry.count(level).map(|count| count.value as i64));
    match axis {
        RoundCounter::Round => by_level(Level::Round).collect(),
        RoundCounter::Epoch => by_level(Level::Epoch).collect(),
        RoundCounter::Order => {
            let mut numbers = BTreeMap::new();
            let number = |entry: &ConsoleEntry| {
                is_main(entry)
                    .then(|| *numbers.entry(entry.writer).and_modify(|own| *own += 1).or_insert(1))
            };
            entries.iter().map(number).collect()
        }
        RoundCounter::Step => {
            // An evaluation counts its own batches, which start again each time.
            let (mut newest, mut others) = (BTreeMap::new(), HashSet::new());
            let main_level = entries
                .iter()
                .filter(|entry| is_main(entry))
                .find_map(ConsoleEntry::fine_count)
                .map_or(Level::Step, |(level, _)| level);
            let mut main_step = f64::NEG_INFINITY;
            for entry in entries {
                let Some(count) = entry.count(main_level) else { continue };
                if is_main(entry) {
                    main_step = count.value;
                } else if let Some((before, then)) =
                    newest.insert((kind_of(entry), entry.writer), (count.value, main_step))
                    && count.value < before
                    && main_step > then
                {
                    others.insert(kind_of(entry));
                }
            }
            let has_own_steps = main_step.is_finite();
            let counts_on = |entry: &ConsoleEntry| {
                is_main(entry)
                    || !others.contains(&kind_of(entry))
                    || (kind_of(entry).is_none() && !has_own_steps)
            };
            entries
                .iter()
                .zip(by_level(main_level))
                .map(|(entry, step)| if counts_on(entry) { step } else { None })
                .collect()
        }
        RoundCounter::StepInEpoch => steps_over_epochs(entries, is_main),
    }
}

fn steps_over_epochs(
    entries: &[ConsoleEntry],
    is_main: &impl Fn(&ConsoleEntry) -> bool,
) -> Vec<Option<i64>> {
    let has_epochs =
        CounterTrend::of(main_states(entries, is_main).iter().map(|(_, own)| own.epoch)).changes()
            > 0;
    // Each main line's epoch and step. Without epochs, another begins whenever a writer's step falls.
    let mut falls = BTreeMap::<Option<i64>, (i64, f64)>::new();
    let place = |(entry, state): (&ConsoleEntry, CurrentCounters)| {
        let step = state.fine?;
        if !is_main(entry) {
            return None;
        }
        let (count, previous) = falls.entry(entry.writer).or_insert((0, step));
        *count += i64::from(step < *previous);
        *previous = step;
        let epoch = if has_epochs { state.epoch.map_or(-1, |own| own as i64) } else { *count };
        Some((
            epoch,
            CounterValue { value: step, total: entry.fine_count().and_then(|(_, own)| own.total) },
        ))
    };
    let places = Vec::from_iter(entries.iter().zip(states(entries)).map(place));
    // By epoch: its highest step, the least distance between two, whether one is 0, and its stated length.
    let mut epochs = BTreeMap::<i64, (i64, i64, bool, i64)>::new();
    for &(epoch, CounterValue { value, total }) in places.iter().flatten() {
        let (step, (highest, stride, has_zero, length)) =
            (value as i64, epochs.entry(epoch).or_insert((0, i64::MAX, false, 0)));
        *stride = if step > *highest { (*stride).min(step - *highest) } else { *stride };
        (*highest, *has_zero, *length) =
            (step.max(*highest), *has_zero || step == 0, total.map_or(*length, i64::from));
    }
    let mut before = 0i64;
    let offsets = BTreeMap::from_iter(epochs.into_iter().map(
        |(epoch, (highest, stride, has_zero, length))| {
            let beyond = if has_zero && stride < i64::MAX { stride } else { i64::from(has_zero) };
            let is_stated = length > highest || (length == highest && !has_zero);
            let offset = before;
            before = before.saturating_add(if is_stated {
                length
            } else {
                highest.saturating_add(beyond)
            });
            (epoch, offset)
        },
    ));
    places
        .into_iter()
        .map(|place| place.map(|(epoch, count)| offsets[&epoch].saturating_add(count.value as i64)))
        .collect()
}
