//! The files that the rank probe writes: a folder for each run, and in it a file for each rank.

mod catalog;
mod file;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod job_reader;
mod publisher;
mod rank_reader;
mod run_folder;
mod signal_traceback;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use self::catalog::{Catalog, ListedRun};
pub use self::job_reader::JobReader;
use self::job_reader::PROOF_INTERVAL;
pub use self::rank_reader::Reach;
pub use self::run_folder::{RunFolder, own_user};
use crate::clock::unix_now;
use crate::config::RanksConfig;
use crate::io::Heartbeat;
use crate::metrics::Skips;
use crate::model::ranks::Job;
use crate::model::runs::Feed;
use crate::supervisor::{FailedPart, Follower, Polled, SourceError};

/// At the first listing, a run written within this long of the newest run is read to see if it is
/// live. The margin is generous, since the file system's clock may be off.
const RECENT_SECONDS: f64 = 3600.0;
/// A job is shown for this long after it was last live, however many others have ended since.
const KEEP_ENDED_FOR: Duration = Duration::from_secs(300);

pub fn explain(root: &Path, error: &io::Error) -> String {
    format!(
        "cannot read {}: {error}; give --ranks.dir the folder that `swarmscope exec` was given",
        root.display()
    )
}

/// Follows the live and the latest runs below `--ranks.dir`.
pub struct RanksSource {
    root: PathBuf,
    config: RanksConfig,
    reach: Reach,
    /// A missing folder is no error, because the exporter may start before the first job makes it.
    waits_for_folder: bool,
    catalog: Catalog,
    has_listed: bool,
    jobs: BTreeMap<PathBuf, FollowedJob>,
    was_denied: bool,
    runs: Feed,
    skips: Skips,
    heartbeat: Heartbeat,
}

struct FollowedJob {
    reader: JobReader,
    /// Whether it is known which of the job's ranks report, so that the job can be shown.
    is_settled: bool,
    is_live: bool,
    live_at: Option<Instant>,
}

impl RanksSource {
    pub fn new(root: PathBuf, config: RanksConfig, serves: bool, runs: Feed, skips: Skips) -> Self {
        let reach =
            if serves && !config.all_machines { Reach::ThisMachine } else { Reach::Everywhere };
        let (jobs, heartbeat, catalog) =
            (BTreeMap::new(), Heartbeat::default(), Catalog::new(root.clone()));
        Self {
            root,
            config,
            reach,
            waits_for_folder: serves,
            catalog,
            has_listed: false,
            jobs,
            was_denied: false,
            runs,
            skips,
            heartbeat,
        }
    }

    fn read(&mut self) -> io::Result<()> {
        let changed = self.catalog.refresh(&self.heartbeat)?;
        let is_first = !std::mem::replace(&mut self.has_listed, true);
        if let Some(why) = self.catalog.denied()
            && !self.was_denied
        {
            self.skips.add("unreadable_file", why);
        }
        self.was_denied = self.catalog.denied().is_some();
        let newest = self.catalog.runs().next().map_or(0.0, |run| run.written_at).min(unix_now());
        let may_be_live = |run: &ListedRun| {
            !is_first || run.is_locked || newest - run.written_at < RECENT_SECONDS
        };
        for run in changed.into_iter().filter(may_be_live) {
            self.follow_if_live(run);
        }
        // Only once it is known which jobs are live can the latest of the others be chosen.
        self.settle_jobs(is_first);
        let is_live =
            |run: &&ListedRun| self.jobs.get(&run.folder.path).is_some_and(|own| own.is_live);
        let latest =
            self.catalog.runs().filter(|run| !is_live(run)).take(self.config.finished_runs);
        let latest: Vec<_> = latest.map(|run| run.folder.clone()).collect();
        let kept: HashSet<_> = latest.iter().map(|folder| folder.path.clone()).collect();
        let followed = self.jobs.len();
        for folder in latest {
            let new = || FollowedJob::new(JobReader::new(folder.clone(), self.reach));
            self.jobs.entry(folder.path.clone()).or_insert_with(new);
        }
        if self.jobs.len() > followed {
            self.settle_jobs(is_first);
        }
        self.jobs.retain(|path, followed| {
            let is_kept = kept.contains(path)
                || !followed.is_settled
                || followed.live_at.is_some_and(|time| time.elapsed() < KEEP_ENDED_FOR);
            if !is_kept {
                self.runs.lock().remove(&followed.reader.folder.run_id());
            }
            is_kept
        });
        Ok(())
    }

    fn follow_if_live(&mut self, run: ListedRun) {
        if self.jobs.contains_key(&run.folder.path) {
            return;
        }
        let mut reader = JobReader::new(run.folder, self.reach);
        // Skips are muted here, because bad files are reported once the job is followed.
        if reader.refresh(&self.skips.muted(), &self.heartbeat).is_ok()
            && reader.job().as_ref().is_some_and(Job::is_live)
        {
            let folder = reader.folder;
            let followed = FollowedJob::new(JobReader::new(folder.clone(), self.reach));
            self.jobs.insert(folder.path, FollowedJob { is_live: true, ..followed });
        }
    }

    /// Updates the jobs. With `waits`, blocks until it is known which ranks report: a command reads
    /// only once.
    fn settle_jobs(&mut self, waits: bool) {
        self.update_jobs();
        while waits && self.jobs.values().any(|followed| !followed.is_settled) {
            std::thread::sleep(PROOF_INTERVAL);
            self.update_jobs();
        }
    }

    fn update_jobs(&mut self) {
        for followed in self.jobs.values_mut() {
            let outcome = followed.reader.refresh(&self.skips, &self.heartbeat);
            let was_settled = followed.is_settled;
            followed.is_settled = was_settled || outcome.is_err() || followed.reader.is_settled();
            let job = match outcome {
                Ok(has_changed) if !followed.is_settled || (was_settled && !has_changed) => {
                    continue;
                }
                Ok(_) => followed.reader.job(),
                // The run's folder has just been deleted.
                Err(_) => None,
            };
            followed.is_live = job.as_ref().is_some_and(Job::is_live);
            if followed.is_live {
                followed.live_at = Some(Instant::now());
            }
            let id = followed.reader.folder.run_id();
            let judged = job.map(|job| job.judge(self.config.hang_after.as_secs_f64()));
            let mut runs = self.runs.lock();
            let known = runs.run(&id).ranks.as_ref().map(|old| old.job.restarts());
            // Steps count from 0 again after a restart.
            if known != judged.as_ref().map(|new| new.job.restarts()) || judged.is_none() {
                runs.remove(&id);
            }
            judged.into_iter().for_each(|judged| publisher::publish(judged, runs.run(&id)));
        }
    }
}

impl FollowedJob {
    fn new(reader: JobReader) -> Self {
        Self { reader, is_settled: false, is_live: false, live_at: None }
    }
}

impl Follower for RanksSource {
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

    /// Removes the runs until they can be read again, because frozen counters would look like a hung job.
    fn interrupted(&mut self) {
        (self.catalog, self.has_listed) = (Catalog::new(self.root.clone()), false);
        for followed in std::mem::take(&mut self.jobs).values() {
            self.runs.lock().remove(&followed.reader.folder.run_id());
        }
    }

    fn failed_parts(&self) -> Vec<FailedPart> {
        let files = self.jobs.values().filter_map(|followed| followed.reader.denied());
        let denied = self.catalog.denied().map(str::to_owned).into_iter().chain(files);
        denied.map(|why| FailedPart { why, fails_check: true }).collect()
    }

    fn heartbeat(&self) -> Option<Heartbeat> {
        Some(self.heartbeat.clone())
    }
}
