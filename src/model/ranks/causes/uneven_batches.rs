//! A different rank is late from step to step, and each step waits for it.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::comparison::largest_first;
use crate::model::ranks::remarks::Remark;
use crate::model::ranks::timeline::persists;
use crate::model::ranks::{Phase, Phases, Rank, Reading, Work};
use crate::units::{percent, short_duration};

/// The share of the time that evening out the batches must save for this to be a finding.
const SHARE: f64 = 0.12;
/// Over fewer steps than this, such differences occur by chance.
const MIN_STEPS: usize = 14;
const MIN_SECONDS: f64 = 0.003;
/// If one rank causes more than this share of the lost time, the ranks are not late by turns.
const ONE_RANKS_PART: f64 = 0.85;

/// The time lost because the ranks' work differs within each step.
struct Loss {
    share: f64,
    seconds_a_step: f64,
    work: Work,
    takes_turns: bool,
}

fn loss(case: &Case) -> Option<Loss> {
    let (job, timeline, steps) = (case.job, case.timeline, case.timeline.single_steps());
    let is_comparable =
        job.ranks.len() > 1 && !job.is_pipeline() && job.ranks.iter().all(Rank::shows_waits);
    let is_explained = !case.evidence.late.is_empty() || !case.evidence.bottlenecks.is_empty();
    if !is_comparable || is_explained || steps.len() < MIN_STEPS {
        return None;
    }
    let (mut held, mut by_rank, mut excess) =
        (Vec::new(), vec![0.0; job.ranks.len()], Phases::default());
    for span in steps.clone() {
        let one = || span..span + 1;
        // Evaluation, checkpoints, garbage collection and compilation do not depend on the batch.
        let work = |at: usize| {
            let spent = timeline.spent(at, one());
            let pauses = [Reading::GarbageCollection, Reading::Compilation]
                .map(|own| timeline.rise(at, own, one()));
            let other = spent[Phase::Evaluation] + spent[Phase::Checkpoint] + pauses[0] + pauses[1];
            (timeline.work(at, one()) - other).max(0.0)
        };
        let works: Vec<_> = timeline.ranks().map(work).collect();
        let last = timeline.ranks().max_by(|&a, &b| works[a].total_cmp(&works[b]))?;
        let mean_wait =
            timeline.ranks().map(|at| timeline.spent(at, one())[Phase::Waiting]).sum::<f64>();
        let spared = mean_wait / works.len() as f64 - timeline.spent(last, one())[Phase::Waiting];
        let lost =
            (works[last] - works.iter().sum::<f64>() / works.len() as f64).min(spared).max(0.0);
        held.push((lost, timeline.seconds(one())));
        by_rank[last] += lost;
        excess = excess + timeline.spent(last, one()) - timeline.medians[span];
    }
    let lost: f64 = by_rank.iter().sum();
    let seconds_a_step = lost / steps.len() as f64;
    let is_lost = persists(&held, SHARE + case.crowding()) && seconds_a_step >= MIN_SECONDS;
    for phase in [Phase::Evaluation, Phase::Checkpoint] {
        excess.0[phase as usize] = 0.0;
    }
    is_lost.then(|| Loss {
        share: lost / timeline.seconds(steps),
        seconds_a_step,
        work: largest_first(&excess)[0],
        takes_turns: by_rank.iter().all(|&own| own <= ONE_RANKS_PART * lost),
    })
}

pub fn find(case: &Case) -> Vec<Finding> {
    let Some(loss) = loss(case).filter(|loss| loss.takes_turns) else { return Vec::new() };
    let detail = format!(
        "No one rank is slow, but they take turns at being late in {}, and each step waits for the last. \
         That costs {} a step, {} of the time.",
        loss.work.activity(),
        short_duration(loss.seconds_a_step),
        percent(loss.share)
    );
    let (cause, advice) = match loss.work {
        Work::Compute => (
            "uneven_batches",
            "even out the batches, by packing samples or grouping those of like length",
        ),
        Work::DataLoading => {
            (loss.work.label(), "load further ahead, with num_workers and prefetch_factor")
        }
        _ => (loss.work.label(), "let all ranks do that work in the same step"),
    };
    vec![Finding::new(cause, detail, advice).saving(loss.share)]
}

/// A remark for when one rank had nearly all the slow steps, but too few of them to be blamed.
pub fn doubt(case: &Case) -> Option<Remark> {
    loss(case).filter(|loss| !loss.takes_turns).map(|loss| Remark::Unsteady { share: loss.share })
}
