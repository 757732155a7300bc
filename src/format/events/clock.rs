//! When each step was written, and how long it took.

use crate::model::runs::Run;

/// Follows the highest step.
#[derive(Default)]
pub struct StepClock {
    highest: Option<i64>,
    /// When it was first written, unless the training has been paused since.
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

    /// For a step that comes out of turn, and so has no duration.
    pub fn note_late(step: i64, time: f64, run: &mut Run) {
        if time > 0.0 && run.times.get(step).is_none() {
            run.set_time(step, time);
        }
    }

    /// The time between two writers is no round's duration.
    pub fn pause(&mut self) {
        self.since = None;
    }

    /// A tag that had come to this step goes back. So does the clock, unless the tag counts on its own.
    pub fn note_cut(&mut self, last: Option<i64>) {
        if self.since.is_none() || self.highest <= last {
            *self = Self::default();
        }
    }
}
