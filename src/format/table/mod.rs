//! Tables of rounds: CSV and its relatives, JSON Lines, and JSON arrays of rows.

mod attempts;
mod cells;
mod continuation;
mod counters;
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
mod recognition;
mod rotation;
mod row;
mod sample;
mod sink;
mod spellings;
mod survey;

use std::io::{self, Read};

use self::continuation::Continuation;
use self::names::ColumnNames;
pub use self::names::round_rank;
use self::parser::TableParser;
use self::reading::TablePass;
use self::rotation::Handover;
use self::row::Discard;
use self::sink::BadLineReporter;
use super::reader::{Input, LogFormat, LogProblem, Origin, RunReader};
use crate::clock::unix_now;
use crate::io::Heartbeat;
use crate::io::lines::MAX_LINE_BYTES;
use crate::io::rotated::{self, skip_hole};
use crate::io::tail::{Stamp, Tail, read_chunks};
use crate::model::runs::Run;

/// A last line without a newline may be half written, so it is read once the file has been unchanged for this
/// many seconds. The second, longer timeout applies to a file that has been seen to grow.
const QUIET_SECONDS: f64 = 1.0;
const QUIET_SECONDS_WHEN_GROWING: f64 = 300.0;
/// A file that the user did not name must look like a log within this many bytes, or within two lines.
const PROBE_BYTES: usize = 64 << 10;

pub static FORMAT: LogFormat = LogFormat {
    recognise: recognition::recognise,
    ..LogFormat::new("CSV or JSON Lines files that number their rounds", Origin::Table, |input| {
        Box::new(TableFile::open(input))
    })
};

/// Follows one table, and fills a draft for each run in it.
pub struct TableFile {
    tail: Tail,
    reading: TablePass,
    handover: Option<Handover>,
    is_encoding_reported: bool,
    heartbeat: Heartbeat,
    written_at: f64,
    has_grown: bool,
    is_log: bool,
    /// The cached result of probing the file's start, while the file is not known to be a log.
    probed: Option<(Stamp, Option<LogProblem>)>,
    problem: Option<LogProblem>,
}

impl TableFile {
    /// A file that the user did not name is read past its start only if that looks like a log, and nothing is
    /// reported otherwise. If such a file lacks the configured columns, the usual column names apply.
    fn open(Input { path, is_named, is_rotated, columns, skips, heartbeat, .. }: Input) -> Self {
        let (names, reads_copies) = (ColumnNames::new(columns, is_named), is_named || is_rotated);
        let is_log = names.is_strict;
        let reading = TablePass::new(names, BadLineReporter::new(path.display(), skips));
        Self {
            tail: Tail::new(path),
            reading,
            handover: reads_copies.then(Handover::default),
            is_encoding_reported: false,
            heartbeat,
            written_at: 0.0,
            has_grown: false,
            is_log,
            probed: None,
            problem: None,
        }
    }

    /// Reads what is new, and returns whether the runs have changed. A problem is returned at every
    /// call while it lasts. An unchanged file costs one `stat`.
    fn read_and_check(&mut self) -> Result<bool, LogProblem> {
        let outcome = self.read();
        let path = self.tail.path();
        let has_changed = outcome.map_err(|error| LogProblem::unreadable(path, &error))?;
        if self.reading.parser.has_bad_bytes() && !self.is_encoding_reported {
            path.report_encoding(self.reading.sink.reporter.skips());
            self.is_encoding_reported = true;
        }
        // This path is a rotated copy's while the file itself has no row.
        let path = &self.reading.sink.reporter.path;
        if let Some((_, problem)) = &self.probed {
            return problem.clone().map_or(Ok(false), Err);
        }
        match (self.reading.parser.fault(), &self.reading.unclear) {
            (Some((line, problem)), _) => {
                let kind = if self.reading.parser.is_log() {
                    LogProblem::Unclear
                } else {
                    LogProblem::NoLog
                };
                Err(kind(format!("{path}, line {line}: {problem}")))
            }
            (None, Some(problem)) => Err(LogProblem::Unclear(format!("{path}: {problem}"))),
            // A file that was emptied has nothing to show until it has a row again.
            (None, None) => Ok(has_changed && !self.reading.sink.drafts.is_empty()),
        }
    }

    fn read(&mut self) -> io::Result<bool> {
        if !self.is_log && !self.probe()? {
            return Ok(false);
        }
        let mut has_changed = self.read_changes()?;
        if self.handover.is_some() {
            return Ok(has_changed);
        }
        let quiet_seconds = if self.has_grown { QUIET_SECONDS_WHEN_GROWING } else { QUIET_SECONDS };
        if has_changed {
            self.written_at = self.tail.stamp().map_or(0.0, |stamp| stamp.modified_at());
            self.reading.parser.pause(&mut self.reading.sink);
        }
        if self.reading.parser.is_waiting() && unix_now() - self.written_at >= quiet_seconds {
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

    /// Returns whether the start of the file, or of a rotated copy, shows a log.
    fn probe(&mut self) -> io::Result<bool> {
        let path = self.tail.path();
        let stamp = path.stamp()?;
        if self.probed.as_ref().is_some_and(|(old, _)| *old == stamp) {
            return Ok(false);
        }
        let parser = self.parse_start(path.open()?)?;
        let is_copy_of_log = |copy: &rotated::RotatedCopy| {
            copy.open().and_then(|copy| self.parse_start(copy)).is_ok_and(|parser| parser.is_log())
        };
        self.is_log = parser.is_log()
            || (self.handover.is_some() && rotated::copies(path).iter().any(is_copy_of_log));
        let problem = parser.fault().map(|(line, problem)| {
            LogProblem::NoLog(format!("{}, line {line}: {problem}", path.display()))
        });
        self.probed = (!self.is_log).then_some((stamp, problem));
        Ok(self.is_log)
    }

    fn parse_start(&self, input: impl Read) -> io::Result<TableParser> {
        let ((mut input, _), mut parser) =
            (skip_hole(input, &self.heartbeat)?, self.reading.new_parser(None));
        for _ in 0..=MAX_LINE_BYTES / PROBE_BYTES {
            let mut chunk = Vec::with_capacity(PROBE_BYTES);
            let length = (&mut input).take(PROBE_BYTES as u64).read_to_end(&mut chunk)?;
            match length {
                0 => parser.finish(&mut Discard),
                _ => parser.feed(&chunk, &mut Discard),
            }
            if length == 0 || parser.is_log() || length == PROBE_BYTES && parser.lines_read() > 1 {
                break;
            }
        }
        Ok(parser)
    }

    /// Returns whether anything was read.
    fn read_changes(&mut self) -> io::Result<bool> {
        if self.handover.as_ref().is_some_and(Handover::has_copy_changed) {
            self.tail.forget();
        }
        let (before, read) = (self.tail.stamp(), self.tail.position());
        let Some(mut changed) = self.tail.open_if_changed()? else { return Ok(false) };
        if changed.is_other {
            self.handover = Some(Handover::after(read));
        }
        let mut progress = None;
        if let Some(handover) = self.handover.clone() {
            self.hand_over(handover, &mut changed)?;
            if self.handover.is_some() {
                return Ok(true);
            }
        } else {
            self.has_grown = before.is_some_and(|old| {
                old.inode == changed.stamp.inode && old.length < changed.stamp.length
            });
            progress = if self.has_grown { self.reading.sink.progress } else { None };
            if !self.has_grown || self.reading.was_finished {
                self.reading.start_over();
                self.tail.advance(&mut changed, 0)?;
            }
        }
        let TablePass { parser, sink, .. } = &mut self.reading;
        self.tail.read(&mut changed, &self.heartbeat, |chunk| parser.feed(chunk, sink))?;
        if let (Some(now), Some(before)) = (&mut sink.progress, progress) {
            now.note_poll(before);
        }
        Ok(true)
    }

    /// Rereads the file if its layout is in doubt. If the file is truncated meanwhile, reading starts over,
    /// with its rotated copies.
    fn review(&mut self) -> io::Result<()> {
        let (tail, heartbeat) = (&self.tail, &self.heartbeat);
        let reviewed = self.reading.review(&|take| {
            let mut length = 0;
            read_chunks(tail.path().open()?.take(tail.offset()), heartbeat, &mut length, take)?;
            match length == tail.offset() {
                true => Ok(()),
                false => Err(io::Error::other("it was emptied while it was read")),
            }
        });
        if reviewed.is_err() {
            self.tail.forget();
            self.reading.begin_file(self.tail.path().display(), Continuation::NewRun);
            self.handover = Some(Handover::default());
        }
        reviewed
    }
}

impl RunReader for TableFile {
    fn catch_up(&mut self, _: &Heartbeat) -> bool {
        let outcome = self.read_and_check();
        self.problem = outcome.as_ref().err().cloned();
        outcome.unwrap_or(false)
    }

    fn runs(&mut self) -> Vec<(String, Run)> {
        self.reading
            .sink
            .drafts
            .iter_mut()
            .map(|(part, draft)| (part.clone(), draft.run.settled_copy()))
            .collect()
    }

    fn problem(&self) -> Option<LogProblem> {
        self.problem.clone()
    }

    /// A file that has not been seen to grow has its last line read after a second, even if it is unchanged.
    fn is_waiting(&self) -> bool {
        match &self.handover {
            Some(handover) => handover.is_waiting,
            None => self.reading.parser.is_waiting() && !self.has_grown,
        }
    }
}

#[cfg(test)]
mod rotation_tests;
#[cfg(test)]
mod tests;
