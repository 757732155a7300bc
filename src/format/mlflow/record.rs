//! Builds a draft run from the values and metadata in either of MLflow's stores.

use std::collections::HashMap;

use crate::clock::unix_now;
use crate::metrics::Skips;
use crate::model::runs::{Param, Reason, Repeats, Run, RunState};

/// MLflow's own readings of the machine. Their steps count samples, not rounds.
const SYSTEM_METRICS: [&str; 5] = ["cpu_", "system_memory_", "disk_", "network_", "gpu_"];

/// A run's metadata. Times are Unix milliseconds.
#[derive(Clone, PartialEq)]
pub struct Info {
    pub name: String,
    pub end: Option<RunState>,
    pub started_at: Option<f64>,
    pub ended_at: Option<f64>,
}

/// One logged value.
pub struct MlflowValue {
    pub milliseconds: f64,
    pub value: f64,
    pub step: i64,
}

/// One run's values, in the order in which each metric's were logged.
pub struct MlflowDraft {
    pub run: Run,
    /// Keyed by the metric's number in the run.
    series: HashMap<usize, MlflowSeries>,
    /// The highest step, and when it was first logged.
    frontier: Option<(i64, f64)>,
}

#[derive(Default)]
struct MlflowSeries {
    /// The index of the latest value, as long as all have been logged without a step.
    unnumbered: i64,
    /// The step of the last value, if it replaced one before the curve's end.
    went_back_to: Option<i64>,
    /// A step 0 after others, which may be a restart or a value that was given no step.
    held_back: Option<f64>,
}

impl MlflowDraft {
    pub fn new(name: String, skips: Skips) -> Self {
        let mut run = Run::draft(name, skips);
        run.repeats = Repeats::Mean;
        Self { run, series: HashMap::new(), frontier: None }
    }

    /// The run, if it is to be shown. A run without values is shown only if it failed, since a sweep's parent
    /// run never has any.
    pub fn shown(&mut self) -> Option<&mut Run> {
        let has_failed = self.run.status.state == Some(RunState::Failed);
        Some(&mut self.run).filter(|run| has_failed || run.metrics.iter().next().is_some())
    }

    pub fn describe(&mut self, info: &Info) {
        let (status, seconds) = (&mut self.run.status, |time: f64| time / 1e3);
        status.name.clone_from(&info.name);
        status.started_at = info.started_at.map(seconds);
        status.mark_end(info.end, info.ended_at.map(seconds));
    }

    pub fn add_param(&mut self, name: &str, text: &str) {
        self.run.add_param(name, Param::from_text(text));
    }

    pub fn add(&mut self, name: &str, MlflowValue { milliseconds, value, step }: MlflowValue) {
        let leaf = name.strip_prefix("system/").and_then(|rest| rest.rsplit('/').next());
        if leaf.is_some_and(|leaf| SYSTEM_METRICS.iter().any(|start| leaf.starts_with(start))) {
            return self.run.set_aside(Reason::Bookkeeping, 1);
        }
        let Some(number) = self.run.metrics.find_or_add(name) else {
            // This reports the limit.
            return self.run.set_value(step, name, value);
        };
        if let Some(round) = self.prepare(number, name, step, value) {
            self.run.set_value(step, name, value);
            self.note_time(round, milliseconds / 1e3);
        }
    }

    /// Drops the values that a restart has made stale. Returns the value's round, unless it is held back.
    fn prepare(&mut self, number: usize, name: &str, step: i64, value: f64) -> Option<i64> {
        let (series, run) = (self.series.entry(number).or_default(), &mut self.run);
        let curve = &mut run.metrics[number].value;
        let last = curve.last();
        // MLflow gives step 0 to a value that is logged without one, and the run numbers those.
        if step == 0 && last.is_none_or(|(end, _)| end == 0) {
            // A result that is logged twice, by the script and by autologging, is not a curve.
            series.unnumbered +=
                i64::from(last.is_some_and(|(_, known)| known != value || series.unnumbered > 0));
            return Some(series.unnumbered);
        }
        // Asynchronous logging writes in any order, so only a second step 0 can be a restart's.
        if step == 0 && curve.get(0).is_some() {
            (series.held_back, series.went_back_to) = (Some(value), Some(0));
            curve.set_aside(Reason::NoRound, 1);
            return None;
        }
        if std::mem::take(&mut series.unnumbered) > 0 {
            self.frontier = None;
        }
        // Steps may be logged in any order, so only two repeated ones in a row are a restart.
        let (curve, held_back) = (&run.metrics[number].value, series.held_back.take());
        let repeats = last.is_some_and(|(end, _)| step <= end) && curve.get(step).is_some();
        if repeats && series.went_back_to.is_some_and(|before| before < step) {
            if let Some(first) = held_back {
                run.metrics[number].value.take_back(Reason::NoRound, 1);
                run.set_value(0, name, first);
            }
            run.metrics[number].value.rewind(step);
            if let (Some((highest, _)), Some((end, _))) = (self.frontier, last)
                && end == highest
            {
                self.frontier = None;
            }
        }
        series.went_back_to = (repeats && last.is_some_and(|(end, _)| step < end)).then_some(step);
        Some(step)
    }

    fn note_time(&mut self, round: i64, time: f64) {
        if self.run.last_progress_at.is_none_or(|last| last < time) {
            self.run.note_progress(time.min(unix_now()));
        }
        match self.frontier {
            Some((highest, _)) if round <= highest => return,
            Some((_, since)) if time > since => self.run.set_duration(round, time - since),
            _ => {}
        }
        self.run.set_time(round, time);
        self.frontier = Some((round, time));
    }
}
