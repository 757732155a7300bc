//! Console logs of training scripts: lines with a step and name-value pairs, Keras's progress bars, and
//! values below a heading for each round, among any other output.
//!
//! `tokens` and `line` read one line, `entries` keeps those that have a counter or a value, `axis`
//! decides what numbers the rounds, and `training` picks the main metric. `rounds` and `names` give each
//! value its round and its name, and `curves` records it.

mod axis;
mod curves;
mod entries;
mod line;
mod names;
mod rounds;
#[cfg(test)]
mod tests;
mod tokens;
mod training;

use std::io::{self, Read};
use std::time::Instant;

use self::entries::Entries;
use super::reader::{FileSample, Fit, Input, LogFormat, LogProblem, Origin, RunReader};
use super::rereading::RereadDelay;
use super::words;
use crate::clock::unix_now;
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::lines::Lines;
use crate::io::tail::{Tail, read_chunks};
use crate::model::runs::Run;

/// In a file that the user did not name, training output must appear within this many bytes.
const SEARCHED_BYTES: u64 = 16 << 20;
/// A last line without a newline is read once the file has been unchanged for this many seconds. The second,
/// longer timeout applies to a file that has been seen to grow.
const QUIET_SECONDS: f64 = 1.0;
const QUIET_SECONDS_WHEN_GROWING: f64 = 300.0;
/// After this many seconds without a write, a file's parsed lines are dropped to save memory.
const FINISHED_SECONDS: f64 = 3600.0;
const NO_VALUES: &str = "has no repeated line with a name and a value, such as `step 5 | loss 0.3`";

pub static FORMAT: LogFormat = LogFormat {
    recognise,
    ..LogFormat::new("printed logs with a loss or the like", Origin::Text, open)
};

fn recognise(sample: &FileSample) -> Fit {
    let Input { path, is_named, heartbeat, .. } = sample.input;
    let has_other_ending =
        [".csv", ".tsv", ".json", ".jsonl"].iter().any(|end| path.name().ends_with(end));
    if !is_named && (sample.is_among_data || has_other_ending) {
        return Fit::No;
    }
    let shows_training =
        |entries: &Entries| !curves::runs(entries, path, 0.0, *is_named).is_empty();
    let mut log = PrintedLog::new(sample.input.clone());
    log.feed(sample.bytes);
    if !sample.is_whole && !shows_training(&log.entries) {
        log = PrintedLog::new(sample.input.clone());
        let most = if *is_named { u64::MAX } else { SEARCHED_BYTES };
        let read = path.open().and_then(|file| {
            read_chunks(file.take(most), heartbeat, &mut 0, |chunk| log.feed(chunk))
        });
        read.ok();
    }
    log.take_last_line();
    let might_train = sample
        .text
        .split_whitespace()
        .any(|word| words::is_result(word) && words::speaks_of_training(word));
    match shows_training(&log.entries) {
        true => Fit::Yes,
        false if might_train && !has_other_ending => Fit::Refused(NO_VALUES.into()),
        false => Fit::No,
    }
}

fn open(input: Input) -> Box<dyn RunReader> {
    Box::new(PrintedLog::new(input))
}

/// Follows one file. A line's meaning depends on all other lines, so each change rebuilds the runs.
struct PrintedLog {
    input: Input,
    tail: Tail,
    lines: Lines,
    entries: Entries,
    /// The entries cannot be appended to, so the next change rereads the file from its start.
    is_closed: bool,
    has_grown: bool,
    written_at: f64,
    runs: Vec<(String, Run)>,
    rest: RereadDelay,
    problem: Option<LogProblem>,
}

impl PrintedLog {
    fn new(input: Input) -> Self {
        let (lines, entries, runs, rest, problem) = Default::default();
        let tail = Tail::new(input.path.clone());
        Self {
            input,
            tail,
            lines,
            entries,
            is_closed: false,
            has_grown: false,
            written_at: 0.0,
            runs,
            rest,
            problem,
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        // A line that is too long is a progress bar without its carriage returns, or data.
        self.lines.feed(bytes, &mut |_, line| self.entries.add(line.unwrap_or("")));
    }

    fn take_last_line(&mut self) {
        if let Some((_, line)) = self.lines.unfinished() {
            self.entries.add(&line);
        }
        self.lines.forget_unfinished();
        self.is_closed = true;
    }

    fn read(&mut self, heartbeat: &Heartbeat) -> io::Result<bool> {
        let was_read = self.tail.stamp().is_some();
        let changed = self.tail.open_if_changed()?;
        let mut has_changed = changed.is_some();
        if let Some(mut changed) = changed {
            self.has_grown = was_read && !changed.is_other;
            if changed.is_other || std::mem::take(&mut self.is_closed) {
                (self.lines, self.entries, self.is_closed) = Default::default();
                self.tail.advance(&mut changed, 0)?;
            }
            let Self { tail, lines, entries, .. } = self;
            tail.read(&mut changed, heartbeat, |chunk| {
                lines.feed(chunk, &mut |_, line| entries.add(line.unwrap_or("")))
            })?;
            self.written_at = changed.stamp.modified_at();
        }
        let quiet_seconds = if self.has_grown { QUIET_SECONDS_WHEN_GROWING } else { QUIET_SECONDS };
        if self.lines.unfinished().is_some() && unix_now() - self.written_at >= quiet_seconds {
            self.take_last_line();
            has_changed = true;
        }
        Ok(has_changed)
    }
}

impl RunReader for PrintedLog {
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        if !self.rest.is_over() && !self.is_waiting() {
            return false;
        }
        let outcome = self.read(heartbeat);
        let path: &InputPath = &self.input.path;
        self.problem = outcome.as_ref().err().map(|error| LogProblem::unreadable(path, error));
        if !outcome.unwrap_or(false) {
            return false;
        }
        let (started, runs) = (
            Instant::now(),
            curves::runs(&self.entries, path, self.written_at, self.input.is_named),
        );
        self.rest = RereadDelay::after(started);
        // A file that was emptied keeps its old values until it has new ones.
        let has_runs = !runs.is_empty();
        let has_odd_name = |run: &Run| run.metrics.iter().any(|(name, _)| name.contains("\\x"));
        if self.runs.is_empty()
            && self.lines.has_bad_bytes()
            && runs.iter().any(|(_, run)| has_odd_name(run))
        {
            path.report_encoding(path.skips());
        }
        if has_runs {
            self.runs = runs;
        }
        if unix_now() - self.written_at > FINISHED_SECONDS {
            (self.entries, self.is_closed) = (Entries::default(), true);
        }
        has_runs
    }

    fn runs(&mut self) -> Vec<(String, Run)> {
        self.runs.iter_mut().map(|(part, run)| (part.clone(), run.settled_copy())).collect()
    }

    fn problem(&self) -> Option<LogProblem> {
        self.problem.clone()
    }

    fn is_waiting(&self) -> bool {
        !self.has_grown && self.lines.unfinished().is_some()
    }
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(text: &str, path: &InputPath) -> Vec<(String, Run)> {
    let mut entries = Entries::default();
    text.split(['\n', '\r']).for_each(|line| entries.add(line));
    curves::runs(&entries, path, 0.0, true)
}
