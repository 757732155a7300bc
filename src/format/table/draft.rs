//! One run of a table, and its restarts where rows have no participant.

use foldhash::HashMap;

use super::layout::RowValue;
use crate::model::runs::{Curve, Reason, Repeats, Run};

/// This many rows in order, each between two old points, are a restart that logs at other rounds.
const INTERLEAVED_ROWS: usize = 3;

type Kept = (i64, Vec<RowValue<'static>>);

/// A run while it is being filled.
#[derive(Clone)]
pub struct TableDraft {
    pub run: Run,
    /// The highest round so far, and how often it rose since the last read.
    highest: (Option<i64>, u32),
    /// When the newest round was seen to be written.
    newest_at: Option<f64>,
    /// Whether the rows have timestamps.
    has_clock: bool,
    /// Backups of curves from before a row rewound them, in case that row was a stray and not a restart.
    abandoned: HashMap<usize, Curve>,
    /// The previous row's round, if that row repeated an earlier round.
    echo: Option<i64>,
    /// The latest rows for earlier rounds that had no value, by their first measure. `None` once
    /// such rows have come in no order.
    late: HashMap<usize, Option<Vec<Kept>>>,
    /// By participant, when rows are numbered in place of fractional epochs: the latest number, its epoch and
    /// its metric names.
    numbered: HashMap<String, (i64, i64, Vec<String>)>,
}

impl TableDraft {
    pub fn new(mut run: Run) -> Self {
        run.is_table = true;
        Self {
            run,
            highest: (None, 0),
            newest_at: None,
            has_clock: false,
            abandoned: HashMap::default(),
            echo: None,
            late: HashMap::default(),
            numbered: HashMap::default(),
        }
    }

    pub fn reach(&mut self, round: i64) {
        if self.highest.0 < Some(round) {
            self.highest = (Some(round), self.highest.1 + 1);
        }
    }

    /// Numbers a row. It shares the previous row's number if it has the same epoch and other metrics, as an
    /// evaluation does. Also returns whether it collides: its epoch went back, or repeats with the same
    /// metric.
    pub fn number_row(
        &mut self,
        participant: &str,
        epoch: i64,
        values: &[RowValue],
    ) -> (i64, bool) {
        let (number, newest, names) =
            self.numbered.entry(participant.to_owned()).or_insert((0, i64::MIN, Vec::new()));
        let measures =
            values.iter().filter(|value| value.is_measure).map(|value| value.name.to_string());
        let is_repeated = measures.clone().any(|name| names.contains(&name));
        let collides = epoch < *newest || (epoch == *newest && is_repeated);
        if epoch != *newest || is_repeated {
            (*number, *newest) = (*number + 1, epoch);
            names.clear();
        }
        names.extend(measures);
        (*number, collides)
    }

    pub fn set_time(&mut self, round: i64, time: f64) {
        self.has_clock = true;
        self.run.set_time(round, time);
    }

    /// Records a row. Each metric may have its own step count, so a restart is judged by the row's own
    /// metrics. Returns whether one of them had already reached this round.
    pub fn set(&mut self, round: i64, values: &[RowValue]) -> bool {
        let (mut has_reached, mut has_repeat, mut has_other) = (false, false, false);
        for value in values.iter().filter(|value| value.is_measure) {
            let Some(at) = self.run.metrics.find(&value.name) else { continue };
            let curve = &self.run.metrics[at].value;
            let Some((last, _)) = curve.last().filter(|&(last, _)| last >= round) else { continue };
            let old = curve.get(round);
            let is_other = old.is_none_or(|old| old.to_bits() != value.number.to_bits());
            has_reached |= is_other;
            has_repeat |= round < last && old.is_some();
            has_other |= round < last && old.is_some() && is_other;
        }
        // The best epoch is often written once more at the end. A seeded restart goes on from there.
        let echo = std::mem::replace(&mut self.echo, has_repeat.then_some(round));
        let is_restart = has_other || has_repeat && echo.is_some_and(|echo| echo < round);
        match self.interleaved(round, values, has_repeat) {
            Some(rows) => {
                rows.iter().for_each(|(round, values)| self.restart(*round, values));
                // All but this row had been taken for late ones, and so were recorded before.
                let earlier = rows[..rows.len() - 1].iter().flat_map(|(_, values)| values);
                for at in
                    Vec::from_iter(earlier.filter_map(|value| self.run.metrics.find(&value.name)))
                {
                    self.run.metrics[at].value.take_back(Reason::Restarted, 1);
                }
            }
            None if is_restart => self.restart(round, values),
            None => values.iter().for_each(|value| self.set_one(round, value, false, has_reached)),
        }
        has_reached || is_restart
    }

    fn restart(&mut self, round: i64, values: &[RowValue]) {
        values.iter().for_each(|value| self.set_one(round, value, true, true));
        (self.echo, self.highest.0, self.newest_at) = (None, Some(round), None);
    }

    /// Returns the buffered rows once this row shows that they are a restart, and were not just late.
    fn interleaved(
        &mut self,
        round: i64,
        values: &[RowValue],
        is_repeat: bool,
    ) -> Option<Vec<Kept>> {
        let lead = self.run.metrics.find(&values.iter().find(|value| value.is_measure)?.name)?;
        let points = self.run.metrics[lead].value.points();
        if is_repeat || points.last()?.0 <= round {
            self.late.get_mut(&lead)?.as_mut()?.clear();
            return None;
        }
        let late = self.late.entry(lead).or_insert(Some(Vec::new()));
        late.take_if(|rows| rows.last().is_some_and(|&(before, _)| before > round));
        let (rows, place) = (late.as_mut()?, |round| points.first_from(round, 0..points.len()));
        if rows.last().is_some_and(|&(before, _)| place(before + 1) >= place(round)) {
            rows.clear();
        }
        let own = |value: &RowValue| RowValue { name: value.name.to_string().into(), ..*value };
        rows.push((round, values.iter().map(own).collect()));
        (rows.len() == INTERLEAVED_ROWS).then(|| std::mem::take(rows))
    }

    fn set_one(&mut self, round: i64, value: &RowValue, is_restart: bool, replaces: bool) {
        if let Some(at) = self.run.metrics.find(&value.name) {
            let curve = &mut self.run.metrics[at].value;
            if let Some(old) = self
                .abandoned
                .remove(&at)
                .filter(|old| old.last().is_some_and(|(last, _)| last < round))
            {
                curve.restore(old, Reason::NoRound);
            }
            let is_behind = curve.last().is_some_and(|(last, _)| round < last);
            if is_behind && is_restart {
                curve.settle();
                let before = curve.clone();
                curve.rewind(round);
                // After a short way back, the next round may well be past the old end.
                if before.points().len() > curve.points().len() + 2 {
                    self.abandoned.insert(at, before);
                }
            } else if is_behind && !value.is_measure && !replaces && curve.get(round).is_some() {
                // The epoch or the time of a row that counts on its own.
                return curve.set_aside(Reason::Bookkeeping, 1);
            }
        }
        let Some(at) = self.run.metric(&value.name) else {
            return self.run.set_aside(Reason::Limit, 1);
        };
        let repeats = if value.is_measure { self.run.repeats_of(at) } else { Repeats::Replace };
        self.run.record(at, round, value.number, repeats);
    }

    /// Only a round that was seen to follow the one before it gets a duration.
    pub fn note_progress(&mut self, written_at: f64, is_growing: bool) {
        let (Some(round), rises) = (self.highest.0, std::mem::take(&mut self.highest.1)) else {
            return;
        };
        if rises > 0 {
            if let (Some(since), 1) = (self.newest_at, rises) {
                self.run.set_duration(round, written_at - since);
            }
            if is_growing && !self.has_clock {
                self.run.set_time(round, written_at);
            }
            self.newest_at = is_growing.then_some(written_at);
        }
        self.run.note_progress(written_at);
    }
}
