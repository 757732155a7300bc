//! Watches the ranks that the command starts, and explains them when they hang and when they end.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::{Duration, Instant};

use super::child::Ending as CommandEnding;
use super::exit_log::{ExitLog, FaultWatch};
use super::probe::{self, Installed};
use super::say;
use super::watched_job::{WatchedJob, tell};
use crate::config::RanksConfig;
use crate::gather::Gathered;
use crate::io::Pulse;
use crate::metrics::Skips;
use crate::model::faults::Finding as Fault;
use crate::model::finding::Verdict;
use crate::model::ranks::{Ending, Job, Judged, Life, Rank};
use crate::source::ranks::RunFolder;

/// Which attempt this is, so that a retry stays in its run.
pub const ATTEMPT_VARIABLE: &str = "SWARMSCOPE_EXEC_ATTEMPT";
const ID_VARIABLE: &str = "SWARMSCOPE_EXEC_ID";
/// How long the command's signal, or its next attempt, waits for the ranks to be looked at.
const LOOK_DEADLINE: Duration = Duration::from_secs(2);
/// The folder may be on a mount that hangs, which must not keep the command's status from its caller.
const LAST_WORDS_DEADLINE: Duration = Duration::from_secs(30);
/// Long enough for a rank on another machine to count as gone.
const NEWS_DEADLINE: Duration = Duration::from_secs(20);
const NOT_IN: &str = "the probe saw no PyTorch training. If there was some, the probe did not get in: it \
    needs Python 3.9 without -I, -E or -S, our PYTHONPATH, and a --ranks.dir that containers and other \
    machines see too. `swarmscope probe` is another way in";

/// The probe in one command, and the thread that watches its files.
pub struct Watch {
    pub probe: Installed,
    /// Takes readings of this machine, each of which is also the cue for a look at the ranks.
    pub readings: SyncSender<Cue>,
    done: Receiver<()>,
}

/// What the watching thread is told. It drops a sender once it has acted.
pub enum Cue {
    Reading(Box<Gathered>),
    Stop(Sender<()>),
    AttemptEnded(CommandEnding, Sender<()>),
    End,
}

struct Watcher {
    root: PathBuf,
    is_temporary: bool,
    id: String,
    explains: bool,
    hang_after: f64,
    jobs: BTreeMap<PathBuf, WatchedJob>,
    faults: FaultWatch,
    skips: Skips,
}

impl Watch {
    /// `None` if the probe cannot be put in, which it then says. The command runs all the same.
    pub fn start(config: &RanksConfig, explains: bool, faults: &[Fault]) -> Option<Self> {
        Self::try_start(config, explains, faults)
            .inspect_err(|why| say(&format!("{why}. The command runs without it")))
            .ok()
    }

    fn try_start(config: &RanksConfig, explains: bool, faults: &[Fault]) -> Result<Self, String> {
        let id = format!("{:016x}", fastrand::u64(..));
        let root = config
            .folder
            .clone()
            .unwrap_or_else(|| std::env::temp_dir().join(format!("swarmscope-{id}")));
        if config.folder.is_none() {
            std::fs::DirBuilder::new().mode(0o700).create(&root).map_err(|error| {
                format!(
                    "cannot make {} for the probe: {error}; give --ranks.dir a folder",
                    root.display()
                )
            })?;
        }
        let mut watcher = Watcher {
            root,
            is_temporary: config.folder.is_none(),
            id: id.clone(),
            explains,
            hang_after: config.hang_after.as_secs_f64(),
            jobs: BTreeMap::new(),
            faults: FaultWatch::default(),
            skips: Skips::new("ranks"),
        };
        watcher.faults.new_among(faults);
        let mut probe = probe::install(&watcher.root, true)?;
        probe.variables.push((ID_VARIABLE.into(), id.into()));
        let ((readings, cues), (finished, done)) = (mpsc::sync_channel(4), mpsc::channel());
        let work = move || {
            watcher.run(&cues);
            drop::<Sender<()>>(finished);
        };
        std::thread::Builder::new()
            .spawn(work)
            .map_err(|error| format!("cannot watch the probe: {error}"))?;
        Ok(Self { probe, readings, done })
    }

    /// From a thread of its own, since the watcher may be stuck on a mount with its queue full.
    fn cue(&self, cue: Cue) {
        let cues = self.readings.clone();
        std::thread::Builder::new().spawn(move || cues.send(cue).ok()).ok();
    }

    fn cue_and_wait(&self, cue: impl FnOnce(Sender<()>) -> Cue) {
        let (sender, acted) = mpsc::channel();
        self.cue(cue(sender));
        acted.recv_timeout(LOOK_DEADLINE).ok();
    }

    pub fn note_stop(&self) {
        self.cue_and_wait(Cue::Stop);
    }

    pub fn note_ending(&self, ending: &CommandEnding) {
        self.cue_and_wait(|acted| Cue::AttemptEnded(ending.clone(), acted));
    }

    pub fn finish(self) {
        self.cue(Cue::End);
        if self.done.recv_timeout(LAST_WORDS_DEADLINE) == Err(mpsc::RecvTimeoutError::Timeout) {
            say("the ranks' files do not answer; check the mount that they are on");
        }
    }
}

impl Watcher {
    fn run(mut self, cues: &Receiver<Cue>) {
        for cue in cues {
            self.find_runs();
            match cue {
                Cue::Reading(reading) => self.look(&reading),
                Cue::Stop(_acted) => self.note(ExitLog::note_stop),
                Cue::AttemptEnded(ending, _acted) => {
                    self.note(|exits, job| exits.note_ending(job, &ending))
                }
                Cue::End => return self.conclude(),
            }
        }
    }

    /// The folder in which each of our ranks notes its run. Nobody else knows its name beforehand.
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
            watched.local.refresh(&self.skips, &Pulse::default()).ok();
            if let Some(job) = watched.local.job() {
                watched.exits.look(&job, &[]);
                note(&mut watched.exits, &job);
                watched.save_exits(&self.id);
            }
        }
    }

    fn look(&mut self, reading: &Gathered) {
        let faults = self.faults.new_among(&reading.hardware.faults);
        for watched in self.jobs.values_mut() {
            let has_changed =
                watched.local.refresh(&self.skips, &Pulse::default()).unwrap_or(false);
            let is_quiet = !has_changed && watched.has_ended && faults.is_empty();
            let Some(local) = watched.local.job().filter(|_| !is_quiet) else { continue };
            watched.exits.look(&local, &faults);
            watched.save_exits(&self.id);
            watched.log_machine(local.is_live(), reading);
            if self.explains && local.is_live() {
                watched.tell_of_standstill(&local, self.hang_after, &self.skips);
            }
        }
    }

    fn conclude(&mut self) {
        let (mut jobs, ended) = (Vec::new(), Instant::now());
        for watched in self.jobs.values_mut() {
            watched.save_last_readings();
            if !self.explains {
                watched.local.refresh(&self.skips, &Pulse::default()).ok();
                jobs.extend(watched.local.job().map(|job| job.judge(self.hang_after)));
                continue;
            }
            let mut judged = watched.judge(self.hang_after, &self.skips);
            while ended.elapsed() < NEWS_DEADLINE && judged.as_ref().is_some_and(awaits_news) {
                std::thread::sleep(Duration::from_millis(250));
                judged = watched.judge(self.hang_after, &self.skips);
            }
            jobs.extend(judged);
        }
        if jobs.is_empty() {
            say(NOT_IN);
        }
        let started_at = |judged: &Judged| judged.job.ranks[0].identity.created;
        jobs.sort_by(|a, b| started_at(a).total_cmp(&started_at(b)));
        jobs.iter().filter(|_| self.explains).for_each(tell);
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let own = if self.is_temporary { self.root.clone() } else { self.notes() };
        std::fs::remove_dir_all(own).ok();
    }
}

/// Ranks have been brought down, perhaps by one on another machine that does not count as gone yet.
fn awaits_news(Judged { job, evidence, verdict, .. }: &Judged) -> bool {
    let was_brought_down =
        |rank: &Rank| matches!(rank.life, Life::Ended(Ending::Abandoned | Ending::Stopped));
    let is_explained =
        *verdict == Verdict::Hung || evidence.death.is_some() || evidence.hang.is_some();
    job.is_live() && !is_explained && job.ranks.iter().any(was_brought_down)
}
