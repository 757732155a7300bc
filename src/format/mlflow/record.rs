//! What either store holds of one run, and how that becomes a draft.

use std::collections::HashMap;

use crate::clock::unix_now;
use crate::metrics::Skips;
use crate::model::runs::{Param, Run, RunState};

/// MLflow's own readings of the machine. Their steps count samples, not rounds.
const SYSTEM_METRICS: [&str; 5] = ["cpu_", "system_memory_", "disk_", "network_", "gpu_"];

/// What a store says of a run as a whole. Times are Unix milliseconds.
#[derive(Clone, PartialEq)]
pub struct Info {
    pub name: String,
    pub end: Option<RunState>,
    pub started_at: Option<f64>,
    pub ended_at: Option<f64>,
}

/// One logged value.
pub struct Logged {
    pub milliseconds: f64,
    pub value: f64,
    pub step: i64,
}

/// One run's values, in the order in which each metric's were logged.
pub struct Record {
    pub run: Run,
    /// By the metric's number in the run.
    series: HashMap<usize, Series>,
    /// The highest step, and when it was first logged.
    frontier: Option<(i64, f64)>,
}

#[derive(Default)]
struct Series {
    /// How many values have come without a step, while none has come with one.
    unnumbered: i64,
    is_numbered: bool,
    /// The step of the last value, if it replaced one before the curve's end.
    went_back_to: Option<i64>,
    /// A step 0 after others, which may be a restart or a value that was given no step.
    held_back: Option<f64>,
}

impl Record {
    pub fn new(name: String, skips: Skips) -> Self {
        Self { run: Run::draft(name, skips), series: HashMap::new(), frontier: None }
    }

    /// One without values is shown only if it failed, since a sweep's parent never has any.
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

    pub fn add(&mut self, name: &str, Logged { milliseconds, value, step }: Logged) {
        let leaf = name.strip_prefix("system/").and_then(|rest| rest.rsplit('/').next());
        if leaf.is_some_and(|leaf| SYSTEM_METRICS.iter().any(|start| leaf.starts_with(start))) {
            return;
        }
        let Some(number) = self.run.metrics.find_or_add(name) else {
            // This reports the limit.
            return self.run.set_value(step, name, value);
        };
        if let Some(round) = self.place(number, name, step, value) {
            self.run.set_value(round, name, value);
            self.note_time(round, milliseconds / 1e3);
        }
    }

    /// The round of a metric's next value. Drops what a restart has made stale.
    fn place(&mut self, number: usize, name: &str, step: i64, value: f64) -> Option<i64> {
        let (series, run) = (self.series.entry(number).or_default(), &mut self.run);
        let last = run.metrics[number].value.last();
        // MLflow gives step 0 to a value that is logged without one.
        if step == 0 && !series.is_numbered {
            let place = series.unnumbered;
            series.unnumbered += 1;
            // One result that is logged twice, by hand and automatically, is no curve.
            match last {
                Some((0, first)) if first == value => return Some(0),
                Some((0, first)) => (1..place).for_each(|round| run.set_value(round, name, first)),
                _ => {}
            }
            return Some(place);
        }
        if step == 0 && last.is_some_and(|(end, _)| end > 0) {
            (series.held_back, series.went_back_to) = (Some(value), Some(0));
            return None;
        }
        series.is_numbered = true;
        if let (2.., Some((_, value))) = (std::mem::take(&mut series.unnumbered), last) {
            run.continue_from(0, name, value);
            self.frontier = None;
            return Some(step);
        }
        // Steps may be logged in any order, so only two repeated ones in a row are a restart.
        let (curve, held_back) = (&run.metrics[number].value, series.held_back.take());
        let repeats = last.is_some_and(|(end, _)| step <= end) && curve.get(step).is_some();
        if repeats && series.went_back_to.is_some_and(|before| before < step) {
            held_back.inspect(|&first| run.set_value(0, name, first));
            run.continue_from(step, name, value);
            self.frontier.take_if(|&mut (highest, _)| last.is_some_and(|(end, _)| end == highest));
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
