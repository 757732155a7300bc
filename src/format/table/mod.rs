//! Tables of rounds: CSV and its relatives, and JSON Lines.

mod columns;
mod delimited;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod numbers;
mod parser;
mod sink;

use std::path::PathBuf;
use std::{fmt, io};

use self::parser::Parser;
use self::sink::Sink;
use crate::clock::unix_now;
use crate::config::NamedColumns;
use crate::io::Pulse;
use crate::io::lines::Lines;
use crate::io::tail::Tail;
use crate::metrics::Skips;
use crate::model::runs::Run;

/// A last line without a line end may be half written. It is read once the file has been quiet for
/// this long, or for far longer if it has been seen to grow.
const QUIET_SECONDS: f64 = 1.0;
const QUIET_SECONDS_WHEN_GROWING: f64 = 300.0;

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
    sink: Sink,
    pulse: Pulse,
    written_at: f64,
}

/// The state of one pass over the file, from its start.
struct Reading {
    lines: Lines,
    parser: Parser,
    has_grown: bool,
    /// The file's end was taken as final, so anything appended means reading it all again.
    was_finished: bool,
    /// When the newest round was seen to be written.
    newest_at: Option<f64>,
}

impl Default for Reading {
    fn default() -> Self {
        let (lines, parser) = (Lines::or_windows_1252(), Parser::default());
        Self { lines, parser, has_grown: false, was_finished: false, newest_at: None }
    }
}

impl TableFile {
    pub fn new(path: PathBuf, _columns: NamedColumns, skips: Skips, pulse: Pulse) -> Self {
        let sink = Sink::new(&path, skips);
        Self { tail: Tail::new(path), reading: Reading::default(), sink, pulse, written_at: 0.0 }
    }

    /// Reads what is new, and returns whether the runs have changed. A problem is returned at every
    /// call while it lasts. An unchanged file costs one `stat`.
    pub fn catch_up(&mut self) -> Result<bool, Problem> {
        let has_changed = self.read_changes().map_err(|error| {
            Problem::Unreadable(format!("cannot read {}: {error}", self.sink.shown_path))
        })?;
        if has_changed {
            self.written_at = self.tail.stamp().map_or(0.0, |stamp| stamp.modified_at());
        }
        let has_changed = self.finish_if_quiet() || has_changed;
        if has_changed {
            self.note_progress();
        }
        let Some((line, problem)) = self.reading.parser.fault() else { return Ok(has_changed) };
        let kind = if self.reading.parser.is_log() { Problem::Unclear } else { Problem::NoLog };
        Err(kind(format!("{}, line {line}: {problem}", self.sink.shown_path)))
    }

    /// Each run, with what tells it from the others if the file holds several. The time of its last
    /// progress is set, and its state is left to the source.
    pub fn runs(&mut self) -> impl Iterator<Item = (Option<&str>, &mut Run)> {
        self.sink.run.iter_mut().map(|run| (None, run))
    }

    /// Whether a file that has not been seen to grow has an end that is held back for a second, in
    /// case it is half written. [`Self::catch_up`] reads it then, even if the file is unchanged.
    pub fn is_waiting(&self) -> bool {
        self.has_loose_end() && !self.reading.has_grown
    }

    /// Returns whether anything was read.
    fn read_changes(&mut self) -> io::Result<bool> {
        let before = self.tail.stamp();
        let Some(mut changed) = self.tail.open_if_changed()? else { return Ok(false) };
        let has_grown = before.is_some_and(|old| {
            old.inode == changed.stamp.inode && old.length < changed.stamp.length
        }) && !changed.is_other;
        if before.is_some() && (!has_grown || self.reading.was_finished) {
            self.reading = Reading::default();
            self.sink.start_over();
            self.tail.advance(&mut changed, 0)?;
        }
        self.reading.has_grown |= has_grown;
        let (Reading { lines, parser, .. }, sink) = (&mut self.reading, &mut self.sink);
        self.tail.read(&mut changed, &self.pulse, |chunk| {
            lines.feed(chunk, &mut |number, line| parser.line(number, line, sink))
        })?;
        if let Some((number, line)) =
            lines.unfinished().filter(|(_, line)| parser.is_whole_without_line_end(line))
        {
            parser.line(number, Some(&line), sink);
        }
        Ok(true)
    }

    /// Whether the file's end is held back in case it is still being written.
    fn has_loose_end(&self) -> bool {
        let Reading { lines, parser, was_finished, .. } = &self.reading;
        let has_loose_end =
            lines.unfinished().is_some_and(|(_, line)| !parser.is_whole_without_line_end(&line));
        !was_finished && (has_loose_end || parser.is_waiting())
    }

    /// Returns whether it read the end.
    fn finish_if_quiet(&mut self) -> bool {
        let patience =
            if self.reading.has_grown { QUIET_SECONDS_WHEN_GROWING } else { QUIET_SECONDS };
        let is_due = self.has_loose_end() && unix_now() - self.written_at >= patience;
        if is_due {
            let Reading { lines, parser, was_finished, .. } = &mut self.reading;
            lines
                .unfinished()
                .inspect(|(number, line)| parser.line(*number, Some(line), &mut self.sink));
            parser.flush(&mut self.sink);
            *was_finished = true;
        }
        is_due
    }

    fn note_progress(&mut self) {
        let (sink, written_at) = (&mut self.sink, self.written_at);
        let (highest, rises) = (sink.highest.0, std::mem::take(&mut sink.highest.1));
        let (Some(round), Some(run)) = (highest, &mut sink.run) else { return };
        // Only a round that was seen to follow the one before it gets a duration.
        if rises > 0 {
            if let (Some(since), 1) = (self.reading.newest_at, rises) {
                run.set_duration(round, written_at - since);
            }
            self.reading.newest_at = self.reading.has_grown.then_some(written_at);
        }
        run.note_progress(written_at);
    }
}
