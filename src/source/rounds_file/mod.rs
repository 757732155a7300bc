//! A CSV or JSON Lines file that any training loop can write.

mod columns;
mod delimited;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod numbers;
mod parser;
mod sink;

use std::io;
use std::path::PathBuf;

use self::parser::Parser;
use self::sink::Sink;
use crate::clock::unix_now;
use crate::io::Pulse;
use crate::io::lines::Lines;
use crate::io::tail::Tail;
use crate::metrics::Skips;
use crate::model::runs::Feed;
use crate::model::runs::liveness;
use crate::supervisor::{Follower, Polled, SourceError};

/// A last line without a line end may be half written. It is read once the file has been quiet for
/// this long, or for far longer if it has been seen to grow.
const QUIET_SECONDS: f64 = 1.0;
const QUIET_SECONDS_WHEN_GROWING: f64 = 300.0;

/// Follows one CSV or JSON Lines file as one run.
pub struct RoundsFile {
    tail: Tail,
    reading: Reading,
    sink: Sink,
    pulse: Pulse,
    written_at: f64,
    quiet_at: Option<f64>,
    has_answered: bool,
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

impl RoundsFile {
    pub fn new(path: PathBuf, runs: Feed, skips: Skips) -> Self {
        let sink = Sink::new(&path, runs, skips);
        Self {
            tail: Tail::new(path),
            reading: Reading::default(),
            sink,
            pulse: Pulse::default(),
            written_at: 0.0,
            quiet_at: None,
            has_answered: false,
        }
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
    fn is_waiting(&self) -> bool {
        let Reading { lines, parser, was_finished, .. } = &self.reading;
        let has_loose_end =
            lines.unfinished().is_some_and(|(_, line)| !parser.is_whole_without_line_end(&line));
        !was_finished && (has_loose_end || parser.is_waiting())
    }

    /// Returns whether it read the end.
    fn finish_if_quiet(&mut self) -> bool {
        let patience =
            if self.reading.has_grown { QUIET_SECONDS_WHEN_GROWING } else { QUIET_SECONDS };
        let is_due = self.is_waiting() && unix_now() - self.written_at >= patience;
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

    fn publish(&mut self) {
        let (sink, written_at) = (&mut self.sink, self.written_at);
        let (highest, rises) = (sink.highest.0, std::mem::take(&mut sink.highest.1));
        let Some(round) = highest else { return };
        let mut runs = sink.runs.lock();
        let run = runs.run(&sink.id);
        // Only a round that was seen to follow the one before it gets a duration.
        if rises > 0 {
            if let (Some(since), 1) = (self.reading.newest_at, rises) {
                run.set_duration(round, written_at - since);
            }
            self.reading.newest_at = self.reading.has_grown.then_some(written_at);
        }
        (run.loading, sink.is_loading) = (false, false);
        run.note_progress(written_at);
        self.quiet_at = liveness::judge(run);
    }

    fn read(&mut self) -> Result<(), SourceError> {
        let failed = |sink: &Sink, error| {
            SourceError::Failed(format!(
                "cannot read {}: {error}; check --rounds.file",
                sink.shown_path
            ))
        };
        let has_changed = self.read_changes().map_err(|error| failed(&self.sink, error))?;
        if has_changed {
            self.written_at = self.tail.stamp().map_or(0.0, |stamp| stamp.modified_at());
        }
        if self.finish_if_quiet() || has_changed || liveness::is_due(self.quiet_at) {
            self.publish();
        }
        if self.is_waiting() && !self.reading.has_grown && !self.has_answered {
            return Err(SourceError::Starting);
        }
        self.has_answered = true;
        match self.reading.parser.fault() {
            Some((line, problem)) => Err(SourceError::Failed(format!(
                "{}, line {line}: {problem}",
                self.sink.shown_path
            ))),
            None => Ok(()),
        }
    }
}

impl Follower for RoundsFile {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async { self.read() })
    }

    fn interrupted(&mut self) {
        self.sink.runs.lock().withdraw_live();
        self.quiet_at = Some(0.0);
    }

    fn pulse(&self) -> Option<Pulse> {
        Some(self.pulse.clone())
    }
}
