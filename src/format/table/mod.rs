//! Tables of rounds: CSV and its relatives, JSON Lines, and JSON arrays of rows.

mod attempts;
mod cells;
mod delimited;
mod draft;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod json;
mod layout;
mod names;
mod numbers;
mod parser;
mod reading;
mod row;
mod sample;
mod sink;
mod spellings;
mod survey;

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::{fmt, io};

use self::names::Names;
use self::reading::Reading;
use self::row::{Output, Row};
use self::sink::Reporter;
use crate::clock::unix_now;
use crate::config::NamedColumns;
use crate::io::Pulse;
use crate::io::lines::MAX_LINE_BYTES;
use crate::io::tail::{Stamp, Tail, read_chunks};
use crate::metrics::Skips;
use crate::model::runs::Run;

/// A last line without a line end may be half written. It is read once the file has been quiet for
/// this long, or for far longer if it has been seen to grow.
const QUIET_SECONDS: f64 = 1.0;
const QUIET_SECONDS_WHEN_GROWING: f64 = 300.0;
/// A file that nobody named must show within this much, or within two lines, that it is a log.
const PROBE_BYTES: usize = 8 << 10;

/// Why a file gives no rounds. Each holds a whole message, with the file's path.
#[derive(Clone, Debug)]
pub enum Problem {
    /// Nothing in it numbers rounds, as in a data set.
    NoLog(String),
    /// It is a log, but any reading of it would be a guess.
    Unclear(String),
    Unreadable(String),
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::NoLog(text) | Self::Unclear(text) | Self::Unreadable(text)) = self;
        out.write_str(text)
    }
}

/// Follows one table, and fills a draft for each run in it.
pub struct TableFile {
    tail: Tail,
    reading: Reading,
    pulse: Pulse,
    written_at: f64,
    has_grown: bool,
    is_log: bool,
    /// What its start showed, while it is not known to be a log.
    probed: Option<(Stamp, Option<Problem>)>,
}

struct Discard;

impl Output for Discard {
    fn row(&mut self, _: Row) {}
}

impl TableFile {
    /// For a file found in a folder. Unless its start shows a log, the rest is not read and nothing
    /// is reported. Where it lacks the named columns, the usual names hold.
    pub fn new(path: PathBuf, columns: NamedColumns, skips: Skips, pulse: Pulse) -> Self {
        Self::with(path, Names::new(columns, false), skips, pulse)
    }

    /// For a file that the user says is a log, with these columns.
    pub fn named(path: PathBuf, columns: NamedColumns, skips: Skips, pulse: Pulse) -> Self {
        Self::with(path, Names::new(columns, true), skips, pulse)
    }

    fn with(path: PathBuf, names: Names, skips: Skips, pulse: Pulse) -> Self {
        let is_log = names.is_strict;
        let reading = Reading::new(names, Reporter::new(path.display().to_string(), skips));
        Self {
            tail: Tail::new(path),
            reading,
            pulse,
            written_at: 0.0,
            has_grown: false,
            is_log,
            probed: None,
        }
    }

    /// Reads what is new, and returns whether the runs have changed. A problem is returned at every
    /// call while it lasts. An unchanged file costs one `stat`.
    pub fn catch_up(&mut self) -> Result<bool, Problem> {
        let outcome = self.read();
        let path = self.tail.path().display();
        let has_changed =
            outcome.map_err(|error| Problem::Unreadable(format!("cannot read {path}: {error}")))?;
        if let Some((_, problem)) = &self.probed {
            return problem.clone().map_or(Ok(false), Err);
        }
        match (self.reading.parser.fault(), &self.reading.unclear) {
            (Some((line, problem)), _) => {
                let kind =
                    if self.reading.parser.is_log() { Problem::Unclear } else { Problem::NoLog };
                Err(kind(format!("{path}, line {line}: {problem}")))
            }
            (None, Some(problem)) => Err(Problem::Unclear(format!("{path}: {problem}"))),
            // A file that was emptied has nothing to show until it has a row again.
            (None, None) => Ok(has_changed && !self.reading.sink.drafts.is_empty()),
        }
    }

    /// Each run, with what tells it from the others if the file holds several. The time of its last
    /// progress is set, and its state is left to the source.
    pub fn runs(&mut self) -> impl Iterator<Item = (Option<&str>, &mut Run)> {
        let drafts = self.reading.sink.drafts.iter_mut();
        drafts.map(|(part, draft)| {
            (Some(part.as_str()).filter(|part| !part.is_empty()), &mut draft.run)
        })
    }

    /// Whether a file that has not been seen to grow has an end that is held back for a second, in
    /// case it is half written. [`Self::catch_up`] reads it then, even if the file is unchanged.
    pub fn is_waiting(&self) -> bool {
        self.reading.parser.is_waiting() && !self.has_grown
    }

    fn read(&mut self) -> io::Result<bool> {
        if !self.is_log && !self.probe()? {
            return Ok(false);
        }
        let mut has_changed = self.read_changes()?;
        let patience = if self.has_grown { QUIET_SECONDS_WHEN_GROWING } else { QUIET_SECONDS };
        if has_changed {
            self.written_at = self.tail.stamp().map_or(0.0, |stamp| stamp.modified_at());
            self.reading.parser.pause(&mut self.reading.sink);
        }
        if self.reading.parser.is_waiting() && unix_now() - self.written_at >= patience {
            self.reading.finish();
            has_changed = true;
        }
        if has_changed {
            self.review()?;
            let drafts = self.reading.sink.drafts.values_mut();
            drafts.for_each(|draft| draft.note_progress(self.written_at, self.has_grown));
        }
        Ok(has_changed)
    }

    /// Returns whether the file's start shows a log.
    fn probe(&mut self) -> io::Result<bool> {
        let path = self.tail.path();
        let metadata = path.metadata()?;
        let stamp = Stamp::of(&metadata);
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        if self.probed.as_ref().is_some_and(|(old, _)| *old == stamp) {
            return Ok(false);
        }
        let (mut file, mut parser) = (File::open(path)?, self.reading.new_parser(None));
        let mut chunk = [0; PROBE_BYTES];
        for _ in 0..=MAX_LINE_BYTES / PROBE_BYTES {
            let length = file.read(&mut chunk)?;
            match length {
                0 => parser.finish(&mut Discard),
                _ => parser.feed(&chunk[..length], &mut Discard),
            }
            if length == 0 || parser.is_log() || length == PROBE_BYTES && parser.lines_read() > 1 {
                break;
            }
        }
        self.is_log = parser.is_log();
        let problem = parser.fault().map(|(line, problem)| {
            Problem::NoLog(format!("{}, line {line}: {problem}", path.display()))
        });
        self.probed = (!self.is_log).then_some((stamp, problem));
        Ok(self.is_log)
    }

    /// Returns whether anything was read.
    fn read_changes(&mut self) -> io::Result<bool> {
        let before = self.tail.stamp();
        let Some(mut changed) = self.tail.open_if_changed()? else { return Ok(false) };
        let has_grown = before.is_some_and(|old| {
            old.inode == changed.stamp.inode && old.length < changed.stamp.length
        }) && !changed.is_other;
        if !has_grown || self.reading.was_finished {
            self.reading.start_over();
            self.tail.advance(&mut changed, 0)?;
        }
        self.has_grown = has_grown;
        let Reading { parser, sink, .. } = &mut self.reading;
        self.tail.read(&mut changed, &self.pulse, |chunk| parser.feed(chunk, sink))?;
        Ok(true)
    }

    fn review(&mut self) -> io::Result<()> {
        let (tail, pulse) = (&self.tail, &self.pulse);
        let reviewed = self.reading.review(&|take| {
            read_chunks(File::open(tail.path())?.take(tail.offset()), pulse, &mut 0, take)
        });
        reviewed.inspect_err(|_| self.tail.forget())
    }
}

#[cfg(test)]
mod tests;
