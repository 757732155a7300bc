//! A file whose content decides whether it is a log, and which may become one or stop being one.

use super::FilesContext;
use super::classify::{Classification, classify};
use super::names;
use crate::clock::unix_now;
use crate::format::reader::{Input, LogFormat, LogProblem, RunReader};
use crate::io::input::InputPath;
use crate::io::tail::Stamp;
use crate::model::runs::Run;

/// A job's output is watched for this many seconds after each write, since it may be about to train.
const STARTING_SECONDS: f64 = 600.0;
/// A log whose format is uncertain is reclassified at each change, until it has this many bytes.
const SETTLED_BYTES: u64 = 1 << 20;

/// One file, with its reader if it is a log.
pub struct Candidate {
    path: InputPath,
    pub is_rotated: bool,
    /// The file's stamp when it was last classified.
    classified_stamp: Option<Stamp>,
    /// The file is reclassified at its next change, and not only at the occasional recheck.
    is_watched: bool,
    log: Option<RecognisedLog>,
    problem: Option<LogProblem>,
    is_reported: bool,
    was_listed: bool,
}

struct RecognisedLog {
    format: &'static LogFormat,
    reader: Box<dyn RunReader>,
    is_sure: bool,
    doubt: Option<String>,
    has_runs: bool,
}

impl Candidate {
    pub fn new(path: InputPath, is_rotated: bool) -> Self {
        Self {
            path,
            is_rotated,
            classified_stamp: None,
            is_watched: true,
            log: None,
            problem: None,
            is_reported: false,
            was_listed: false,
        }
    }

    pub fn path(&self) -> &InputPath {
        &self.path
    }

    pub fn is_log(&self) -> bool {
        self.log.is_some()
    }

    /// Whether the file is not a log, and is not expected to become one.
    pub fn is_data(&self) -> bool {
        self.log.is_none() && !self.is_watched
    }

    pub fn has_runs(&self) -> bool {
        self.log.as_ref().is_some_and(|log| log.has_runs)
            && !matches!(self.problem, Some(LogProblem::Unclear(_)))
    }

    pub fn is_waiting(&self) -> bool {
        self.log.as_ref().is_some_and(|log| log.reader.is_waiting())
    }

    pub fn problem(&self) -> Option<&LogProblem> {
        self.problem.as_ref()
    }

    /// Forces the file to be reclassified, even if it has not changed.
    pub fn forget_verdict(&mut self) {
        (self.classified_stamp, self.is_watched) = (None, true);
    }

    pub fn runs(&mut self) -> Option<(&'static LogFormat, Vec<(String, Run)>)> {
        if !self.has_runs() {
            return None;
        }
        self.log.as_mut().map(|log| (log.format, log.reader.runs()))
    }

    /// Reads what is new, and returns whether the runs may have changed. With `rechecks_data`, a file that is
    /// not a log is checked again too.
    pub fn catch_up(&mut self, rechecks_data: bool, folder: &str, context: &FilesContext) -> bool {
        let had_runs = self.has_runs();
        let mut changed = (self.is_watched || (rechecks_data && self.log.is_none()))
            && self.reclassify(folder, context);
        let Some(log) = &mut self.log else { return had_runs };
        if log.reader.catch_up(&context.heartbeat) {
            changed = true;
            log.has_runs = log.has_runs || !log.reader.runs().is_empty();
        }
        self.problem = match log.reader.problem() {
            Some(LogProblem::NoLog(why)) => {
                // The file may have been replaced by a log of another format.
                if std::mem::take(&mut log.is_sure) {
                    self.classified_stamp = None;
                }
                (log.has_runs, self.is_watched) = (false, true);
                Some(LogProblem::NoLog(
                    log.doubt
                        .iter()
                        .fold(why, |why, doubt| format!("{why}. As a printed log, {doubt}")),
                ))
            }
            problem => problem,
        };
        changed || had_runs != self.has_runs()
    }

    /// Classifies the file if it has changed. Returns whether that gave it a new reader.
    fn reclassify(&mut self, folder: &str, context: &FilesContext) -> bool {
        let stamp = self.path.as_path().metadata().ok().map(|metadata| Stamp::of(&metadata));
        let is_starting = |stamp: Stamp| {
            names::may_be_printed(&self.path.name())
                && unix_now() - stamp.modified_at() < STARTING_SECONDS
        };
        let is_starting = stamp.is_some_and(is_starting);
        if stamp.is_some() && stamp == self.classified_stamp {
            return false;
        }
        context.heartbeat.beat();
        let input = Input { is_rotated: self.is_rotated, ..context.input(self.path.clone()) };
        let verdict = classify(&input, folder);
        self.classified_stamp = if verdict.is_ok() { stamp } else { None };
        // A log that has been truncated or renamed keeps its reader.
        let is_followed = self.log.as_ref().is_some_and(|log| log.has_runs);
        (self.problem, self.is_watched) = match verdict {
            Ok(Classification::Log { format, is_sure, doubt }) => {
                let is_settled = is_followed && stamp.is_some_and(|own| own.length > SETTLED_BYTES);
                self.is_watched = !is_sure && !is_settled;
                match &mut self.log {
                    Some(log) if std::ptr::eq(log.format, format) => {
                        (log.is_sure, log.doubt) = (is_sure && log.has_runs, doubt)
                    }
                    Some(_) if is_followed && !is_sure => {}
                    log => {
                        let mut reader = (format.open)(input);
                        reader.set_files(vec![self.path.clone()]);
                        *log =
                            Some(RecognisedLog { format, reader, is_sure, doubt, has_runs: false });
                        return true;
                    }
                }
                return false;
            }
            _ if is_followed => return false,
            Ok(Classification::NoLog { why, is_short }) => {
                (why.map(LogProblem::NoLog), is_short || is_starting || input.is_named)
            }
            Ok(Classification::Damaged(why)) => (Some(LogProblem::Unclear(why)), false),
            Err(error) => (
                Some(LogProblem::unreadable(&self.path, &error)),
                input.is_named || self.path.is_refused(),
            ),
        };
        self.log = None;
        false
    }

    /// Reports the problem of a file that was found in a folder. Such a problem does not fail the source.
    pub fn report(&mut self, context: &FilesContext) {
        let (listed, logged) = match &self.problem {
            None => (None, None),
            Some(LogProblem::NoLog(why)) => (Some(why), None),
            Some(LogProblem::Unclear(why)) => (Some(why), Some(why)),
            // A file that has just been deleted goes with the next listing.
            Some(LogProblem::Unreadable(why)) => {
                (None, (!self.path.is_refused() && self.path.as_path().exists()).then_some(why))
            }
        };
        if self.was_listed != listed.is_some() {
            self.was_listed = listed.is_some();
            context.note_skipped(&self.path, listed.cloned());
        }
        context.report(logged.map(String::as_str), &mut self.is_reported);
    }
}
