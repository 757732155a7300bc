//! One run of a table, and its restarts where rows have no participant.

use foldhash::HashMap;

use super::layout::Value;
use crate::model::runs::{Curve, Run};

/// A run while it is being filled.
pub struct Draft {
    pub run: Run,
    /// The highest round so far, and how often it rose since the last read.
    highest: (Option<i64>, u32),
    /// When the newest round was seen to be written.
    newest_at: Option<f64>,
    /// Curves as they were before the row that took them back, in case that was a stray one.
    abandoned: HashMap<usize, Curve>,
    /// The round of a row that only said again what an earlier one had.
    echo: Option<i64>,
}

impl Draft {
    pub fn new(run: Run) -> Self {
        Self { run, highest: (None, 0), newest_at: None, abandoned: HashMap::default(), echo: None }
    }

    pub fn reach(&mut self, round: i64) {
        if self.highest.0 < Some(round) {
            self.highest = (Some(round), self.highest.1 + 1);
        }
    }

    /// Each metric may count on its own, so going back is judged by the row's own measures.
    /// Returns whether one of them had already reached this round.
    pub fn set(&mut self, round: i64, values: &[Value]) -> bool {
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
        let echo = std::mem::replace(&mut self.echo, Some(round).filter(|_| has_repeat));
        let is_restart = has_other || has_repeat && echo.is_some_and(|echo| echo < round);
        for value in values {
            self.set_one(round, value, is_restart, has_reached);
        }
        if is_restart {
            self.echo = None;
            self.highest.0 = Some(round);
            self.newest_at = None;
        }
        has_reached || is_restart
    }

    fn set_one(&mut self, round: i64, value: &Value, is_restart: bool, replaces: bool) {
        if let Some(at) = self.run.metrics.find(&value.name) {
            let curve = &mut self.run.metrics[at].value;
            if let Some(old) = self
                .abandoned
                .remove(&at)
                .filter(|old| old.last().is_some_and(|(last, _)| last < round))
            {
                *curve = old;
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
                return;
            }
        }
        self.run.set_value(round, &value.name, value.number);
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
            self.newest_at = is_growing.then_some(written_at);
        }
        self.run.note_progress(written_at);
    }
}
