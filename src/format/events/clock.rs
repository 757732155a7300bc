//! When each step was written, and how long it took.

use crate::model::runs::Run;

/// Derives step times and durations from when each new highest step was first written.
#[derive(Default)]
pub struct StepClock {
    highest: Option<i64>,
    /// When the highest step was first written, in Unix seconds. `None` after a pause in training.
    since: Option<f64>,
}

impl StepClock {
    #[inline(always)]
    pub fn note(&mut self, step: i64, time: f64, run: &mut Run) {
        if Some(step) > self.highest && time > 0.0 {
            self.highest = Some(step);
            if let Some(since) = self.since.replace(time).filter(|&since| time > since) {
                run.set_duration(step, time - since);
            }
            run.set_time(step, time);
        }
    }

    /// Records the time of an out-of-order step, which gets no duration.
    pub fn note_late(step: i64, time: f64, run: &mut Run) {
        if time > 0.0 && run.times.get(step).is_none() {
            run.set_time(step, time);
        }
    }

    /// Keeps the gap between two writers from counting as a round's duration.
    pub fn pause(&mut self) {
        self.since = None;
    }

    /// Resets the clock when a tag that had reached step `last` is rewound, unless that tag has a step count
    /// of its own.
    pub fn note_cut(&mut self, last: Option<i64>) {
        if self.since.is_none() || self.highest <= last {
            *self = Self::default();
        }
    }
}
