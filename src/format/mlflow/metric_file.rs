//! One metric of the file store: lines of time, value and step.

use std::io;

use super::record::{MlflowDraft, MlflowValue};
use crate::format::reader::{LogProblem, RunReader, only_run};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::lines::Lines;
use crate::io::tail::Tail;
use crate::metrics::Skips;
use crate::model::runs::Run;

/// Unix milliseconds from 2001 to 2286, which tells the file from other columns of numbers.
const USUAL_TIMES: std::ops::Range<f64> = 1e12..1e13;

/// Follows one metric's file on its own, as a run.
pub struct MetricFile {
    log: MetricLog,
    record: MlflowDraft,
    skips: Skips,
    problem: Option<LogProblem>,
}

impl MetricFile {
    /// Whether a file that begins with this line is an MLflow metric file.
    pub fn begins_with(line: &str) -> bool {
        parse(line).is_some_and(|logged| USUAL_TIMES.contains(&logged.milliseconds))
    }

    /// The metric is named after the file.
    pub fn new(path: InputPath, skips: Skips) -> Self {
        let name = path.name().into_owned();
        let record = MlflowDraft::new(path.display(), skips.clone());
        Self { log: MetricLog::new(name, path), record, skips, problem: None }
    }

    fn read(&mut self, heartbeat: &Heartbeat) -> io::Result<bool> {
        if let Some(changed) = self.log.read(&mut self.record, &self.skips, heartbeat)? {
            return Ok(changed);
        }
        self.log.start_over();
        self.record = MlflowDraft::new(std::mem::take(&mut self.record.run.id), self.skips.clone());
        self.log.read(&mut self.record, &self.skips, heartbeat).map(|_| true)
    }

    pub(super) fn run(&mut self) -> Option<&mut Run> {
        self.record.shown()
    }
}

impl RunReader for MetricFile {
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        let outcome = self.read(heartbeat);
        self.problem =
            outcome.as_ref().err().map(|error| LogProblem::unreadable(self.log.tail.path(), error));
        outcome.unwrap_or(false)
    }

    fn runs(&mut self) -> Vec<(String, Run)> {
        only_run(self.run())
    }

    fn problem(&self) -> Option<LogProblem> {
        self.problem.clone()
    }
}

/// How far one metric's file has been read.
pub struct MetricLog {
    name: String,
    tail: Tail,
    lines: Lines,
    /// A last line without a newline was read as complete, so more bytes mean rereading the file.
    took_unterminated_line: bool,
    reported_up_to: u64,
    /// The data set of its first value, which is empty if that names none.
    first_data_set: Option<String>,
    /// The metric has values for several data sets, and each data set gets its own curve.
    is_split: bool,
}

impl MetricLog {
    pub fn new(name: String, path: InputPath) -> Self {
        let (tail, lines) = (Tail::new(path), Lines::default());
        Self {
            name,
            tail,
            lines,
            took_unterminated_line: false,
            reported_up_to: 0,
            first_data_set: None,
            is_split: false,
        }
    }

    pub fn start_over(&mut self) {
        self.tail.forget();
        (self.lines, self.took_unterminated_line) = (Lines::default(), false);
    }

    /// Returns whether anything was new, or `None` if what was read before no longer holds.
    pub fn read(
        &mut self,
        record: &mut MlflowDraft,
        skips: &Skips,
        heartbeat: &Heartbeat,
    ) -> io::Result<Option<bool>> {
        let Self {
            name,
            tail,
            lines,
            took_unterminated_line,
            reported_up_to,
            first_data_set,
            is_split,
        } = self;
        let Some(mut changed) = tail.open_if_changed()? else { return Ok(Some(false)) };
        if changed.is_other || *took_unterminated_line {
            return Ok(None);
        }
        let path = tail.path().clone();
        let was_split = *is_split;
        let mut add = |line: &str, logged| {
            let data_set = line.split_ascii_whitespace().nth(3).unwrap_or("");
            *is_split |= first_data_set.get_or_insert_with(|| data_set.to_owned()) != data_set;
            match was_split && !data_set.is_empty() {
                true => record.add(&format!("{name}/{data_set}"), logged),
                false => record.add(name, logged),
            }
        };
        let mut take = |number, line: Option<&str>| match line.zip(line.and_then(parse)) {
            Some((line, logged)) => add(line, logged),
            None if number <= *reported_up_to || line.is_some_and(|one| one.trim().is_empty()) => {}
            None => {
                *reported_up_to = number;
                let problem = "is not a time, a value and a step, and is skipped";
                skips.add("bad_row", format_args!("{}, line {number} {problem}", path.display()));
            }
        };
        tail.read(&mut changed, heartbeat, |chunk| lines.feed(chunk, &mut take))?;
        let loose = lines.unfinished().filter(|(_, line)| line.split_whitespace().count() >= 3);
        if let Some((_, line)) = loose
            && let Some(logged) = parse(&line)
        {
            add(&line, logged);
            *took_unterminated_line = true;
        }
        Ok((*is_split == was_split).then_some(true))
    }
}

/// The oldest versions wrote no step, and newer ones may add a data set's name and digest.
fn parse(line: &str) -> Option<MlflowValue> {
    let mut fields = line.split_ascii_whitespace();
    let milliseconds = fields.next()?.parse::<i64>().ok()? as f64;
    let value = fields.next()?.parse().ok()?;
    Some(MlflowValue { milliseconds, value, step: fields.next().map_or(Ok(0), str::parse).ok()? })
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(text: &str, skips: &Skips) -> Run {
    let mut record = MlflowDraft::new("fuzz".into(), skips.clone());
    text.lines().filter_map(parse).for_each(|logged| record.add("loss", logged));
    record.run
}
