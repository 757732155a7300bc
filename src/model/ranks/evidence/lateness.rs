//! Which ranks the others wait for.

use std::ops::Range;

use super::comparison::{LATE_SHARE, RankComparison, SAVING_SHARE, largest_first};
use super::{Evidence, suspects};
use crate::model::ranks::remarks::Remark;
use crate::model::ranks::status::HotLine;
use crate::model::ranks::timeline::Timeline;
use crate::model::ranks::{Job, Phase, Rank, Work};

const MIN_PAUSE_SECONDS: f64 = 2.0;
/// CPU waits below this share of a rank's time cannot be the only reason that it is not reported as late.
const MIN_EXCUSE: f64 = 0.05;
/// Each comparison leaves out the late ranks that the one before has found.
const MAX_COMPARISONS: usize = 3;

/// A rank that keeps the others waiting.
#[derive(Clone, Debug)]
pub struct LateRank {
    /// The rank's index in `Job::ranks`. `rank` is its number.
    pub at: usize,
    pub rank: u32,
    /// Mean lag in seconds per step, over the steps in which this rank was late.
    pub lag_seconds: f64,
    /// The total seconds that the others waited for this rank.
    pub cost_seconds: f64,
    /// `cost_seconds` as a share of the time during which the rank was late.
    pub share: f64,
    /// The kinds of work that make the rank late, largest first.
    pub kinds: Vec<Work>,
    /// The phase in which the rank is furthest behind. `line` is where it is slower than the others.
    pub phase: Phase,
    pub line: Option<HotLine>,
    pub spans: Range<usize>,
    /// The steps in which the rank was late, if that was only a part of the run.
    pub steps: Option<Range<u64>>,
    pub has_recovered: bool,
}

pub fn find(job: &Job, timeline: &Timeline, evidence: &mut Evidence) {
    let warm = timeline.warm();
    if job.ranks.len() < 2 || job.is_pipeline() {
        return;
    }
    let waits = |at: usize| timeline.spent(at, warm.clone())[Phase::Waiting];
    if !job.ranks.iter().all(Rank::shows_waits) || timeline.ranks().all(|at| waits(at) == 0.0) {
        return evidence.remarks.push(Remark::HiddenWaits);
    }
    let (whole, usual) = (timeline.seconds(warm.clone()), timeline.median(warm.clone()));
    let evaluation = |at| timeline.spent(at, warm.clone())[Phase::Evaluation];
    let evaluator =
        timeline.ranks().max_by(|&a, &b| evaluation(a).total_cmp(&evaluation(b))).unwrap_or(0);
    let is_alone = usual[Phase::Evaluation] < 0.1 * evaluation(evaluator);
    if is_alone && evaluation(evaluator) >= SAVING_SHARE * whole {
        let (rank, share) = (job.ranks[evaluator].number(), evaluation(evaluator) / whole);
        evidence.remarks.push(Remark::EvaluatesAlone { rank, share });
    }

    let search = |on_time: Vec<usize>| {
        let comparison = RankComparison::new(timeline, on_time, !is_alone);
        let found = job.ranks.iter().enumerate().filter_map(|(at, rank)| {
            Some(LateRank { rank: rank.number(), ..comparison.find(at, rank.cpu_wait_share())? })
        });
        let found: Vec<_> = found.collect();
        (comparison, found)
    };
    let (mut comparison, mut found) = search(timeline.ranks().collect());
    let lost = |span| f64::from(comparison.late[comparison.last_to_arrive(span)][span]).max(0.0);
    evidence.lost_seconds = Some(warm.clone().map(lost).sum());
    // If most ranks are slow, the median is a bad baseline, so use the ranks that wait most.
    if found.is_empty() && job.ranks.len() >= 4 {
        let mut quickest: Vec<_> = timeline.ranks().collect();
        quickest.sort_by(|&a, &b| waits(b).total_cmp(&waits(a)));
        quickest.truncate(job.ranks.len() / 4);
        if waits(quickest[quickest.len() - 1]) - usual[Phase::Waiting] >= 2.0 * LATE_SHARE * whole {
            (comparison, found) = search(quickest);
        }
    }
    for _ in 1..MAX_COMPARISONS {
        let is_on_time = |at: &usize| found.binary_search_by_key(at, |late| late.at).is_err();
        let on_time: Vec<_> = comparison.on_time.iter().copied().filter(is_on_time).collect();
        // A few late ranks among many do not move the median.
        let left_out = comparison.on_time.len() - on_time.len();
        if on_time.is_empty() || 8 * left_out < comparison.on_time.len() {
            break;
        }
        (comparison, found) = search(on_time);
    }
    let is_anybody_late = !found.is_empty();
    suspects::sort_out(job, timeline, &comparison.on_time, found, evidence);
    evidence.late.sort_by(|a, b| b.cost_seconds.total_cmp(&a.cost_seconds));
    if !is_anybody_late {
        let is_excused = |&at: &usize| {
            let may_be = job.ranks[at].cpu_wait_share() >= MIN_EXCUSE;
            may_be && comparison.is_late_ignoring_cpu_waits(at)
        };
        let excused = timeline
            .ranks()
            .find(is_excused)
            .map(|at| Remark::LateWithCpuWait { rank: job.ranks[at].number() });
        evidence.remarks.extend(excused.or_else(|| one_pause(job, timeline, &comparison)));
    }
}

fn one_pause(job: &Job, timeline: &Timeline, comparison: &RankComparison) -> Option<Remark> {
    let last = timeline.warm().map(|span| (span, comparison.last_to_arrive(span)));
    let late = |&(span, at): &(usize, usize)| f64::from(comparison.late[at][span]);
    let worst @ (span, at) = last.max_by(|a, b| late(a).total_cmp(&late(b)))?;
    let (rank, seconds) = (&job.ranks[at], late(&worst));
    let steps = timeline.first_step(span)..timeline.first_step(span + 1);
    let pause = rank.status.pause.as_ref().filter(|pause| steps.contains(&pause.step));
    let is_notable =
        seconds >= MIN_PAUSE_SECONDS.max(LATE_SHARE * timeline.seconds(timeline.warm()));
    is_notable.then(|| Remark::OnePause {
        rank: rank.number(),
        seconds,
        work: largest_first(&comparison.excess(at, span..span + 1))[0],
        line: pause.map(|pause| pause.place.line.clone()).unwrap_or_default(),
    })
}
