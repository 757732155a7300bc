//! The collectives themselves take much of a step, even for the last rank to arrive.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::timeline::persists;
use crate::model::ranks::{Phase, Rank};
use crate::units::{percent, short_duration};

/// The share of the time in collectives from which a job on GPUs is bound by communication.
const SHARE_ON_GPUS: f64 = 0.35;
/// The threshold is higher on CPUs, where the collectives' threads compete with the training.
const SHARE_ON_CPUS: f64 = 0.5;
/// The share that must remain after subtracting the time that ranks waited for a CPU.
const OWN_SHARE: f64 = 0.3;
/// A shorter wait per step is just the normal latency of a collective.
const MIN_SECONDS: f64 = 0.01;

pub fn find(case: &Case) -> Vec<Finding> {
    let (job, timeline, warm) = (case.job, case.timeline, case.timeline.warm());
    if !job.is_whole()
        || job.world() == 1
        || job.is_pipeline()
        || !job.ranks.iter().all(Rank::shows_waits)
    {
        return Vec::new();
    }
    let least_wait = |span: usize| {
        let waits = timeline.ranks().map(|at| timeline.spent(at, span..span + 1)[Phase::Waiting]);
        (waits.fold(f64::INFINITY, f64::min), timeline.seconds(span..span + 1))
    };
    let held: Vec<_> = warm.clone().map(least_wait).collect();
    let seconds: f64 = held.iter().map(|(wait, _)| wait).sum();
    let (share, each) = (seconds / case.seconds(), seconds / timeline.steps(warm) as f64);
    let threshold = if job.ranks[0].status.gpu.is_some() { SHARE_ON_GPUS } else { SHARE_ON_CPUS };
    if !persists(&held, threshold.max(OWN_SHARE + case.crowding()))
        || each * (1.0 - case.crowding()) < MIN_SECONDS
    {
        return Vec::new();
    }
    let detail = format!(
        "The job is bound by communication: even the last rank to arrive spends {} a step in collectives, \
         {} of the time.",
        short_duration(each),
        percent(share)
    );
    let advice = "do more work a step, by larger batches or accumulation with no_sync(), or check the link's speed";
    vec![Finding::new("communication", detail, advice).saving(share)]
}
