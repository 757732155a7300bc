//! The files that the rank probe writes: a folder for each run, and in it a file for each rank.

mod file;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod job_reader;
mod rank_reader;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::job_reader::Kind;
pub use self::job_reader::{JobReader, read_job, run_id};
pub use self::rank_reader::Reach;
use crate::clock::unix_now;
use crate::config::RanksConfig;
use crate::io::Pulse;
use crate::io::tail::Stamp;
use crate::metrics::{Skips, clip};
use crate::model::ranks::{Ending, Judged, Life, STEP_METRIC};
use crate::model::runs::{Feed, Run, RunState};
use crate::supervisor::{Follower, Polled, SourceError};

const MAX_RUNS: usize = 50_000;
/// How many entries of a folder are looked at to tell whether it is a run's.
const MAX_LOOKED_AT: usize = 1_000;
/// A restart in an old run's folder does not change the folder above it.
const RELIST_AFTER: Duration = Duration::from_secs(15);
/// A run that was written to this lately may be live.
const RECENT_SECONDS: f64 = 300.0;
const MAX_CURVE_POINTS: usize = 4_096;

/// The runs' folders with when each was last written to, the latest first. `root` may be one itself.
pub fn list_runs(root: &Path, pulse: &Pulse) -> io::Result<Vec<(PathBuf, f64)>> {
    let written_at = |folder: &Path| {
        pulse.beat();
        let mut paths = folder
            .read_dir()
            .ok()?
            .take(MAX_LOOKED_AT)
            .filter_map(|entry| Some(entry.ok()?.path()));
        let file = paths.find(|path| Kind::of(path) == Some(Kind::Rank))?;
        Some(Stamp::of(&file.metadata().ok()?).modified_at())
    };
    let inside = root.read_dir()?.take(MAX_RUNS).filter_map(|entry| Some(entry.ok()?.path()));
    let folders = inside.chain([root.to_owned()]);
    let mut runs: Vec<_> =
        folders.filter_map(|folder| written_at(&folder).map(|time| (folder, time))).collect();
    runs.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| b.0.cmp(&a.0)));
    Ok(runs)
}

pub fn explain(root: &Path, error: &io::Error) -> String {
    format!(
        "cannot read {}: {error}; give --ranks.dir the folder that `swarmscope exec` was given",
        root.display()
    )
}

/// Follows the live and the latest runs below `--ranks.dir`.
pub struct Ranks {
    root: PathBuf,
    config: RanksConfig,
    reach: Reach,
    /// An exporter may well start before the first job has made the folder.
    waits_for_folder: bool,
    listed: Option<(Stamp, Instant)>,
    jobs: BTreeMap<PathBuf, Followed>,
    runs: Feed,
    skips: Skips,
    pulse: Pulse,
}

struct Followed {
    reader: JobReader,
    is_live: bool,
}

impl Ranks {
    pub fn new(root: PathBuf, config: RanksConfig, serves: bool, runs: Feed, skips: Skips) -> Self {
        let reach =
            if serves && !config.all_machines { Reach::ThisMachine } else { Reach::Everywhere };
        let (jobs, pulse) = Default::default();
        Self {
            root,
            config,
            reach,
            waits_for_folder: serves,
            listed: None,
            jobs,
            runs,
            skips,
            pulse,
        }
    }

    fn choose_runs(&mut self) -> io::Result<()> {
        let stamp = Stamp::of(&self.root.metadata()?);
        // A new run's folder is empty at first, so the listing is repeated for a while.
        let is_settled = unix_now() - stamp.modified_at() > RELIST_AFTER.as_secs_f64();
        if is_settled
            && self
                .listed
                .is_some_and(|(seen, time)| seen == stamp && time.elapsed() < RELIST_AFTER)
        {
            return Ok(());
        }
        self.listed = Some((stamp, Instant::now()));
        let (mut known, mut finished) = (std::mem::take(&mut self.jobs), 0);
        for (folder, written_at) in list_runs(&self.root, &self.pulse)? {
            let may_be_live = unix_now() - written_at < RECENT_SECONDS
                || known.get(&folder).is_some_and(|job| job.is_live);
            finished += usize::from(!may_be_live);
            if may_be_live || finished <= self.config.finished_runs {
                let new = || Followed {
                    reader: JobReader::new(folder.clone(), self.reach),
                    is_live: false,
                };
                let job = known.remove(&folder).unwrap_or_else(new);
                self.jobs.insert(folder, job);
            }
        }
        known.keys().for_each(|folder| self.runs.lock().remove(&run_id(folder)));
        Ok(())
    }

    fn read(&mut self) -> io::Result<()> {
        self.choose_runs()?;
        for (folder, followed) in &mut self.jobs {
            let job = match followed.reader.refresh(&self.skips, &self.pulse) {
                Ok(false) => continue,
                Ok(true) => followed.reader.job(),
                // It has just been deleted.
                Err(_) => None,
            };
            followed.is_live = job.as_ref().is_some_and(|job| job.is_live());
            let (id, judged) =
                (run_id(folder), job.map(|job| job.judge(self.config.hang_after.as_secs_f64())));
            let mut runs = self.runs.lock();
            let known = runs.run(&id).ranks.as_ref().map(|old| old.job.restarts());
            // Steps count from 0 again after a restart.
            if known != judged.as_ref().map(|new| new.job.restarts()) || judged.is_none() {
                runs.remove(&id);
            }
            judged.into_iter().for_each(|judged| publish(judged, runs.run(&id)));
        }
        Ok(())
    }
}

fn publish(mut judged: Judged, run: &mut Run) {
    let newest = run.newest_round();
    let progress = judged.job.ranks.iter().map(|rank| rank.written_at - rank.status.idle);
    run.last_progress_at = progress.reduce(f64::max);
    let curve = std::mem::take(&mut judged.findings.curve);
    // Rows have no clock, so their times are counted back from the last step.
    let (mut later, mut time) = (None, run.last_progress_at.unwrap_or(0.0));
    for &(step, _, seconds) in curve.iter().rev().take_while(|point| Some(point.0 as i64) > newest)
    {
        time -= later.map_or(0.0, |(own, each): (u64, f64)| own.abs_diff(step) as f64 * each);
        run.set_time(step as i64, time);
        later = Some((step, seconds));
    }
    for (step, phases, seconds) in curve {
        let round = step as i64;
        if Some(round) > newest {
            run.set_value(round, STEP_METRIC, seconds);
            run.set_duration(round, seconds);
            phases.public().for_each(|(phase, seconds)| {
                run.set_value(round, &format!("{phase}_seconds"), seconds)
            });
        }
    }
    run.thin_beyond(MAX_CURVE_POINTS);
    let (job, ranks) = (&judged.job, || judged.job.ranks.iter());
    let has = |life| ranks().any(|rank| rank.life == life);
    let state = match () {
        () if job.is_live() => RunState::Running,
        () if judged.findings.failure.as_ref().is_some_and(|failure| !failure.was_restarted) => {
            RunState::Failed
        }
        () if has(Life::Ended(Ending::Failed)) || has(Life::Ended(Ending::Abandoned)) => {
            RunState::Failed
        }
        () if has(Life::Ended(Ending::Exited)) && !has(Life::Ended(Ending::Stopped)) => {
            RunState::Completed
        }
        () => RunState::Stopped,
    };
    let status = &mut run.status;
    status.name = clip(&job.ranks[0].identity.script).into_owned();
    (status.state, status.stop_reason) =
        (Some(state), if job.is_live() { "" } else { state.label() });
    status.started_at = ranks().map(|rank| rank.identity.created).reduce(f64::min);
    status.ended_at =
        ranks().map(|rank| rank.written_at).reduce(f64::max).filter(|_| !job.is_live());
    run.wait_seconds = judged.findings.lost_seconds;
    run.ranks = Some(judged.into());
}

impl Follower for Ranks {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async {
            self.read().map_err(|error| match error.kind() {
                io::ErrorKind::NotFound if self.waits_for_folder => {
                    self.interrupted();
                    SourceError::Absent(format!("no job has made {} yet", self.root.display()))
                }
                _ => SourceError::Failed(explain(&self.root, &error)),
            })
        })
    }

    /// Counters that stand still would read as a job that does, so the runs go until they can be read.
    fn interrupted(&mut self) {
        self.listed = None;
        std::mem::take(&mut self.jobs)
            .keys()
            .for_each(|folder| self.runs.lock().remove(&run_id(folder)));
    }

    fn pulse(&self) -> Option<Pulse> {
        Some(self.pulse.clone())
    }
}
