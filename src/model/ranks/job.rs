//! A job's ranks, and everything that is concluded from them.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::failure::{self, Failure};
use super::lateness::{self, Late};
use super::pace::{self, Bottleneck, Pace};
use super::stall::{self, Hang};
use super::timeline::Timeline;
use super::{Cause, Phase, Phases, Rank};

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
    pub machines: Vec<MachineRecord>,
}

/// Something worth knowing that accuses nobody, or a reason why the evidence cannot tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    TooEarly,
    Pipeline,
    /// Late, but no more than it waited for a CPU.
    Crowded {
        rank: u32,
    },
    /// Late among the ranks here, while it waits for others itself.
    LateOnlyHere {
        rank: u32,
    },
    EvaluatesAlone {
        rank: u32,
        share: f64,
    },
    OnePause {
        rank: u32,
        seconds: f64,
        cause: Cause,
    },
    /// A different rank is late from step to step.
    TakeTurns {
        share: f64,
        cause: Cause,
    },
    /// Even the last to arrive waits this share of a step.
    Communication {
        share: f64,
    },
    /// No step, but nobody waits and nobody sleeps.
    Computing {
        seconds: f64,
        line: String,
    },
    WaitingForElsewhere {
        seconds: f64,
    },
    /// Several went at once, with this error if they share one.
    EndedTogether {
        ranks: usize,
        error: String,
        line: String,
    },
    Abandoned,
}

/// What a job's ranks show.
#[derive(Clone, Default)]
pub struct Findings {
    pub pace: Option<Pace>,
    pub bottleneck: Option<Bottleneck>,
    /// The costliest first.
    pub late: Vec<Late>,
    /// Seconds between the typical rank's arrival and the last one's, over all steps compared.
    pub lost_seconds: Option<f64>,
    pub hang: Option<Hang>,
    pub failure: Option<Failure>,
    pub remarks: Vec<Remark>,
    /// For each stretch of steps, the number of its last, and the median seconds a step.
    pub curve: Vec<(u64, Phases, f64)>,
}

impl Findings {
    /// Of this attempt, and not of one before a restart.
    pub fn is_hung_or_crashed(&self) -> bool {
        self.hang.is_some() || self.failure.as_ref().is_some_and(|failure| !failure.was_restarted)
    }
}

/// A job with its findings.
pub struct Judged {
    pub job: Job,
    pub findings: Findings,
    /// The least seconds without progress that can be a hang.
    pub hang_after: f64,
}

impl Job {
    /// Sorts out the files that a restart has not replaced, as when it left fewer ranks.
    pub fn new(run: String, files: Vec<Rank>, mut earlier: Vec<Rank>) -> Self {
        let attempt = files.iter().map(|rank| rank.identity.attempt).max().unwrap_or(0);
        let restarted = files.iter().filter(|rank| rank.identity.attempt == attempt);
        let restarted_at = restarted.map(|rank| rank.identity.created).fold(0.0, f64::max);
        let (left_over, mut ranks): (Vec<_>, Vec<_>) = files.into_iter().partition(|rank| {
            rank.identity.attempt < attempt && !rank.is_alive() && rank.written_at < restarted_at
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
        Self { run, ranks, earlier, machines: Vec::new() }
    }

    pub fn world(&self) -> u32 {
        self.ranks.iter().map(|rank| rank.identity.world).max().unwrap_or(0)
    }

    /// Whether every rank has its file here.
    pub fn is_whole(&self) -> bool {
        self.ranks.len() >= self.world() as usize
    }

    pub fn is_live(&self) -> bool {
        self.ranks.iter().any(Rank::is_alive)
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

    pub fn judge(self, hang_after: f64) -> Judged {
        let timeline = Timeline::of(&self.ranks);
        let mut findings = Findings { curve: timeline.curve(), ..Findings::default() };
        pace::judge(&self, &timeline, &mut findings);
        lateness::judge(&self, &timeline, &mut findings);
        stall::judge(&self, hang_after, &mut findings);
        failure::judge(&self, &mut findings);
        Judged { job: self, findings, hang_after }
    }
}
