//! The server's log, as JSON lines or as text: the rounds, each site's task, and how the job ended.
//!
//! All its times are on the server's clock, in a zone that it does not name.

use std::collections::BTreeMap;

use crate::metrics::clip;
use crate::model::runs::{
    ClientPhase, ClientTurn, Precision, RequestFailure, RequestOutcome, Run, RunState, Split, Step,
};

const MAX_SITES: usize = 100_000;
/// A site polls the server for a task every 2 s, and its script for a result every 0.5 s.
const TASK_POLL_SECONDS: f64 = 2.0;
const RESULT_POLL_SECONDS: f64 = 0.5;
/// The end of an upload is logged at most this many seconds before its result.
const UPLOAD_LINE_SECONDS: f64 = 0.2;

/// Turns the log's lines into steps.
#[derive(Default)]
pub struct JobLog {
    is_simulated: bool,
    /// The timestamps of the first line and of the latest line that has one, in seconds on the log's clock.
    first_time: Option<f64>,
    time: f64,
    /// Seconds to add to the log's times to get Unix time.
    offset: Option<f64>,
    /// The current round and its start.
    round: Option<(i64, f64)>,
    /// Rounds that have ended since the last [`Self::publish`], with when they did.
    ended_rounds: Vec<(i64, f64)>,
    task: Option<SentTask>,
    /// The workflow with the rounds is over, although another may follow.
    is_finalizing: bool,
    /// All workflows are over. The server then asks itself to abort, however they ended.
    is_ending: bool,
    /// The state that the job will end in, if it has failed or been stopped.
    trouble: Option<RunState>,
    end: Option<(RunState, f64)>,
}

/// The task that the current round has sent to its sites.
#[derive(Default)]
struct SentTask {
    name: String,
    began_at: f64,
    sites: BTreeMap<String, SiteTask>,
    /// Sites whose download has no id yet. The line that gives the id names no site.
    awaiting_download: Vec<String>,
    /// The site of each download, by its id.
    downloads: BTreeMap<String, String>,
    /// The log time and the duration in seconds of each upload that no result has followed yet.
    uploads: Vec<(f64, f64)>,
}

#[derive(Default)]
struct SiteTask {
    assigned_at: Option<f64>,
    download: Option<f64>,
    upload: Option<f64>,
    result_at: Option<f64>,
    /// The return code, unless it was `OK`.
    error: String,
}

/// The text between two marks, or from the first to the end of the message.
fn between<'a>(line: &'a str, start: &str, end: &str) -> Option<&'a str> {
    let rest = line.split_once(start)?.1;
    Some(rest.split_once(end).map_or(rest.trim_end_matches(['"', '}']), |(own, _)| own))
}

/// `2026-01-31 23:59:59,123` at the start of a line or of its first JSON value.
fn time_of(line: &str) -> Option<f64> {
    let text = line.strip_prefix(r#"{"asctime": ""#).unwrap_or(line).get(..23)?;
    let time: jiff::civil::DateTime = text.parse().ok()?;
    Some(time.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs_f64())
}

impl JobLog {
    pub fn new(is_simulated: bool) -> Self {
        Self { is_simulated, ..Self::default() }
    }

    pub fn has_rounds(&self) -> bool {
        self.round.is_some() || self.end.is_some()
    }

    pub fn take(&mut self, line: &str, run: &mut Run) {
        // In the text form, a banner's lines have no time of their own.
        if let Some(time) = time_of(line) {
            self.time = time;
            self.first_time.get_or_insert(time);
        }
        if let Some(Ok(round)) = between(line, "Round ", " started.").map(str::parse)
            && line.contains(" started.")
        {
            self.end_round(run);
            self.round = Some((round, self.time));
        } else if let Some(name) = between(line, "scheduled task ", "\"") {
            if self.round.is_some() && !self.is_finalizing {
                let task = self.task.get_or_insert_default();
                if task.name.is_empty() {
                    (task.name, task.began_at) = (name.to_owned(), self.time);
                }
            }
        } else if let Some(sites) =
            between(line, "Sending task ", "]").and_then(|own| own.split_once(" to ["))
        {
            let task = self.task.get_or_insert_default();
            if task.name.is_empty() {
                for site in sites.1.split(", ") {
                    task.site(site.trim_matches('\''));
                }
            }
        } else if let Some(status) = between(line, " exit with status TaskCompletionStatus.", "\"")
        {
            let is_own = |task: &mut SentTask| line.contains(&format!("task {} exit", task.name));
            if let Some((task, (round, _))) = self.task.take_if(is_own).zip(self.round) {
                task.record(round, status, self.time, self.is_simulated, run);
            }
        } else if line.contains("Workflow: ") && line.contains(" finalizing") {
            self.end_round(run);
            self.is_finalizing = true;
        } else if line.contains("Aborting current RUN due to FATAL_SYSTEM_ERROR") {
            self.trouble = Some(RunState::Failed);
        } else if line.contains("ABOUT_TO_END_RUN fired") {
            self.is_ending = true;
        } else if line.contains("asked to abort") && !self.is_ending {
            self.trouble.get_or_insert(RunState::Stopped);
        } else if line.contains("Server runner finished.") {
            self.end = Some((self.trouble.unwrap_or(RunState::Completed), self.time));
        } else if let Some(task) = &mut self.task {
            task.take(line, self.time);
        }
    }

    fn end_round(&mut self, run: &mut Run) {
        self.task = None;
        if let Some((round, began_at)) = self.round
            && !self.is_finalizing
        {
            // Summer time can set the clock back.
            if self.time > began_at && self.trouble.is_none() {
                run.set_duration(round, self.time - began_at);
            }
            self.ended_rounds.push((round, self.time));
            run.close_round();
        }
        self.is_finalizing = false;
    }

    /// Gives the run its times. `written_at` is when the latest line was written, in Unix seconds.
    pub fn publish(&mut self, written_at: Option<f64>, run: &mut Run) {
        let Some((first, written_at)) = self.first_time.zip(written_at) else { return };
        let offset = *self.offset.get_or_insert(written_at - self.time);
        run.status.started_at = Some(first + offset);
        self.ended_rounds.drain(..).for_each(|(round, time)| run.set_time(round, time + offset));
        if let Some((state, time)) = self.end {
            run.status.mark_end(Some(state), Some(time + offset));
        }
    }
}

impl SentTask {
    fn site(&mut self, name: &str) -> Option<&mut SiteTask> {
        let name = clip(name);
        let has_room = self.sites.len() < MAX_SITES || self.sites.contains_key(&*name);
        has_room.then(|| self.sites.entry(name.into_owned()).or_default())
    }

    fn take(&mut self, line: &str, time: f64) {
        let is_own = between(line, " name=", ",") == Some(&*self.name);
        let elapsed =
            || between(line, " elapsed=", "s")?.parse::<f64>().ok().filter(|own| own.is_finite());
        if let Some(name) = between(line, "assigned task to client ", ":")
            && is_own
        {
            let Some(site) = self.site(name) else { return };
            site.assigned_at = Some(time);
            self.awaiting_download.push(clip(name).into_owned());
        } else if let Some(id) = between(line, "set transaction info: tx_id='", "'") {
            // With two sites waiting for an id, nothing says whose this is.
            if let [site] = &std::mem::take(&mut self.awaiting_download)[..] {
                self.downloads.insert(clip(id).into_owned(), site.clone());
            }
        } else if let Some(id) = between(line, "[server] download tx ", " ") {
            let site = self.downloads.remove(id).and_then(|name| self.sites.get_mut(&name));
            site.into_iter().for_each(|site| site.download = elapsed());
        } else if line.contains("[client] download ref=") {
            self.uploads.retain(|&(at, _)| time - at <= UPLOAD_LINE_SECONDS);
            self.uploads.extend(elapsed().map(|seconds| (time, seconds)));
        } else if let Some(name) = between(line, "got result from client ", " for task")
            && is_own
        {
            let upload = match std::mem::take(&mut self.uploads)[..] {
                [(at, seconds)] if time - at <= UPLOAD_LINE_SECONDS => Some(seconds),
                _ => None,
            };
            self.site(name)
                .into_iter()
                .for_each(|site| (site.result_at, site.upload) = (Some(time), upload));
        } else if line.contains("finished processing client result") {
            let code = between(line, "peer_rc=", ",").filter(|&code| code != "OK");
            if let Some((code, site)) =
                code.zip(between(line, " peer=", ",").and_then(|name| self.site(name)))
            {
                site.error = code.to_owned();
            }
        }
    }

    /// `status` is why the server stopped waiting, at `time`.
    fn record(&self, round: i64, status: &str, time: f64, is_simulated: bool, run: &mut Run) {
        let unanswered = match status {
            "OK" | "TIMEOUT" => Some(RequestFailure::Timeout),
            "CLIENT_DEAD" => Some(RequestFailure::Unavailable),
            // The job was stopped, which is not the sites' fault.
            _ => None,
        };
        let turns = self.sites.iter().filter_map(|(name, site)| {
            let wait = site.assigned_at.map(|at| (at - self.began_at).max(0.0));
            let outcome = match (site.result_at, wait) {
                (Some(_), _) if site.error.is_empty() => RequestOutcome::Replied,
                (Some(_), _) => RequestOutcome::Failed(RequestFailure::Error),
                (None, None) if is_simulated => unanswered.map(|_| RequestOutcome::NeverStarted)?,
                (None, _) => RequestOutcome::Failed(unanswered?),
            };
            Some(ClientTurn {
                participant: name,
                outcome,
                error: &site.error,
                ended_at: Some(site.result_at.unwrap_or(time) - self.began_at),
                worker_wait: if is_simulated { wait.unwrap_or(0.0) } else { 0.0 },
                is_warm_up: false,
                split: if outcome == RequestOutcome::Replied {
                    site.split(wait)
                } else {
                    Split::default()
                },
            })
        });
        let turns = Vec::from_iter(turns);
        if run.report_counts.get(round).is_none() {
            let replies =
                turns.iter().filter(|turn| turn.outcome == RequestOutcome::Replied).count();
            run.report_counts.set(round, replies as f64);
        }
        let poll = TASK_POLL_SECONDS + RESULT_POLL_SECONDS;
        let precision = Precision {
            finish: if is_simulated { TASK_POLL_SECONDS } else { poll },
            parts: ClientPhase::ALL.map(|part| {
                if part == ClientPhase::Queue { poll } else { 1.2 * RESULT_POLL_SECONDS }
            }),
            shares_workers: is_simulated,
            ..Precision::default()
        };
        run.record_step(&Step {
            round,
            phase: "",
            began_at: Some(self.began_at),
            turns,
            precision,
        });
    }
}

impl SiteTask {
    /// Splits a site's time into phases. Compute is the remainder after download and upload, so it is unknown
    /// unless both were logged.
    fn split(&self, wait: Option<f64>) -> Split {
        Split::from_fn(|part| match part {
            ClientPhase::Download => self.download,
            ClientPhase::Queue => wait,
            ClientPhase::Compute => {
                Some((self.result_at? - self.assigned_at? - self.download? - self.upload?).max(0.0))
            }
            ClientPhase::Upload => self.upload,
        })
    }
}
