//! The table of causes. Each file has one cause's test of the evidence, its words and its advice.

mod at_exit;
mod checkpoint;
mod collective_mismatch;
mod communication;
mod compute;
mod cpu_contention;
mod data_loading;
mod device_or_network;
mod disk_full;
mod exception;
mod garbage_collection;
mod gpu_memory;
mod hardware;
mod host_memory;
mod loader_worker;
mod memory_growth;
mod non_finite_loss;
mod other_code;
mod out_of_data;
mod phrases;
mod pipeline_stage;
mod recompilation;
mod shared_memory;
mod signal;
mod slowdown;
mod start_up;
mod stuck;
mod uneven_batches;

pub use self::slowdown::MIN_SPANS_FOR_A_TREND;
use super::evidence::Evidence;
use super::evidence::deaths::Death;
use super::evidence::standstill::Hang;
use super::remarks::Remark;
use super::timeline::Timeline;
use super::{Job, Rank, Work};
use crate::model::finding::Finding;

/// The input to each cause's test.
pub struct Case<'a> {
    pub job: &'a Job,
    pub timeline: &'a Timeline,
    pub evidence: &'a Evidence,
    /// Whether waits for a CPU raise the threshold for a finding, since they can look like other causes.
    pub discounts_cpu_waits: bool,
}

/// A finding's effect on the verdict. The worst comes first.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum TroubleKind {
    Death,
    Hang,
    Stop,
    Divergence,
    Slowdown,
    /// A problem that is still to come, or a NaN loss that has recovered.
    Warning,
    /// The failure that ended an earlier attempt.
    Past,
}

impl TroubleKind {
    pub fn label(self) -> &'static str {
        ["end", "hang", "stop", "divergence", "slowdown", "warning", "past"][self as usize]
    }
}

/// The tests for a rank's death, in order of priority. The first match is the cause.
const DEATHS: &[fn(&Case, &Death) -> Option<Finding>] = &[
    hardware::of_death,
    host_memory::of_death,
    gpu_memory::of_death,
    shared_memory::of_death,
    disk_full::of_death,
    loader_worker::of_death,
    out_of_data::of_death,
    exception::of_death,
    signal::of_death,
];

/// The tests for a hang, in order of priority. The first match is the cause.
const HANGS: &[fn(&Case, &Hang) -> Option<Finding>] = &[
    hardware::of_hang,
    out_of_data::of_hang,
    at_exit::of_hang,
    shared_memory::of_hang,
    loader_worker::of_hang,
    start_up::of_hang,
    collective_mismatch::of_hang,
    device_or_network::of_hang,
    stuck::of_hang,
];

/// The tests for slowdowns. Several can match, and all need steps after the warm-up.
const SLOWDOWNS: &[fn(&Case) -> Vec<Finding>] = &[
    data_loading::find,
    compute::find,
    checkpoint::find,
    other_code::find,
    uneven_batches::find,
    garbage_collection::find,
    pipeline_stage::find,
    communication::find,
    recompilation::find,
    cpu_contention::find,
    slowdown::find,
];

type KindTest = fn(&Case) -> Option<(TroubleKind, Finding)>;

/// The tests that return their own `TroubleKind`.
const OTHERS: &[KindTest] = &[
    signal::of_stop,
    device_or_network::of_broken_connection,
    non_finite_loss::find,
    memory_growth::find,
    start_up::of_late_start,
];

/// Returns the findings, worst first, and a remark on anything too uncertain to be a finding.
pub fn find(case: &Case) -> (Vec<(TroubleKind, Finding)>, Option<Remark>) {
    let Evidence { death, earlier_death, hang, .. } = case.evidence;
    let explain = |death: &Death| DEATHS.iter().find_map(|test| test(case, death));
    let mut found =
        Vec::from_iter(death.iter().filter_map(explain).map(|one| (TroubleKind::Death, one)));
    // Ranks that wait for one that has died add nothing to its death.
    if let Some(hang) = hang.as_ref()
        && death.is_none()
    {
        found.extend(
            HANGS.iter().find_map(|test| test(case, hang)).map(|one| (TroubleKind::Hang, one)),
        );
    }
    let is_timed = case.evidence.has_timed_steps;
    if is_timed {
        found.extend(
            SLOWDOWNS.iter().flat_map(|test| test(case)).map(|one| (TroubleKind::Slowdown, one)),
        );
    }
    found.extend(OTHERS.iter().filter_map(|test| test(case)));
    found.extend(earlier_death.iter().filter_map(explain).map(|one| (TroubleKind::Past, one)));
    let share = |finding: &Finding| finding.share.unwrap_or(0.0);
    found.sort_by(|a, b| a.0.cmp(&b.0).then(share(&b.1).total_cmp(&share(&a.1))));
    let has_slowdown = found.iter().any(|(kind, _)| *kind == TroubleKind::Slowdown);
    let doubt = || uneven_batches::doubt(case).or_else(|| hidden_by_cpu_waits(case, has_slowdown));
    (found, is_timed.then(doubt).flatten())
}

/// A remark on a cause that would be a finding if CPU waits did not raise its threshold. The remark
/// keeps the job from being called healthy.
fn hidden_by_cpu_waits(case: &Case, has_slowdown: bool) -> Option<Remark> {
    if has_slowdown {
        return None;
    }
    let undiscounted = Case { discounts_cpu_waits: false, ..*case };
    let finding = SLOWDOWNS.iter().flat_map(|test| test(&undiscounted)).next()?;
    Some(Remark::CauseWithCpuWait { cause: finding.cause.to_string(), share: finding.share? })
}

/// The advice for one rank that is late in this work.
pub fn advice_for_one_rank(work: Work) -> &'static str {
    [data_loading::ONE_RANK, compute::ONE_RANK, checkpoint::ADVICE, other_code::ONE_RANK]
        [work as usize]
}

impl<'a> Case<'a> {
    fn ranks(&self, numbers: &[u32]) -> Vec<&'a Rank> {
        numbers.iter().filter_map(|&number| self.job.rank(number)).collect()
    }

    /// The total seconds of the steps after the warm-up: the denominator of each finding's `share`.
    fn seconds(&self) -> f64 {
        self.timeline.seconds(self.timeline.warm())
    }

    /// The largest share of its time that any rank waited for a CPU.
    fn crowding(&self) -> f64 {
        self.job.ranks.iter().map(|rank| self.cpu_wait_share(rank)).fold(0.0, f64::max)
    }

    fn cpu_wait_share(&self, rank: &Rank) -> f64 {
        if self.discounts_cpu_waits { rank.cpu_wait_share() } else { 0.0 }
    }
}
