//! One job on an NVFlare server: its metrics, its log, and its sites' event files as one run.

mod config;
mod log;
mod metrics;
mod tracked;

use std::io;

use self::log::JobLog;
use self::tracked::TrackedSites;
use super::reader::{Claim, Input, LogFormat, LogProblem, Origin, RunReader, Unclaimed, only_run};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::lines::Lines;
use crate::io::tail::Tail;
use crate::metrics::Skips;
use crate::model::runs::{Run, RunState};

/// A job's folder on the server has a folder of this name. On a site, it has the site's.
const SERVER_APP: &str = "app_server";
/// The simulator's name for a job's folder. The log then lies beside that folder, not in it.
const SIMULATED_JOB: &str = "simulate_job";
/// The folders of a job that this reader covers.
const OWN_FOLDERS: [&str; 2] = ["metrics", tracked::FOLDER];
/// The same log in each of its forms. The first two have every line.
const LOG_FILES: [&str; 4] = ["log.json", "log.txt", "log_fl.txt", "error_log.txt"];
const ROUNDS_FILE: &str = "metrics/round_metrics.jsonl";
const SUMMARY_FILE: &str = "metrics/metrics_summary.json";

pub static FORMAT: LogFormat =
    LogFormat { claim, ..LogFormat::new("NVFlare's jobs", Origin::Whole, open) };

fn claim(listing: &mut Unclaimed) -> Vec<Claim> {
    let is_job = listing.has_folder(SERVER_APP);
    if is_job || listing.has_folder(SIMULATED_JOB) {
        listing.take_files(|name| LOG_FILES.contains(&name));
    }
    if is_job {
        listing.keep_out_of(&OWN_FOLDERS);
    }
    Claim::of_folder(is_job, Vec::new())
}

fn open(Input { path, is_root, skips, .. }: Input) -> Box<dyn RunReader> {
    let log_folder = if path.name() == SIMULATED_JOB {
        (!is_root).then(|| path.parent())
    } else {
        Some(path.clone())
    };
    Box::new(NvflareJob::new(path, log_folder, skips))
}

/// Follows one job's folder, and fills a draft.
struct NvflareJob {
    path: InputPath,
    /// The folder with the server's log, if that is within reach.
    log_folder: Option<InputPath>,
    log_file: Option<LineFile>,
    rounds_file: Option<LineFile>,
    log: JobLog,
    tracked: TrackedSites,
    run: Run,
    is_described: bool,
    has_summary: bool,
    problem: Option<String>,
}

/// A file that is read line by line as it grows.
struct LineFile {
    tail: Tail,
    lines: Lines,
}

/// How a file has changed since the last poll.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum FileChange {
    Nothing,
    Grown,
    /// The file no longer holds what was read, as when the simulator runs the job again.
    Replaced,
}

impl NvflareJob {
    fn new(path: InputPath, log_folder: Option<InputPath>, skips: Skips) -> Self {
        let mut run = Run::draft(path.display(), skips);
        run.has_own_aggregates = true;
        Self {
            log: JobLog::new(path.name() == SIMULATED_JOB),
            tracked: TrackedSites::new(&path),
            path,
            log_folder,
            log_file: None,
            rounds_file: None,
            run,
            is_described: false,
            has_summary: false,
            problem: None,
        }
    }

    fn read(&mut self, heartbeat: &Heartbeat) -> FileChange {
        let Self { path, log, run, .. } = self;
        self.is_described = self.is_described || config::describe(path, run);
        // The job's end is read before its values, so that a run shown as ended has all of them.
        let had_summary = self.has_summary;
        self.has_summary = had_summary || exists(&path.join(SUMMARY_FILE));
        if self.log_file.is_none() {
            let logs = self
                .log_folder
                .iter()
                .flat_map(|folder| LOG_FILES[..2].iter().map(|name| folder.join(name)));
            self.log_file = logs.filter(exists).map(LineFile::new).next();
        }
        if self.rounds_file.is_none() {
            self.rounds_file = Some(path.join(ROUNDS_FILE)).filter(exists).map(LineFile::new);
        }
        let mut change =
            if self.has_summary == had_summary { FileChange::Nothing } else { FileChange::Grown };
        let mut follow = |file: &mut Option<LineFile>, take: &mut dyn FnMut(&str, &mut Run)| {
            let Some(file) = file else { return };
            match file.read(heartbeat, run, take) {
                Ok(own) => change = change.max(own),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    change = FileChange::Replaced
                }
                Err(error) if file.tail.path().is_unreported(&error) => {
                    self.problem =
                        Some(format!("cannot read {}: {error}", file.tail.path().display()));
                }
                Err(_) => {}
            }
        };
        follow(&mut self.log_file, &mut |line, run| log.take(line, run));
        follow(&mut self.rounds_file, &mut metrics::take);
        change = change.max(self.tracked.catch_up(run, heartbeat));

        if change != FileChange::Nothing {
            let written_at = self.log_file.as_ref().and_then(|file| file.tail.stamp());
            log.publish(written_at.map(|stamp| stamp.modified_at()), run);
            if self.log_file.is_none() && self.has_summary {
                run.status.mark_end(Some(RunState::Completed), run.last_progress_at);
            }
            // Each site numbers the steps in its event files in its own way, so they do not give the current
            // round.
            run.stated_round = run.report_counts.last().map(|(round, _)| round);
        }
        change
    }
}

impl RunReader for NvflareJob {
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        let mut change = self.read(heartbeat);
        if change == FileChange::Replaced {
            *self = Self::new(self.path.clone(), self.log_folder.take(), self.path.skips().clone());
            change = change.max(self.read(heartbeat));
        }
        change != FileChange::Nothing
    }

    /// None until the job has begun a round or has a value.
    fn runs(&mut self) -> Vec<(String, Run)> {
        only_run((self.log.has_rounds() || self.run.metrics.len() > 0).then_some(&mut self.run))
    }

    fn problem(&self) -> Option<LogProblem> {
        self.problem.clone().map(LogProblem::Unreadable)
    }
}

/// Reads each line both as the log's and as a round's metrics.
#[cfg(any(test, fuzzing))]
pub fn fuzz(text: &str, skips: &Skips) -> Run {
    let (mut run, mut log) =
        (Run::draft(String::new(), skips.clone()), JobLog::new(text.len().is_multiple_of(2)));
    for line in text.lines() {
        log.take(line, &mut run);
        metrics::take(line, &mut run);
    }
    log.publish(Some(1e9), &mut run);
    run
}

fn exists(path: &InputPath) -> bool {
    path.as_path().exists()
}

impl LineFile {
    fn new(path: InputPath) -> Self {
        Self { tail: Tail::new(path), lines: Lines::default() }
    }

    fn read(
        &mut self,
        heartbeat: &Heartbeat,
        run: &mut Run,
        take: &mut dyn FnMut(&str, &mut Run),
    ) -> io::Result<FileChange> {
        let Some(mut changed) = self.tail.open_if_changed()? else {
            return Ok(FileChange::Nothing);
        };
        if changed.is_other {
            return Ok(FileChange::Replaced);
        }
        let path = self.tail.path().clone();
        self.tail.read(&mut changed, heartbeat, |chunk| {
            self.lines.feed(chunk, &mut |number, line| match line {
                Some(line) => take(line, run),
                None => path.skips().add(
                    "bad_line",
                    format_args!(
                        "{}: line {number} is longer than 1 MiB, and is skipped",
                        path.display()
                    ),
                ),
            })
        })?;
        // An editor may have saved it without its last line end.
        let is_whole = |line: &str| serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok();
        if let Some((_, line)) =
            self.lines.unfinished().filter(|(_, line)| line.ends_with('}') && is_whole(line))
        {
            take(&line, run);
            self.lines.drop_unfinished();
        }
        run.note_progress(changed.stamp.modified_at());
        Ok(FileChange::Grown)
    }
}
