//! Where the ranks' time goes, as the rules need it to compare ranks of different machines.

use crate::metrics::Budget;
use crate::model::ranks::evidence::comparison::largest_first;
use crate::model::ranks::status::HotLine;
use crate::model::ranks::timeline::{MIN_SPANS, WARM_UP_STEPS};
use crate::model::ranks::{Job, Phase, Phases, Rank, Reading, StepRow, Work, families as f};

/// The most ranks sampled to measure uneven steps. Each needs `MIN_UNEVEN_STEPS` steps.
const MAX_SAMPLED: usize = 32;
const MIN_UNEVEN_STEPS: usize = 24;
/// A rank's "longest steps" are the top `1 / LONGEST_PART` of its steps.
const LONGEST_PART: usize = 8;

pub fn export_rank([run, number]: [&str; 2], rank: &Rank, out: &mut Budget) {
    let (labels, status) = ([run, number], &rank.status);
    let positive = |value: f64| Some(value).filter(|&own| own > 0.0);
    out.push(&f::STEPS, &labels, status.steps as f64);
    for (phase, seconds) in status.totals.public() {
        out.push(&f::PHASE, &[run, number, phase], seconds);
    }
    out.push(&f::EVALUATION, &labels, status.totals[Phase::Evaluation]);
    out.push(&f::CPU_WAIT, &labels, status.cpu_wait);
    out.push(&f::WORKERS, &labels, positive(status.worker_seconds));
    if !rank.is_alive() {
        return;
    }
    let has_warmed_up = status.steps >= WARM_UP_STEPS && rank.shows_waits();
    out.push(&f::COMPARABLE, &labels, f64::from(has_warmed_up && !rank.is_stage()));
    out.push(&f::STAGE, &labels, (has_warmed_up && rank.is_stage()).then_some(1.0));
    if rank.identity.measures.is_empty() {
        return;
    }
    let Some(row) = rank.rows.last() else { return };
    out.push(&f::PAUSED, &labels, paused(row));
    if status.gpu.is_some() {
        for phase in Phase::ALL {
            let seconds = Reading::on_host(phase).map(|reading| row[reading]);
            out.push(&f::HOST, &[run, number, phase.label()], seconds);
        }
    }
    let has_untimed_workers = status.workers > 0 && status.worker_seconds == 0.0;
    out.push(&f::UNTIMED_WORKERS, &labels, has_untimed_workers.then_some(status.workers.into()));
    out.push(&f::OWN_LOADING, &labels, positive(rank.loading_part_of_other()));
    for (within, share) in sampled(rank) {
        out.push(&f::SAMPLED, &[run, number, within], positive(share));
    }
    let compiles = row[Reading::Graphs] > 0.0;
    if !compiles {
        return;
    }
    let mut groups = Vec::from_iter(status.groups.iter());
    groups.sort_by_key(|group| (group.first, group.stride, group.size));
    groups.dedup();
    for group in groups.into_iter().filter(|group| group.size < rank.identity.world) {
        let name = format!("{}:{}:{}", group.first, group.stride, group.size);
        out.push(&f::COMPILED_GROUP, &[run, number, &name], f64::from(group.size));
    }
}

fn paused(row: &StepRow) -> f64 {
    row[Reading::GarbageCollection] + row[Reading::Compilation]
}

/// Shares of the rank's sampled time, from which the rules tell whether a waiting rank is as slow
/// as the late one.
fn sampled(rank: &Rank) -> [(&'static str, f64); 3] {
    let loads = |own: &&HotLine| own.phase == Phase::Data || own.is_loading();
    let loading = rank.lines_in(&[Phase::Data, Phase::Other]).filter(loads);
    let prefetch = loading.filter(|own| own.is_prefetched()).map(|own| own.share).sum();
    let hottest = rank.hottest(rank.lines_in(&[Phase::Other]));
    let on_host = hottest.filter(|_| rank.status.gpu.is_some()).map(|line| rank.share_on(line));
    [
        ("prefetch", prefetch),
        ("full_queue", rank.status.full_queue_share),
        ("other_code", on_host.unwrap_or(0.0)),
    ]
}

/// Exports the least wait and the unevenness. Both come from single steps, since counters average them out.
pub fn export_job(run: &str, job: &Job, out: &mut Budget) {
    let live = || job.ranks.iter().filter(|rank| rank.is_alive());
    let least_wait = |rank: &Rank| {
        let steps = single_steps(rank);
        let waits = steps.iter().map(|step| step.spent[Phase::Waiting]);
        if steps.len() >= MIN_SPANS { waits.reduce(f64::min) } else { None }
    };
    let waits: Option<Vec<_>> = live().map(least_wait).collect();
    out.push(&f::MIN_WAIT, &[run], waits.and_then(|all| all.into_iter().reduce(f64::min)));

    let mut losses: Vec<_> = live().take(MAX_SAMPLED).filter_map(unevenness).collect();
    losses.sort_by(|a, b| a.1.total_cmp(&b.1));
    if let Some(&(work, seconds)) = losses.get(losses.len().saturating_sub(1) / 2) {
        let cause = if work == Work::Compute { "uneven_batches" } else { work.label() };
        out.push(&f::UNEVEN, &[run, cause], Some(seconds).filter(|&own| own > 0.0));
    }
}

/// One step of one rank.
struct RankStep {
    spent: Phases,
    /// Seconds of work on the batch, without waiting, evaluation, checkpoints, garbage collection
    /// and compilation.
    work: f64,
}

/// The latest steps after the warm-up that have a row each.
fn single_steps(rank: &Rank) -> Vec<RankStep> {
    let is_single =
        |pair: &&[StepRow]| pair[0].steps >= WARM_UP_STEPS && pair[0].steps + 1 == pair[1].steps;
    let step = |pair: &[StepRow]| {
        let mut spent = pair[1].totals - pair[0].totals;
        for phase in [Phase::Evaluation, Phase::Checkpoint] {
            spent.0[phase as usize] = 0.0;
        }
        let work = spent.total() - spent[Phase::Waiting] - (paused(&pair[1]) - paused(&pair[0]));
        RankStep { spent, work }
    };
    rank.rows.windows(2).rev().take_while(is_single).map(step).collect()
}

/// The seconds by which a rank both works more and waits less in its longest steps than on average.
/// In a mean step it waits that long for whichever rank is late, so even batches would save at least that.
fn unevenness(rank: &Rank) -> Option<(Work, f64)> {
    let mut steps = Some(single_steps(rank)).filter(|own| own.len() >= MIN_UNEVEN_STEPS)?;
    steps.sort_by(|a, b| b.work.total_cmp(&a.work));
    let mean = |steps: &[RankStep]| {
        let spent = steps.iter().fold(Phases::default(), |sum, step| sum + step.spent);
        let work: f64 = steps.iter().map(|step| step.work).sum();
        RankStep { spent: spent.per(steps.len() as u64), work: work / steps.len() as f64 }
    };
    let (longest, all) = (mean(&steps[..steps.len() / LONGEST_PART]), mean(&steps));
    let excess = longest.spent - all.spent;
    Some((largest_first(&excess)[0], (longest.work - all.work).min(-excess[Phase::Waiting])))
}
