//! Reads one job's usage. Each job has its own meter, so that a stuck file affects only that job.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::containers::{self, ContainerUsage};
use super::identity::JobIdentity;
use super::names::JobKind;
use super::search::JobLocation;
use super::usage::Cgroups;
use crate::config::Paths;
use crate::supervisor::deadline_batch::Task;

/// With more jobs than this, slow-changing values are not read at every scrape.
pub const MANY_JOBS: usize = 50;
/// How often slow-changing values are then read. Each job draws a random time from this range.
const SLOW_CYCLE_MILLISECONDS: std::ops::Range<u64> = 12_000..15_000;
/// For this long after a job is found, a user of root is looked up again.
const YOUNG_JOB_AGE: Duration = Duration::from_secs(60);
/// With many jobs, the expensive `memory.stat` is read early only if memory use changes by this share.
const NOTABLE_CHANGE: f64 = 0.01;

/// The facts about the machine that all meters share.
pub struct MeterContext {
    pub paths: Paths,
    pub now: Mutex<ScrapeState>,
}

/// The machine-wide values of one scrape.
#[derive(Clone, Copy, Default)]
pub struct ScrapeState {
    pub jobs: usize,
    pub oom_kills: Option<u64>,
    /// How many file descriptors may stay open.
    pub room: u64,
}

/// A job's figures.
#[derive(Clone, Copy, Default)]
pub struct JobUsage {
    pub cpu_seconds: Option<f64>,
    pub cpu_limit_cores: Option<f64>,
    pub memory_bytes: Option<f64>,
    pub memory_limit_bytes: Option<f64>,
    pub oom_kills: Option<f64>,
    pub has_no_process: bool,
}

/// The reader of one job, with its last reading.
pub struct JobMeter {
    pub usage: JobUsage,
    pub containers: Arc<[ContainerUsage]>,
    pub identity: JobIdentity,
    context: Arc<MeterContext>,
    found: JobLocation,
    name: String,
    folders: Vec<PathBuf>,
    cgroups: Cgroups,
    first_seen: Instant,
    slow_due: Instant,
    /// The charged bytes when `memory.stat` was last read, and the inactive page cache that it gave.
    cache: Option<(f64, f64)>,
    machine_kills_seen: Option<u64>,
}

impl JobMeter {
    pub fn new(
        context: Arc<MeterContext>,
        name: &str,
        found: &JobLocation,
        identity: JobIdentity,
    ) -> Self {
        let now = Instant::now();
        Self {
            usage: JobUsage::default(),
            identity,
            context,
            containers: Arc::default(),
            found: found.clone(),
            name: name.to_owned(),
            folders: found.cgroups.iter().map(|cgroup| cgroup.folder(name)).collect(),
            cgroups: Cgroups::new(name, &found.cgroups),
            first_seen: now,
            slow_due: now,
            cache: None,
            machine_kills_seen: None,
        }
    }

    fn memory_bytes(&mut self, is_all_due: bool, room: u64) -> Option<f64> {
        let charged = self.cgroups.charged_bytes(room)?;
        let is_near = |(before, _): (f64, f64)| (charged - before).abs() <= before * NOTABLE_CHANGE;
        if is_all_due || !self.cache.is_some_and(is_near) {
            self.cache = Some((charged, self.cgroups.inactive_cache_bytes().unwrap_or(0.0)));
        }
        self.cache.map(|(_, cache)| (charged - cache).max(0.0))
    }
}

impl Task for JobMeter {
    fn run(&mut self, _: Instant) {
        let (moment, now) = (*self.context.now.lock(), Instant::now());
        let is_all_due = moment.jobs <= MANY_JOBS || now >= self.slow_due;
        let cpu_seconds = self.cgroups.cpu_seconds(moment.room);
        let has_run = std::mem::replace(&mut self.usage.cpu_seconds, cpu_seconds) != cpu_seconds;
        self.usage.memory_bytes = self.memory_bytes(is_all_due, moment.room);

        let has_killed = moment.oom_kills != self.machine_kills_seen;
        if is_all_due || has_killed {
            let may_have_risen =
                has_killed || moment.oom_kills.is_none() || moment.jobs <= MANY_JOBS;
            self.usage.oom_kills = self.cgroups.oom_kills(may_have_risen);
            self.machine_kills_seen = moment.oom_kills;
        }
        if is_all_due || (self.usage.has_no_process && has_run) {
            self.usage.has_no_process = self.cgroups.has_no_process();
        }
        if is_all_due {
            self.usage.memory_limit_bytes = self.cgroups.memory_limit_bytes();
            self.usage.cpu_limit_cores = self.cgroups.cpu_limit_cores();
            if self.found.kind == JobKind::Pod {
                self.containers = containers::read(&self.name, &self.found).into();
            }
            let is_young = now - self.first_seen < YOUNG_JOB_AGE;
            self.identity.complete(self.found.kind, &self.folders, &self.context.paths, is_young);
            // A new job is still being set up, so it is read again early. That also staggers many jobs.
            let cycle = SLOW_CYCLE_MILLISECONDS;
            let wait = if self.slow_due == self.first_seen { 0..cycle.start } else { cycle };
            self.slow_due = now + Duration::from_millis(fastrand::u64(wait));
        }
    }
}
