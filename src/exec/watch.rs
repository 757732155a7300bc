//! Watches the ranks that the command starts, and explains them when they hang and when they end.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use super::machine_log::MachineLog;
use super::{probe, say};
use crate::config::RanksConfig;
use crate::gather::Gathered;
use crate::io::Pulse;
use crate::metrics::Skips;
use crate::model::ranks::{Ending, Job, Judged, Life, Rank};
use crate::source::ranks::{JobReader, Reach, read_job};
use crate::text::read_small_file;
use crate::why;

/// Which attempt this is, so that a retry stays in its run.
pub const ATTEMPT_VARIABLE: &str = "SWARMSCOPE_EXEC_ATTEMPT";
const ID_VARIABLE: &str = "SWARMSCOPE_EXEC_ID";
const SAVE_EVERY: Duration = Duration::from_secs(5);
/// The folder may be on a mount that hangs, which must not keep the command's status from its caller.
const LAST_WORDS_DEADLINE: Duration = Duration::from_secs(30);
/// Long enough for a rank on another machine to count as gone.
const NEWS_DEADLINE: Duration = Duration::from_secs(20);
const NOT_IN: &str = "the probe saw no PyTorch training. If there was some, the probe did not get in: it \
    needs Python 3.9 without -I, -E or -S, our PYTHONPATH, and a --ranks.dir that containers and other \
    machines see too. `swarmscope probe` is another way in";

/// The probe in one command, and the thread that watches its files.
pub struct Watch {
    pub environment: Vec<(OsString, OsString)>,
    /// Takes readings of this machine, each of which is also the cue for a look at the ranks.
    pub readings: SyncSender<Cue>,
    done: Receiver<()>,
}

/// What the watching thread is told.
pub enum Cue {
    Reading(Box<Gathered>),
    End { has_succeeded: bool },
}

struct Watcher {
    root: PathBuf,
    is_temporary: bool,
    id: String,
    explains: bool,
    hang_after: f64,
    jobs: BTreeMap<PathBuf, Watched>,
    skips: Skips,
}

struct Watched {
    local: JobReader,
    log: MachineLog,
    saved_at: Option<Instant>,
    /// Reading every machine's ranks can take long, so it is spaced by its cost.
    whole_due_at: Instant,
    /// The restart and the step of the hang that was last told of.
    told: Option<(u32, u64)>,
    has_ended: bool,
}

impl Watch {
    /// `None` if the probe cannot be put in, which it then says. The command runs all the same.
    pub fn start(config: &RanksConfig, explains: bool) -> Option<Self> {
        Self::try_start(config, explains)
            .inspect_err(|why| say(&format!("{why}. The command runs without it")))
            .ok()
    }

    fn try_start(config: &RanksConfig, explains: bool) -> Result<Self, String> {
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
        let watcher = Watcher {
            root,
            is_temporary: config.folder.is_none(),
            id: id.clone(),
            explains,
            hang_after: config.hang_after.as_secs_f64(),
            jobs: BTreeMap::new(),
            skips: Skips::new("ranks"),
        };
        let mut environment = probe::install(&watcher.root)?;
        environment.push((ID_VARIABLE.into(), id.into()));
        let ((readings, cues), (finished, done)) = (mpsc::sync_channel(4), mpsc::channel());
        let work = move || {
            watcher.run(&cues);
            drop::<mpsc::Sender<()>>(finished);
        };
        std::thread::Builder::new()
            .spawn(work)
            .map_err(|error| format!("cannot watch the probe: {error}"))?;
        Ok(Self { environment, readings, done })
    }

    pub fn finish(self, has_succeeded: bool) {
        let Self { readings, done, .. } = self;
        std::thread::Builder::new()
            .spawn(move || readings.send(Cue::End { has_succeeded }).ok())
            .ok();
        if done.recv_timeout(LAST_WORDS_DEADLINE) == Err(mpsc::RecvTimeoutError::Timeout) {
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
                Cue::End { has_succeeded } => return self.conclude(has_succeeded),
            }
        }
    }

    /// The folder in which each of our ranks notes its run.
    fn notes(&self) -> PathBuf {
        self.root.join(format!(".exec-{}", self.id))
    }

    fn find_runs(&mut self) {
        let notes = self.notes().read_dir().into_iter().flatten().flatten();
        for run in notes.filter_map(|note| read_small_file(&note.path()).ok()) {
            let (run, folder) = (run.trim(), self.root.join(run.trim()));
            if !run.is_empty() && !run.contains('/') {
                self.jobs.entry(folder.clone()).or_insert_with(|| Watched {
                    local: JobReader::new(folder, Reach::ThisMachine),
                    log: MachineLog::new(),
                    saved_at: None,
                    whole_due_at: Instant::now(),
                    told: None,
                    has_ended: false,
                });
            }
        }
    }

    fn look(&mut self, reading: &Gathered) {
        for (folder, watched) in &mut self.jobs {
            if !watched.local.refresh(&self.skips, &Pulse::default()).unwrap_or(false)
                && watched.has_ended
            {
                continue;
            }
            let local = watched.local.job();
            let is_live = local.as_ref().map(Job::is_live);
            if is_live == Some(true) {
                watched.log.add(reading);
            }
            let is_due = watched.saved_at.is_none_or(|time| time.elapsed() >= SAVE_EVERY);
            if is_live.is_some_and(|is_live| if is_live { is_due } else { !watched.has_ended }) {
                watched.log.save(folder).ok();
                watched.saved_at = Some(Instant::now());
            }
            watched.has_ended = is_live == Some(false);
            // While a rank here moves, the job does not hang, and no other machine's files are read.
            let moves = |job: &Job| {
                job.ranks
                    .iter()
                    .any(|rank| rank.is_alive() && rank.stall(self.hang_after).is_none())
            };
            if !self.explains
                || watched.has_ended
                || local.as_ref().is_some_and(moves)
                || Instant::now() < watched.whole_due_at
            {
                continue;
            }
            let started = Instant::now();
            let whole = judge(folder, &self.skips, self.hang_after);
            watched.whole_due_at = Instant::now() + started.elapsed() * 20;
            let Some(judged) = whole.filter(stands_still) else { continue };
            let place = (judged.job.restarts(), judged.job.steps());
            if watched.told.replace(place) != Some(place) {
                tell(&judged);
            }
        }
    }

    fn conclude(&self, has_succeeded: bool) {
        let (mut jobs, ended) = (Vec::new(), Instant::now());
        for (folder, watched) in &self.jobs {
            if watched.saved_at.is_some() && !watched.has_ended {
                watched.log.save(folder).ok();
            }
            let mut judged = judge(folder, &self.skips, self.hang_after);
            while self.explains
                && ended.elapsed() < NEWS_DEADLINE
                && judged.as_ref().is_some_and(awaits_news)
            {
                std::thread::sleep(Duration::from_secs(1));
                judged = judge(folder, &self.skips, self.hang_after);
            }
            jobs.extend(judged);
        }
        if jobs.is_empty() {
            say(NOT_IN);
        }
        let started_at = |judged: &Judged| judged.job.ranks[0].identity.created;
        jobs.sort_by(|a, b| started_at(a).total_cmp(&started_at(b)));
        for mut judged in jobs.into_iter().filter(|_| self.explains) {
            // Then it was `os._exit`, and no crash.
            judged.findings.failure.take_if(|one| {
                has_succeeded && !one.was_restarted && one.rank.life == Life::Vanished
            });
            tell(&judged);
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let own = if self.is_temporary { self.root.clone() } else { self.notes() };
        std::fs::remove_dir_all(own).ok();
    }
}

fn judge(folder: &Path, skips: &Skips, hang_after: f64) -> Option<Judged> {
    Some(read_job(folder, skips).ok()??.judge(hang_after))
}

/// Ranks have been brought down, perhaps by one on another machine that does not count as gone yet.
fn awaits_news(Judged { job, findings, .. }: &Judged) -> bool {
    let was_brought_down =
        |rank: &Rank| matches!(rank.life, Life::Ended(Ending::Abandoned | Ending::Stopped));
    job.is_live() && !findings.is_hung_or_crashed() && job.ranks.iter().any(was_brought_down)
}

fn stands_still(Judged { job, findings, hang_after }: &Judged) -> bool {
    job.is_live()
        && (findings.hang.is_some()
            || findings.remarks.iter().any(|one| one.is_overlong(*hang_after)))
}

/// In one write, so that the job's own lines do not fall into it.
fn tell(judged: &Judged) {
    let mut text = b"\nswarmscope: ".to_vec();
    why::write_job(&mut text, judged, None).ok();
    text.push(b'\n');
    io::stderr().write_all(&text).ok();
}
