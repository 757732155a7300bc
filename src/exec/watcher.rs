//! The thread that follows the command's ranks. It reports stalls, ends hung attempts and posts events.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::child::{AttemptEnding as CommandEnding, HangAlarm};
use super::exit_log::{ExitLog, FaultWatch};
use super::notices::{Notices, Subject};
use super::watched_job::{WatchedJob, print_verdict};
use super::{guard, say};
use crate::gather::Gathered;
use crate::io::Heartbeat;
use crate::metrics::Skips;
use crate::model::finding::Verdict;
use crate::model::ranks::{Job, JobDiagnosis, Life, Rank, RankEnding};
use crate::source::ranks::RunFolder;

/// Long enough for a rank on another machine to count as gone.
const REMOTE_RANK_TIMEOUT: Duration = Duration::from_secs(20);
const NO_TRAINING_SEEN: &str = "the probe saw no PyTorch training. If the command did train, the probe \
    was not loaded: it needs Python 3.9 or later without -I, -E or -S, the PYTHONPATH that `exec` sets, \
    and a --ranks.dir that containers and other machines see too. If `exec` cannot pass PYTHONPATH to \
    the job, use `swarmscope probe`";

/// A message to the watcher thread. The thread acknowledges one that has a `Sender` by dropping it.
pub enum WatcherMessage {
    Reading(Box<Gathered>),
    Stop(Sender<()>),
    AttemptEnded(CommandEnding, Sender<()>),
    /// Holds the delay before the next attempt.
    Retry(Duration),
    /// Holds the command's exit status.
    End(i32),
}

/// The watcher's optional tasks, besides writing the job's records.
#[derive(Default)]
pub struct WatcherOptions {
    pub explains: bool,
    /// The user asked for the probe, and so gets a warning if it saw no training.
    pub expects_training: bool,
    /// Set if a certain hang ends the attempt.
    pub alarm: Option<HangAlarm>,
    pub notices: Option<Notices>,
}

/// The state of the watcher thread.
pub struct Watcher {
    pub root: PathBuf,
    pub is_temporary: bool,
    pub id: String,
    pub hang_after: f64,
    pub options: WatcherOptions,
    pub faults: FaultWatch,
    pub jobs: BTreeMap<PathBuf, WatchedJob>,
    /// How many attempts have ended.
    pub ended_attempts: u32,
    pub skips: Skips,
}

impl Watcher {
    pub fn run(mut self, queue: &Receiver<WatcherMessage>) {
        // The jobs as they were when the latest attempt ended, before a new one replaces their files.
        let mut ended = Vec::new();
        for message in queue {
            self.find_runs();
            match message {
                WatcherMessage::Reading(reading) => self.look(&reading),
                WatcherMessage::Stop(_acted) => self.note(ExitLog::note_stop),
                WatcherMessage::AttemptEnded(ending, _acted) => ended = self.end_attempt(&ending),
                WatcherMessage::Retry(delay) => {
                    let what = format!(
                        "will be started again in {delay:?}, as attempt {}.",
                        self.ended_attempts + 1
                    );
                    self.post_event("retry", &what, &ended);
                }
                WatcherMessage::End(status) => return self.conclude(status),
            }
        }
    }

    /// The folder in which the command's ranks record their runs. Its name is random, so it cannot be
    /// planted.
    fn notes(&self) -> PathBuf {
        self.root.join(format!(".exec-{}", self.id))
    }

    fn find_runs(&mut self) {
        let Ok(Some(notes)) = RunFolder::found(self.notes()) else { return };
        let paths = notes.path.read_dir().into_iter().flatten().flatten().map(|note| note.path());
        for run in paths.filter_map(|path| notes.read_text(&path)) {
            let (run, path) = (run.trim(), self.root.join(run.trim()));
            if run.is_empty()
                || run.starts_with('.')
                || run.contains('/')
                || self.jobs.contains_key(&path)
            {
                continue;
            }
            if let Some(folder) =
                RunFolder::found(path.clone()).ok().flatten().filter(|run| run.owner == notes.owner)
            {
                self.jobs.insert(path, WatchedJob::new(folder));
            }
        }
    }

    fn note(&mut self, note: impl Fn(&mut ExitLog, &Job)) {
        for watched in self.jobs.values_mut() {
            watched.local.refresh(&self.skips, &Heartbeat::default()).ok();
            if let Some(job) = watched.local.job() {
                watched.exits.look(&job, &[]);
                note(&mut watched.exits, &job);
                watched.save_exits(&self.id);
            }
        }
    }

    fn look(&mut self, reading: &Gathered) {
        let faults = self.faults.new_among(&reading.hardware.faults);
        let (WatcherOptions { explains, alarm, notices, .. }, attempt) =
            (&mut self.options, self.ended_attempts + 1);
        for watched in self.jobs.values_mut() {
            let has_changed =
                watched.local.refresh(&self.skips, &Heartbeat::default()).unwrap_or(false);
            if !has_changed && watched.has_ended && faults.is_empty() {
                continue;
            }
            let Some(local) = watched.local.job() else { continue };
            watched.exits.look(&local, &faults);
            watched.save_exits(&self.id);
            watched.log_machine(local.is_live(), reading);
            if !local.is_live() || !(*explains || alarm.is_some() || notices.is_some()) {
                continue;
            }
            let prints = *explains || alarm.is_some();
            let stalled = watched.track_stall(&local, self.hang_after, prints, &self.skips);
            let folder = watched.local.folder.clone();
            if let Some(notices) = notices {
                let was_restarted = watched.take_launchers_restart();
                let has_news = watched.has_new_nan(&local) || was_restarted;
                let fresh = has_news.then(|| watched.judge(self.hang_after, &self.skips)).flatten();
                for judged in stalled.iter().chain(&fresh) {
                    notices.post_trouble(Subject { judged, folder: &folder });
                }
                if was_restarted && let Some(judged) = &fresh {
                    let subject = Some(Subject { judged, folder: &folder });
                    notices.post_event("retry", "was started again by its launcher.", 0, subject);
                }
            }
            // Another machine may have found the hang first.
            let is_marked = local.ranks.iter().any(|rank| rank.is_alive() && rank.exit.was_hung);
            if let Some(alarm) = alarm
                && !watched.awaits_restart
                && (is_marked
                    || stalled.is_some_and(|judged| guard::mark_if_certain(&judged, &folder)))
            {
                alarm.raise(attempt);
            }
        }
    }

    /// Records the end of an attempt. Returns the jobs' verdicts if there is a webhook to post them to.
    fn end_attempt(&mut self, ending: &CommandEnding) -> Vec<(JobDiagnosis, RunFolder)> {
        self.ended_attempts += 1;
        // The command's wall time counts as the job's only if the command started a single job.
        let ending = CommandEnding {
            seconds: if self.jobs.len() == 1 { ending.seconds } else { None },
            ..ending.clone()
        };
        self.note(|exits, job| exits.note_ending(job, &ending));
        let mut jobs = Vec::new();
        for watched in self.jobs.values_mut() {
            watched.end_attempt();
            let judged = self
                .options
                .notices
                .as_ref()
                .and_then(|_| watched.judge(self.hang_after, &self.skips));
            jobs.extend(judged.map(|judged| (judged, watched.local.folder.clone())));
        }
        self.post_troubles(&jobs);
        if jobs.is_empty() && ending.is_worth_retrying {
            self.post_event("death", &format!("has failed with status {}.", ending.code), &jobs);
        }
        jobs
    }

    fn post_troubles(&mut self, jobs: &[(JobDiagnosis, RunFolder)]) {
        let Some(notices) = &mut self.options.notices else { return };
        jobs.iter().for_each(|(judged, folder)| notices.post_trouble(Subject { judged, folder }));
    }

    /// Posts an event of the whole command, under the name of its newest job.
    fn post_event(&mut self, event: &'static str, what: &str, jobs: &[(JobDiagnosis, RunFolder)]) {
        let Some(notices) = &mut self.options.notices else { return };
        let newest = jobs.iter().max_by(|a, b| started_at(&a.0).total_cmp(&started_at(&b.0)));
        let subject = newest.map(|(judged, folder)| Subject { judged, folder });
        notices.post_event(event, what, self.ended_attempts, subject);
    }

    fn conclude(&mut self, status: i32) {
        let (mut jobs, ended) = (Vec::new(), Instant::now());
        let needs_verdict = self.options.explains || self.options.notices.is_some();
        for watched in self.jobs.values_mut() {
            watched.save_last_readings();
            if !needs_verdict {
                continue;
            }
            let mut judged = watched.judge(self.hang_after, &self.skips);
            while ended.elapsed() < REMOTE_RANK_TIMEOUT
                && judged.as_ref().is_some_and(awaits_remote_cause)
            {
                std::thread::sleep(Duration::from_millis(250));
                judged = watched.judge(self.hang_after, &self.skips);
            }
            jobs.extend(judged.map(|judged| (judged, watched.local.folder.clone())));
        }
        let has_files = |watched: &mut WatchedJob| {
            watched.local.refresh(&self.skips, &Heartbeat::default()).is_ok()
                && watched.local.job().is_some()
        };
        if self.options.expects_training
            && jobs.is_empty()
            && !self.jobs.values_mut().any(has_files)
        {
            say(NO_TRAINING_SEEN);
        }
        jobs.sort_by(|a, b| started_at(&a.0).total_cmp(&started_at(&b.0)));
        self.post_troubles(&jobs);
        self.post_event("end", &format!("has ended with status {status}."), &jobs);
        if self.options.explains {
            jobs.iter().for_each(|(judged, _)| print_verdict(judged));
        }
    }
}

fn started_at(judged: &JobDiagnosis) -> f64 {
    judged.job.ranks[0].identity.created
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let own = if self.is_temporary { self.root.clone() } else { self.notes() };
        std::fs::remove_dir_all(own).ok();
    }
}

/// Whether to wait for a cause: ranks were brought down, perhaps by a remote rank not yet known to be dead.
fn awaits_remote_cause(JobDiagnosis { job, evidence, verdict, .. }: &JobDiagnosis) -> bool {
    let was_brought_down =
        |rank: &Rank| matches!(rank.life, Life::Ended(RankEnding::Abandoned | RankEnding::Stopped));
    let is_explained =
        *verdict == Verdict::Hung || evidence.death.is_some() || evidence.hang.is_some();
    job.is_live() && !is_explained && job.ranks.iter().any(was_brought_down)
}
