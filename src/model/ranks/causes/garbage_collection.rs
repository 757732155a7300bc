//! Python's garbage collector pauses a rank, and all wait for it.

use std::ops::Range;

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::Reading;
use crate::model::ranks::words::who;
use crate::units::{counted, duration, percent};

/// The share of the time that the pauses must cost to be a finding.
const SHARE: f64 = 0.08;
/// Every job has a few full collections as it builds its model, so fewer pauses are ignored.
const MIN_PAUSES: usize = 3;
const MIN_PAUSE_SECONDS: f64 = 0.005;
/// A single rank is blamed if it has this share of the pause time, over at least
/// `MIN_PAUSES_OF_ONE` pauses.
const ONE_RANKS_PART: f64 = 0.95;
const MIN_PAUSES_OF_ONE: usize = 10;

/// Tries the recent single steps first, which show pauses that hit a different rank each time, and
/// then the whole run, which shows rare pauses.
pub fn find(case: &Case) -> Vec<Finding> {
    let windows = [case.timeline.single_steps(), case.timeline.warm()];
    windows.into_iter().find_map(|spans| within(case, spans)).into_iter().collect()
}

fn within(case: &Case, steps: Range<usize>) -> Option<Finding> {
    let (job, timeline) = (case.job, case.timeline);
    let paused =
        |at: usize, span: usize| timeline.rise(at, Reading::GarbageCollection, span..span + 1);
    let length = |span: usize| timeline.steps(span..span + 1) as f64;
    // On a GPU a pause costs nothing for as long as the GPU has work queued.
    let usual_work = |at: usize| match job.ranks[at].status.gpu {
        Some(_) => steps
            .clone()
            .map(|span| timeline.work(at, span..span + 1) / length(span))
            .fold(f64::INFINITY, f64::min),
        None => 0.0,
    };
    let usual: Vec<_> = timeline.ranks().map(usual_work).collect();
    let cost = |span: usize| {
        timeline.saving(span, |at| {
            paused(at, span).min(timeline.work(at, span..span + 1) - usual[at] * length(span))
        })
    };
    let pauses: Vec<_> =
        steps.clone().map(cost).filter(|&seconds| seconds >= MIN_PAUSE_SECONDS).collect();
    let share = pauses.iter().sum::<f64>() / timeline.seconds(steps.clone());
    if pauses.len() < MIN_PAUSES || share * (1.0 - case.crowding()) < SHARE {
        return None;
    }
    let totals: Vec<_> = timeline
        .ranks()
        .map(|at| timeline.rise(at, Reading::GarbageCollection, steps.clone()))
        .collect();
    let all: f64 = totals.iter().sum();
    let is_alone =
        |&at: &usize| totals[at] >= ONE_RANKS_PART * all && pauses.len() >= MIN_PAUSES_OF_ONE;
    let alone = if totals.len() > 1 {
        timeline.ranks().find(is_alone).map(|at| &job.ranks[at])
    } else {
        None
    };
    let detail = format!(
        "{} in Python's garbage collector, in at least {} of the last {}, for {} in all. That costs {} of the time.",
        alone.map_or("Ranks pause".into(), |rank| format!("{} pauses", who(job, rank))),
        pauses.len(),
        counted(timeline.steps(steps), "step"),
        duration(pauses.iter().sum()),
        percent(share),
    );
    let advice = "call gc.freeze() and gc.disable() before the loop, and gc.collect() on all ranks every few hundred steps";
    Some(
        Finding::new("garbage_collection", detail, advice)
            .naming(alone.map(|rank| rank.number()))
            .saving(share),
    )
}
