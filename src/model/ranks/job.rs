//! A job's ranks side by side.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::life::SIGKILL;
use super::{Life, Phase, Rank, RankEnding, Reading};

/// The grace period after three missed reports, which allows for a slow filesystem.
const SILENT_AFTER_SECONDS: f64 = 15.0;

/// The measurements that `exec` took on one machine while the job ran. `signals` is keyed by `cause/signal`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct MachineRecord {
    pub hostname: String,
    pub signals: BTreeMap<String, f64>,
    /// By UUID.
    pub gpus: BTreeMap<String, GpuRecord>,
}

/// The measurements that `exec` took on one GPU while the job ran.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct GpuRecord {
    /// As `nvidia-smi` numbers it.
    pub index: u32,
    pub signals: BTreeMap<String, f64>,
    pub energy_joules: Option<f64>,
}

/// The ranks of one run that have a file here. That may not be all of them.
#[derive(Clone, Default)]
pub struct Job {
    pub run: String,
    /// Ascending by number, and never empty.
    pub ranks: Vec<Rank>,
    /// The ranks of the attempt before the latest restart.
    pub earlier: Vec<Rank>,
    /// The first few ranks of each attempt before that.
    pub history: Vec<Rank>,
    pub machines: Vec<MachineRecord>,
}

/// For each rank, how many seconds its last report lies before the latest of all.
///
/// Each rank has its own clock, so the clocks are aligned at a step that all ranks finished
/// together. Before the first step, ranks on one machine are aligned by their files' creation
/// times, and others by their starts.
pub fn report_lags(ranks: &[Rank]) -> Vec<f64> {
    let last_steps = ranks.iter().map(|rank| rank.rows.last().map(|row| row.steps));
    let shared_step = last_steps.min().flatten();
    let clock_at_step = |rank: &Rank| {
        let at = rank.rows.binary_search_by_key(&shared_step?, |row| row.steps).ok()?;
        Some(rank.rows[at][Reading::Clock]).filter(|&seconds| seconds > 0.0)
    };
    let warm_up = |rank: &Rank| Some(rank.status.warm_up_seconds).filter(|&seconds| seconds > 0.0);
    let start = |rank: &Rank| {
        (rank.identity.boot_id == ranks[0].identity.boot_id).then(|| -rank.identity.created)
    };
    let anchors: Vec<f64> = [&clock_at_step as &dyn Fn(&Rank) -> Option<f64>, &warm_up, &start]
        .into_iter()
        .find_map(|anchor| ranks.iter().map(anchor).collect())
        .unwrap_or_else(|| vec![0.0; ranks.len()]);
    let times = || ranks.iter().zip(&anchors).map(|(rank, anchor)| rank.status.seconds - anchor);
    let latest = times().fold(f64::NEG_INFINITY, f64::max);
    times().map(|time| latest - time).collect()
}

impl Job {
    /// Builds a job from its rank files. Files that a restart did not replace, as when it has fewer
    /// ranks, go to the earlier attempt.
    pub fn new(run: String, files: Vec<Rank>, mut earlier: Vec<Rank>) -> Self {
        let attempt = files.iter().map(|rank| rank.identity.attempt).max().unwrap_or(0);
        let restarted = files.iter().filter(|rank| rank.identity.attempt == attempt);
        let restarted_at = restarted.map(|rank| rank.identity.created).fold(0.0, f64::max);
        let (left_over, mut ranks): (Vec<_>, Vec<_>) = files.into_iter().partition(|rank| {
            let ended_at = rank.identity.created + rank.status.seconds;
            rank.identity.attempt < attempt && !rank.is_alive() && ended_at < restarted_at
        });
        // A file from another job would make this one seem to lack ranks.
        let mut sizes = BTreeMap::<_, usize>::new();
        ranks.iter().for_each(|rank| *sizes.entry(rank.identity.world).or_default() += 1);
        let world = sizes.into_iter().max_by_key(|&(_, files)| files).map(|(world, _)| world);
        ranks.retain(|rank| Some(rank.identity.world) == world);
        earlier.extend(left_over);
        earlier.retain(|rank| rank.identity.attempt + 1 == attempt);
        for list in [&mut ranks, &mut earlier] {
            list.sort_by_key(Rank::number);
            list.dedup_by_key(|rank| rank.number());
        }
        let mut job = Self { run, ranks, earlier, ..Self::default() };
        job.extend_silences();
        job.accept_kills_after_success();
        job
    }

    /// Lengthens each rank's `silence` using the other ranks' reports. A reader knows only how long
    /// it has itself seen a file unchanged, which may be much less.
    fn extend_silences(&mut self) {
        let lags = report_lags(&self.ranks);
        for (rank, lag) in self.ranks.iter_mut().zip(lags) {
            let went_first = rank.exit.is_first && !rank.exit.was_asked;
            let was_terminated = rank.life == Life::Ended(RankEnding::Stopped)
                && rank.status.ending.is_none()
                && !went_first;
            if was_terminated
                || (matches!(rank.life, Life::Alive | Life::Silent) && rank.has_missed_reports())
            {
                rank.silence = rank.silence.max(lag);
            }
        }
        // While other ranks still report, a short silence may be due to a slow filesystem.
        let reports = self.ranks.iter().any(|rank| rank.is_alive() && !rank.has_missed_reports());
        for rank in self.ranks.iter_mut().filter(|rank| rank.life == Life::Silent) {
            if reports && rank.silence <= Self::silent_after(rank) {
                rank.life = Life::Alive;
            }
        }
    }

    /// The seconds without a report after which a rank that was seen to report counts as silent.
    pub fn silent_after(rank: &Rank) -> f64 {
        SILENT_AFTER_SECONDS + 3.0 * rank.identity.interval
    }

    /// Treats killed ranks as exited if the command succeeded, since some launchers kill finished ranks.
    fn accept_kills_after_success(&mut self) {
        let is_harmless_kill = |rank: &Rank| {
            let is_killed =
                rank.life == Life::Vanished && rank.signal().is_none_or(|one| one == SIGKILL);
            is_killed && !rank.exit.is_failure && !rank.was_killed_for_memory()
        };
        let is_done =
            |rank: &Rank| is_harmless_kill(rank) || rank.life == Life::Ended(RankEnding::Exited);
        let has_succeeded = self.ranks.iter().any(|rank| rank.exit.command_status == Some(0));
        if has_succeeded && self.world() > 1 && self.ranks.iter().all(is_done) {
            self.ranks.iter_mut().for_each(|rank| rank.life = Life::Ended(RankEnding::Exited));
        }
    }

    pub fn world(&self) -> u32 {
        self.ranks.first().map_or(0, |rank| rank.identity.world)
    }

    /// Whether every rank has its file here.
    pub fn is_whole(&self) -> bool {
        self.ranks.len() >= self.world() as usize
    }

    pub fn is_live(&self) -> bool {
        self.ranks.iter().any(Rank::is_alive)
    }

    pub fn is_pipeline(&self) -> bool {
        self.ranks.iter().any(Rank::is_stage)
    }

    pub fn restarts(&self) -> u32 {
        self.ranks.iter().map(|rank| rank.identity.attempt).max().unwrap_or(0)
    }

    pub fn steps(&self) -> u64 {
        self.ranks.iter().map(|rank| rank.status.steps).max().unwrap_or(0)
    }

    pub fn seconds(&self) -> f64 {
        self.ranks.iter().map(|rank| rank.status.seconds).fold(0.0, f64::max)
    }

    pub fn rank(&self, number: u32) -> Option<&Rank> {
        self.ranks.binary_search_by_key(&number, Rank::number).ok().map(|at| &self.ranks[at])
    }

    pub fn machine_of(&self, rank: &Rank) -> Option<&MachineRecord> {
        self.machines.iter().find(|machine| machine.hostname == rank.identity.hostname)
    }

    pub fn gpu_of(&self, rank: &Rank) -> Option<&GpuRecord> {
        let (gpus, uuid) = (&self.machine_of(rank)?.gpus, &rank.status.gpu.as_ref()?.uuid);
        // A rank on a Jetson knows no id for its GPU, but there is only one.
        let only = if uuid.is_empty() && gpus.len() == 1 { gpus.values().next() } else { None };
        gpus.get(uuid).or(only)
    }

    /// One rank for each GPU, since ranks may share one.
    pub fn on_each_gpu(&self) -> impl Iterator<Item = &Rank> {
        let mut seen = HashSet::new();
        self.ranks.iter().filter(move |rank| {
            let gpu = rank.status.gpu.as_ref();
            gpu.is_some_and(|gpu| seen.insert((&rank.identity.hostname, gpu.index, &gpu.uuid)))
        })
    }

    /// Total GPU-hours, and those spent waiting for other ranks. `None` for a job on CPUs.
    pub fn gpu_hours(&self) -> Option<(f64, f64)> {
        let each = self
            .on_each_gpu()
            .map(|rank| (rank.status.seconds, rank.status.totals[Phase::Waiting]));
        each.reduce(|a, b| (a.0 + b.0, a.1 + b.1))
            .map(|(all, waiting)| (all / 3600.0, waiting / 3600.0))
    }
}
