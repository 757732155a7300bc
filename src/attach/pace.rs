//! Finds stragglers and data loading bottlenecks in a job that makes progress.

use std::collections::HashMap;

use super::hang::listed;
use super::watching::{StackSample, Watched, WatchedRank};
use crate::model::finding::Finding;
use crate::model::ranks::causes::advice_for_one_rank;
use crate::model::ranks::{CodeLocation, Phase, Phases, Work};
use crate::model::runs::median;
use crate::units::percent;

/// A rank is slow if it works this share of the time more than the others, and they wait that much more.
const SLOW_SHARE: f64 = 0.3;
/// All ranks are held back if each spends this share of the time loading data.
const STARVED_SHARE: f64 = 0.4;
/// A finding must hold in each of this many slices of the samples, so a single pause cannot cause one.
const PARTS: usize = 3;
const MIN_SAMPLES_IN_PART: usize = 10;
const MIN_SAMPLES: usize = MIN_SAMPLES_IN_PART * PARTS;

/// The share of the samples in each phase.
pub fn shares(samples: &[StackSample]) -> Phases {
    let mut counts = Phases::default();
    samples.iter().for_each(|sample| counts.0[sample.phase as usize] += 1.0);
    counts.per(samples.len() as u64)
}

/// The line of the job's own code that was sampled most often in these phases.
pub fn hottest<'a>(rank: &'a WatchedRank, phases: &[Phase]) -> Option<&'a CodeLocation> {
    let mut counts = HashMap::<&str, (usize, usize)>::new();
    for sample in rank.samples.iter().filter(|sample| phases.contains(&sample.phase)) {
        counts.entry(&rank.stacks_seen[sample.seen].place.line).or_insert((0, sample.seen)).0 += 1;
    }
    counts.into_values().max().map(|(_, seen)| &rank.stacks_seen[seen].place)
}

fn parts(rank: &WatchedRank) -> impl Iterator<Item = &[StackSample]> {
    let count = rank.samples.len();
    (0..PARTS).map(move |at| &rank.samples[at * count / PARTS..(at + 1) * count / PARTS])
}

fn median_of(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    median(&values).unwrap_or(0.0)
}

pub fn findings(watched: &Watched) -> Vec<Finding> {
    let ranks = &watched.ranks;
    if ranks.iter().any(|rank| rank.samples.len() < MIN_SAMPLES) {
        return Vec::new();
    }
    slow_ranks(ranks).or_else(|| starved(ranks)).into_iter().collect()
}

fn slow_ranks(ranks: &[WatchedRank]) -> Option<Finding> {
    // A rank that wakes in every slice is making steps, not sitting in one long pause.
    let makes_steps = |rank: &WatchedRank| {
        parts(rank).all(|part| {
            part.iter().any(|sample| {
                (sample.seen, sample.thread.turns) != (part[0].seen, part[0].thread.turns)
            })
        })
    };
    let waiting =
        |rank: &WatchedRank| Vec::from_iter(parts(rank).map(|part| shares(part)[Phase::Waiting]));
    let waits = Vec::from_iter(ranks.iter().map(waiting));
    let longest =
        Vec::from_iter((0..PARTS).map(|at| waits.iter().map(|own| own[at]).fold(0.0, f64::max)));
    let is_slow = |(rank, own): &(&WatchedRank, &Vec<f64>)| {
        // Time without a CPU is not the rank's fault.
        let excused = rank.cpu_shares().map_or(0.0, |(_, waited)| waited);
        own.iter()
            .zip(&longest)
            .all(|(own, longest)| longest - own - excused >= SLOW_SHARE && *own < SLOW_SHARE)
    };
    let (slow, others): (Vec<_>, Vec<_>) = ranks.iter().zip(&waits).partition(is_slow);
    let (rank, _) = *slow
        .first()
        .filter(|_| slow.len() <= others.len() && others.iter().all(|(one, _)| makes_steps(one)))?;
    let own = shares(&rank.samples);
    let excess = |work: Work| {
        own.of(work) - median_of(others.iter().map(|(one, _)| shares(&one.samples).of(work)))
    };
    let work = Work::ALL.into_iter().max_by(|&a, &b| excess(a).total_cmp(&excess(b)))?;
    // A host stack does not show GPU work, so a GPU rank is never blamed for compute.
    if excess(work) < SLOW_SHARE || (rank.has_gpu && work == Work::Compute) {
        return None;
    }
    let place = hottest(rank, work.phases())?;
    let lost =
        others.iter().map(|(one, _)| shares(&one.samples)[Phase::Waiting]).fold(1.0, f64::min)
            - own[Phase::Waiting];
    let detail = format!(
        "The others wait for {}, which spends {} of its time {}, most of that at {}.",
        listed(slow.iter().map(|(one, _)| &one.id)),
        percent(own.of(work)),
        work.activity(),
        place.line
    );
    let finding = Finding::new(work.label(), detail, advice_for_one_rank(work));
    Some(
        finding
            .naming(slow.iter().map(|(one, _)| &one.id))
            .saving(lost)
            .at(&place.line, &place.source),
    )
}

/// Whether loading still takes `STARVED_SHARE` of the time once its longest stretch is left out. A single
/// long load, such as the first batch of a job or of an epoch, says nothing about the usual step.
fn loads_step_after_step(samples: &[StackSample]) -> bool {
    let loading =
        |part: &[StackSample]| part.iter().filter(|sample| sample.phase == Phase::Data).count();
    let stretches = samples.split(|sample| Work::Compute.phases().contains(&sample.phase));
    let longest = stretches.max_by_key(|stretch| loading(stretch)).unwrap_or_default();
    let rest = samples.len() - longest.len();
    rest >= MIN_SAMPLES_IN_PART
        && (loading(samples) - loading(longest)) as f64 >= STARVED_SHARE * rest as f64
}

fn starved(ranks: &[WatchedRank]) -> Option<Finding> {
    let loading = ranks.iter().flat_map(parts).map(|part| shares(part)[Phase::Data]);
    let recurs = ranks.iter().all(|rank| loads_step_after_step(&rank.samples));
    if loading.fold(1.0, f64::min) < STARVED_SHARE || !recurs {
        return None;
    }
    let share = ranks.iter().map(|rank| shares(&rank.samples)[Phase::Data]).fold(1.0, f64::min);
    let place = hottest(&ranks[0], &[Phase::Data])?;
    let detail = format!(
        "The whole job is held back by loading data, at {}: {} of the time.",
        place.line,
        percent(share)
    );
    let advice = "load in more worker processes, or prepare the data beforehand";
    Some(
        Finding::new(Work::DataLoading.label(), detail, advice)
            .saving(share)
            .at(&place.line, &place.source),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples from pairs of a phase and how many samples it lasts.
    fn sampled(stretches: &[(Phase, usize)]) -> Vec<StackSample> {
        let sample = |phase| StackSample { seen: 0, phase, thread: Default::default() };
        stretches.iter().flat_map(|&(phase, count)| vec![sample(phase); count]).collect()
    }

    #[test]
    fn one_long_load_is_not_a_bottleneck() {
        let quick_steps = [(Phase::Forward, 4), (Phase::Data, 1)].repeat(6);
        let first_batch = [&[(Phase::Data, 170)], &quick_steps[..]].concat();
        let new_epoch = [&quick_steps[..], &[(Phase::Data, 170)]].concat();
        for stretches in [first_batch, new_epoch, vec![(Phase::Data, 200)]] {
            assert!(!loads_step_after_step(&sampled(&stretches)), "{stretches:?}");
        }
    }

    #[test]
    fn loading_that_recurs_is_a_bottleneck() {
        let short_steps = [(Phase::Data, 6), (Phase::Forward, 4)].repeat(20);
        let long_steps = vec![(Phase::Data, 60), (Phase::Forward, 5), (Phase::Data, 135)];
        for stretches in [short_steps, long_steps] {
            assert!(loads_step_after_step(&sampled(&stretches)), "{stretches:?}");
        }
    }
}
