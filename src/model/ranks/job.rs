//! A job's ranks side by side.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::life::SIGKILL;
use super::{Life, Phase, Rank, RankEnding, Reading};

/// On top of three missed reports, for a filesystem that is slow.
const SILENT_AFTER_SECONDS: f64 = 15.0;

/// What `exec` saw on one machine while the job ran. Signals are by `cause/signal`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct MachineRecord {
    pub hostname: String,
    pub signals: BTreeMap<String, f64>,
    /// By UUID.
    pub gpus: BTreeMap<String, GpuRecord>,
}

/// The same for one GPU.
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
    /// Those of the attempt before the latest restart.
    pub earlier: Vec<Rank>,
    /// The first few ranks of each attempt before that.
    pub history: Vec<Rank>,
    pub machines: Vec<MachineRecord>,
}

/// For each rank, how many seconds its last report lies before the latest of all.
///
/// Each rank has its own clock. They are set side by side at a step that all have finished, which
/// they did together. Before any step, ranks of one machine have the times at which they made their
/// files, and others only their starts.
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
    /// Sorts out the files that a restart has not replaced, as when it left fewer ranks.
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
        job.accept_wordless_success();
        job
    }

    /// A reader knows only for how long it has seen a file unchanged. The other ranks' reports show
    /// how long that has gone on before.
    fn extend_silences(&mut self) {
        let lags = report_lags(&self.ranks);
        for (rank, lag) in self.ranks.iter_mut().zip(lags) {
            let went_first = rank.exit.is_first && !rank.exit.was_asked;
            let was_terminated = rank.life == Life::Ended(RankEnding::Stopped)
                && rank.status.ending.is_none()
                && !went_first;
            if was_terminated || (matches!(rank.life, Life::Alive | Life::Silent) && rank.is_mute())
            {
                rank.silence = rank.silence.max(lag);
            }
        }
        // Beside ranks that report, a short silence may be a slow filesystem's.
        let reports = self.ranks.iter().any(|rank| rank.is_alive() && !rank.is_mute());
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

    /// Some launchers end their ranks without letting them exit, once they have finished.
    fn accept_wordless_success(&mut self) {
        let is_wordless = |rank: &Rank| {
            let is_killed =
                rank.life == Life::Vanished && rank.signal().is_none_or(|one| one == SIGKILL);
            is_killed && !rank.exit.is_failure && !rank.was_killed_for_memory()
        };
        let is_done =
            |rank: &Rank| is_wordless(rank) || rank.life == Life::Ended(RankEnding::Exited);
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
        let only = gpus.values().next().filter(|_| uuid.is_empty() && gpus.len() == 1);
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

    /// In all, and while waiting for other ranks. `None` for a job on CPUs.
    pub fn gpu_hours(&self) -> Option<(f64, f64)> {
        let each = self
            .on_each_gpu()
            .map(|rank| (rank.status.seconds, rank.status.totals[Phase::Waiting]));
        each.reduce(|a, b| (a.0 + b.0, a.1 + b.1))
            .map(|(all, waiting)| (all / 3600.0, waiting / 3600.0))
    }
}
