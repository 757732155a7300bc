//! Which rank the others wait for.
//!
//! A step takes all ranks equally long, and the longest forward or backward may be a victim's. The
//! late rank is the one that works longer than the others *and* waits less.

use std::ops::Range;

use super::pace::{Bottleneck, FEWEST_SPANS};
use super::timeline::{Timeline, nth, persists};
use super::{Cause, Findings, Job, Phase, Phases, Rank, Remark};

/// The share of the time that a rank must cost the others to be named.
const LATE_SHARE: f64 = 0.1;
/// Less for saves, whose time is no matter of chance.
const SAVING_SHARE: f64 = 0.05;
/// A part of the run is judged alone if a rank costs this share of nearly every span in it.
const STRETCH_SHARE: f64 = 0.2;
const SHORTEST_STRETCH: i32 = 12;
const ON_TIME_PENALTY: i32 = 4;
/// A rank that has recovered is named if it cost this share of the whole run.
const RECOVERED_SHARE: f64 = 0.05;
/// A loader that needs this share of a step for each batch is no real help to its rank.
const EQUALLY_SLOW_SHARE: f64 = 0.75;
const LEAST_LAG_SECONDS: f64 = 0.001;
const LEAST_PAUSE_SECONDS: f64 = 2.0;
/// The spans of single steps that a rank keeps, near enough.
const LATEST_SPANS: usize = 120;

/// A rank that keeps the others waiting.
#[derive(Clone, Debug)]
pub struct Late {
    pub rank: u32,
    /// A step, while it was late.
    pub lag_seconds: f64,
    pub cost_seconds: f64,
    /// Of the time while it was late.
    pub share: f64,
    /// The largest first.
    pub causes: Vec<Cause>,
    /// The phase that it is furthest behind in.
    pub phase: Phase,
    /// Its own step, while it was late.
    pub phases: Phases,
    /// The typical rank's, in the same steps.
    pub usual: Phases,
    /// Set if it was late for only a part of the run.
    pub steps: Option<Range<u64>>,
    pub has_recovered: bool,
}

/// Each rank's lateness in each span.
struct Comparison<'a> {
    timeline: &'a Timeline,
    /// By rank and span, the seconds by which it kept the typical other rank waiting.
    late: Vec<Vec<f32>>,
    lengths: Vec<f64>,
    /// False where only some ranks evaluate, which is by design.
    counts_evaluation: bool,
}

pub fn judge(job: &Job, timeline: &Timeline, findings: &mut Findings) {
    let warm = timeline.warm();
    if job.ranks.len() < 2 || warm.len() < FEWEST_SPANS {
        return;
    }
    if job.ranks.iter().any(|rank| rank.is_stage()) {
        return findings.remarks.push(Remark::Pipeline);
    }
    let (whole, usual) = (timeline.seconds(warm.clone()), timeline.median(warm.clone()));
    let evaluation = |rank| timeline.spent(rank, warm.clone())[Phase::Evaluation];
    let evaluator =
        timeline.ranks().max_by(|&a, &b| evaluation(a).total_cmp(&evaluation(b))).unwrap_or(0);
    let is_alone = usual[Phase::Evaluation] < 0.1 * evaluation(evaluator);
    if is_alone && evaluation(evaluator) >= SAVING_SHARE * whole {
        let (rank, share) = (job.ranks[evaluator].number(), evaluation(evaluator) / whole);
        findings.remarks.push(Remark::EvaluatesAlone { rank, share });
    }
    let comparison = Comparison::new(timeline, !is_alone);
    let mut doubts = Vec::new();
    for (at, rank) in job.ranks.iter().enumerate() {
        let number = rank.number();
        let Some(late) = comparison.find(at, number, rank.cpu_wait_share()) else {
            doubts
                .extend(comparison.find(at, number, 0.0).map(|_| Remark::Crowded { rank: number }));
            continue;
        };
        let (cause, is_starved) = (Cause::DataLoading, late.causes[0] == Cause::DataLoading);
        if is_starved && is_loading_as_slow_elsewhere(job, at, late.phases.total()) {
            let seconds = late.phases[Phase::Data];
            let share = seconds / late.phases.total();
            findings.bottleneck = Some(Bottleneck { cause, seconds, share, loader: None });
        } else if is_starved && usual[Phase::Data] == 0.0 {
            let seconds = late.lag_seconds;
            findings.bottleneck =
                Some(Bottleneck { cause, seconds, share: late.share, loader: Some(number) });
        } else if !job.is_whole() && late.phases[Phase::Waiting] > late.lag_seconds {
            doubts.push(Remark::LateOnlyHere { rank: number });
        } else {
            findings.late.push(late);
        }
    }
    findings.late.sort_by(|a, b| b.cost_seconds.total_cmp(&a.cost_seconds));
    let last: Vec<_> = warm.clone().map(|span| (span, comparison.last_to_arrive(span))).collect();
    let lost = |&(span, rank): &(usize, usize)| f64::from(comparison.late[rank][span]).max(0.0);
    findings.lost_seconds = Some(last.iter().map(lost).sum());
    if findings.late.is_empty() && findings.bottleneck.is_none() {
        let crowding = job.ranks.iter().map(|rank| rank.cpu_wait_share()).fold(0.0, f64::max);
        let without_straggler = || comparison.without_straggler(job, &last, crowding);
        findings.remarks.extend(doubts.into_iter().next().or_else(without_straggler));
    }
}

/// Workers load ahead while their rank waits. So of equally slow loaders only the slowest shows in
/// its rank's steps, and mending that one alone would gain nothing.
fn is_loading_as_slow_elsewhere(job: &Job, late: usize, step_seconds: f64) -> bool {
    let per_step = |rank: &Rank| rank.status.worker_seconds / rank.status.steps.max(1) as f64;
    let others = job.ranks.iter().enumerate().filter(|&(at, _)| at != late);
    let usual = nth(others.map(|(_, rank)| per_step(rank)), (job.ranks.len() - 2) / 2);
    usual >= EQUALLY_SLOW_SHARE * step_seconds.max(per_step(&job.ranks[late]))
}

/// For each value, the median of the others.
fn others(values: &[f64]) -> impl Fn(f64) -> f64 {
    let count = values.len() - 1;
    let at = |place: usize| nth(values.iter().copied(), place);
    let middles = [(count - 1) / 2, count / 2].map(|place| (at(place), at(place + 1)));
    move |own| {
        middles.iter().map(|&(here, next)| if own <= here { next } else { here }).sum::<f64>() / 2.0
    }
}

impl<'a> Comparison<'a> {
    fn new(timeline: &'a Timeline, counts_evaluation: bool) -> Self {
        let mut late = vec![Vec::with_capacity(timeline.all().len()); timeline.ranks().len()];
        for span in timeline.all() {
            let split = |own: Phases| {
                let by_design = if counts_evaluation { 0.0 } else { own[Phase::Evaluation] };
                (own.total() - own[Phase::Waiting] - by_design, own[Phase::Waiting])
            };
            let (works, waits): (Vec<_>, Vec<_>) =
                timeline.ranks().map(|rank| split(timeline.spent(rank, span..span + 1))).unzip();
            let (others_work, others_wait) = (others(&works), others(&waits));
            for (rank, (&work, &wait)) in works.iter().zip(&waits).enumerate() {
                // Both measures must agree, so the one nearer to nothing counts.
                let (worked, spared) = (work - others_work(work), others_wait(wait) - wait);
                late[rank].push(0f64.clamp(worked.min(spared), worked.max(spared)) as f32);
            }
        }
        let lengths = timeline.all().map(|span| timeline.seconds(span..span + 1)).collect();
        Self { timeline, late, lengths, counts_evaluation }
    }

    fn held(&self, rank: usize, spans: Range<usize>) -> Vec<(f64, f64)> {
        spans.map(|span| (self.late[rank][span].into(), self.lengths[span])).collect()
    }

    fn last_to_arrive(&self, span: usize) -> usize {
        self.timeline
            .ranks()
            .max_by(|&a, &b| self.late[a][span].total_cmp(&self.late[b][span]))
            .unwrap_or(0)
    }

    /// `crowding` is the share of its time that the rank waited for a CPU, which excuses as much.
    fn find(&self, rank: usize, number: u32, crowding: f64) -> Option<Late> {
        let warm = self.timeline.warm();
        let latest = warm.end.saturating_sub(LATEST_SPANS).max(warm.start)..warm.end;
        let throughout = [warm.clone(), latest].into_iter().find_map(|spans| {
            let is_late = persists(&self.held(rank, spans.clone()), LATE_SHARE + crowding);
            is_late.then(|| self.describe(rank, number, spans))
        });
        // A burst of other work can be worse than the run's mean, so a part is excused twice as much.
        let stretch =
            self.stretch(rank).map(|spans| self.describe(rank, number, spans)).filter(|late| {
                let is_notable =
                    late.cost_seconds >= RECOVERED_SHARE * self.timeline.seconds(warm.clone());
                let is_certain =
                    throughout.is_some() || late.share >= STRETCH_SHARE + 2.0 * crowding;
                let is_all_of_it = throughout
                    .as_ref()
                    .is_none_or(|all| late.cost_seconds >= 0.8 * all.cost_seconds);
                is_certain && is_all_of_it && (is_notable || !late.has_recovered)
            });
        let late = stretch.or(throughout).or_else(|| self.saving(rank, number))?;
        (late.lag_seconds >= LEAST_LAG_SECONDS).then_some(late)
    }

    /// The spans in a row in which the rank is late most steadily.
    fn stretch(&self, rank: usize) -> Option<Range<usize>> {
        let warm = self.timeline.warm();
        let (mut best, mut score, mut start) = ((0, 0..0), 0, warm.start);
        for span in warm {
            let is_late = f64::from(self.late[rank][span]) >= STRETCH_SHARE * self.lengths[span];
            score += if is_late { 1 } else { -ON_TIME_PENALTY };
            if score <= 0 {
                (score, start) = (0, span + 1);
            } else if score > best.0 {
                best = (score, start..span + 1);
            }
        }
        (best.0 >= SHORTEST_STRETCH).then_some(best.1)
    }

    /// Saves are too rare to show in most spans, so their cost is summed.
    fn saving(&self, rank: usize, number: u32) -> Option<Late> {
        let warm = self.timeline.warm();
        let cost = |span: usize| {
            self.excess(rank, span..span + 1)[Phase::Checkpoint].min(self.late[rank][span].into())
        };
        let saves: Vec<_> = warm.clone().map(cost).filter(|&seconds| seconds > 0.0).collect();
        let (cost_seconds, worst) =
            (saves.iter().sum::<f64>(), saves.iter().copied().fold(0.0, f64::max));
        let share = cost_seconds / self.timeline.seconds(warm.clone());
        (share >= SAVING_SHARE && worst < 0.8 * cost_seconds).then(|| Late {
            lag_seconds: cost_seconds / self.timeline.steps(warm.clone()) as f64,
            cost_seconds,
            share,
            causes: vec![Cause::Checkpoint],
            phase: Phase::Checkpoint,
            ..self.describe(rank, number, warm)
        })
    }

    /// What the rank spent beyond the median, in each phase that can make it late.
    fn excess(&self, rank: usize, spans: Range<usize>) -> Phases {
        let usual = self.timeline.medians[spans.clone()]
            .iter()
            .fold(Phases::default(), |sum, &one| sum + one);
        let mut excess = self.timeline.spent(rank, spans) - usual;
        excess.0[Phase::Waiting as usize] = 0.0;
        if !self.counts_evaluation {
            excess.0[Phase::Evaluation as usize] = 0.0;
        }
        excess
    }

    fn describe(&self, rank: usize, number: u32, spans: Range<usize>) -> Late {
        let (timeline, warm, excess) =
            (self.timeline, self.timeline.warm(), self.excess(rank, spans.clone()));
        let cost_seconds: f64 = self.held(rank, spans.clone()).iter().map(|(late, _)| late).sum();
        let (steps, seconds) = (timeline.steps(spans.clone()), timeline.seconds(spans.clone()));
        let mut causes = largest_first(&excess);
        let (first, bar) = (causes[0], (excess.of(causes[0]) / 2.0).max(LATE_SHARE * seconds));
        causes.retain(|&cause| cause == first || excess.of(cause) >= bar);
        let phase = first.phases().iter().copied().max_by(|&a, &b| excess[a].total_cmp(&excess[b]));
        let is_part = (steps as f64) < 0.8 * timeline.steps(warm.clone()) as f64;
        Late {
            rank: number,
            lag_seconds: cost_seconds / steps as f64,
            cost_seconds,
            share: cost_seconds / seconds,
            causes,
            phase: phase.unwrap_or_default(),
            phases: timeline.spent(rank, spans.clone()).per(steps),
            usual: timeline.typical(spans.clone()).per(steps),
            steps: is_part
                .then(|| timeline.first_step(spans.start)..timeline.first_step(spans.end)),
            has_recovered: is_part && warm.end - spans.end >= SHORTEST_STRETCH as usize,
        }
    }

    /// Time that is lost although no one rank keeps losing it. `last` has each span's last rank.
    fn without_straggler(
        &self,
        job: &Job,
        last: &[(usize, usize)],
        crowding: f64,
    ) -> Option<Remark> {
        let held: Vec<_> =
            last.iter().flat_map(|&(span, rank)| self.held(rank, span..span + 1)).collect();
        let excess = |&(span, rank): &(usize, usize)| self.excess(rank, span..span + 1);
        let whole = self.timeline.seconds(self.timeline.warm());
        if persists(&held, STRETCH_SHARE + 2.0 * crowding) {
            let cause = largest_first(
                &last.iter().map(excess).fold(Phases::default(), |sum, one| sum + one),
            )[0];
            let lost: f64 = held.iter().map(|(late, _)| late).sum();
            let is_notable =
                lost >= LEAST_LAG_SECONDS * self.timeline.steps(self.timeline.warm()) as f64;
            return is_notable.then_some(Remark::TakeTurns { share: lost / whole, cause });
        }
        let (worst, &(seconds, _)) =
            last.iter().zip(&held).max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        (seconds >= LEAST_PAUSE_SECONDS.max(LATE_SHARE * whole)).then(|| Remark::OnePause {
            rank: job.ranks[worst.1].number(),
            seconds,
            cause: largest_first(&excess(worst))[0],
        })
    }
}

fn largest_first(excess: &Phases) -> Vec<Cause> {
    let mut causes = Cause::ALL.to_vec();
    causes.sort_by(|&a, &b| excess.of(b).total_cmp(&excess.of(a)));
    causes
}
