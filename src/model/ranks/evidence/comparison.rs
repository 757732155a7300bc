//! Each rank's lateness in each span, against a baseline of ranks that are assumed to be on time.
//!
//! A step takes all ranks equally long, and the longest forward or backward may be a victim's. The
//! late rank is the one that works longer than the others *and* waits less.

use std::ops::Range;

use super::lateness::LateRank;
use crate::model::ranks::timeline::{Timeline, median, nth, persists};
use crate::model::ranks::{Phase, Phases, Reading, Work};

/// The share of the time that a rank must cost the others to be named.
pub const LATE_SHARE: f64 = 0.1;
/// The lower threshold for checkpoints, whose time does not vary by chance.
pub const SAVING_SHARE: f64 = 0.05;
/// A part of the run is judged alone if a rank costs this share of nearly every span in it.
const STRETCH_SHARE: f64 = 0.2;
/// The score that such a stretch needs. A late span adds 1, and any other subtracts `ON_TIME_PENALTY`.
const SHORTEST_STRETCH: i32 = 12;
const ON_TIME_PENALTY: i32 = 4;
/// A rank that has recovered is named if it cost this share of the whole run.
const RECOVERED_SHARE: f64 = 0.05;
const MIN_LAG_SECONDS: f64 = 0.001;
/// Roughly how many recent steps a rank keeps one row each for.
const LATEST_SPANS: usize = 120;
/// By how many standard deviations a rank must be later than the others, if they are late too.
const DEVIATIONS: f64 = 3.5;
/// The most peers sampled to estimate how late a rank is by chance.
const MAX_PEERS: usize = 32;

/// Each rank's lateness in each span.
pub struct RankComparison<'a> {
    timeline: &'a Timeline,
    /// The baseline ranks, as indexes into `Job::ranks`.
    pub on_time: Vec<usize>,
    /// By rank and span, the seconds for which that rank kept the median baseline rank waiting.
    pub late: Vec<Vec<f32>>,
    /// By span, each phase's lower median over the baseline ranks.
    usual: Vec<Phases>,
    lengths: Vec<f64>,
    /// Whether evaluation can make a rank late. False if only some ranks evaluate, which is by design.
    counts_evaluation: bool,
}

/// Returns a function `(value, is_among)` that gives the median of `values`, leaving out `value` if
/// `is_among` says that it is one of them.
fn median_without(values: &[f64]) -> impl Fn(f64, bool) -> f64 + use<> {
    let (count, at) = (values.len(), |place: usize| nth(values.iter().copied(), place));
    let whole = (at((count - 1) / 2) + at(count / 2)) / 2.0;
    let middles = count.checked_sub(2).map(|last| [last / 2, last.div_ceil(2)]);
    let middles = middles.map(|places| places.map(|place| (at(place), at(place + 1))));
    move |own, is_among| match middles.filter(|_| is_among) {
        Some(pairs) => {
            pairs.map(|(here, next)| if own <= here { next } else { here }).iter().sum::<f64>()
                / 2.0
        }
        None => whole,
    }
}

impl<'a> RankComparison<'a> {
    pub fn new(timeline: &'a Timeline, on_time: Vec<usize>, counts_evaluation: bool) -> Self {
        let mut late = vec![Vec::with_capacity(timeline.all().len()); timeline.ranks().len()];
        let mut usual = timeline.medians.clone();
        let mut is_on_time = vec![false; late.len()];
        on_time.iter().for_each(|&rank| is_on_time[rank] = true);
        for span in timeline.all() {
            let split = |rank: usize| {
                let own = timeline.spent(rank, span..span + 1);
                let by_design = if counts_evaluation { 0.0 } else { own[Phase::Evaluation] };
                // Garbage collection and compilation are reported as separate causes.
                let paused = timeline.rise(rank, Reading::GarbageCollection, span..span + 1)
                    + timeline.rise(rank, Reading::Compilation, span..span + 1);
                let work = own.total() - own[Phase::Waiting] - by_design - paused;
                (work.max(0.0), own[Phase::Waiting])
            };
            let (works, waits): (Vec<_>, Vec<_>) = timeline.ranks().map(split).unzip();
            let chosen = |all: &[f64]| Vec::from_iter(on_time.iter().map(|&rank| all[rank]));
            let (their_work, their_wait) =
                (median_without(&chosen(&works)), median_without(&chosen(&waits)));
            for (rank, (&work, &wait)) in works.iter().zip(&waits).enumerate() {
                let worked = work - their_work(work, is_on_time[rank]);
                let spared = their_wait(wait, is_on_time[rank]) - wait;
                // Extra work and shorter waiting must agree, so the one nearer to zero counts.
                late[rank].push(0f64.clamp(worked.min(spared), worked.max(spared)) as f32);
            }
            if on_time.len() < late.len() {
                let each: Vec<_> =
                    on_time.iter().map(|&at| timeline.spent(at, span..span + 1)).collect();
                usual[span] =
                    Phases(std::array::from_fn(|at| median(each.iter().map(|own| own.0[at]))));
            }
        }
        let lengths = timeline.all().map(|span| timeline.seconds(span..span + 1)).collect();
        Self { timeline, on_time, late, usual, lengths, counts_evaluation }
    }

    pub fn held(&self, rank: usize, spans: Range<usize>) -> Vec<(f64, f64)> {
        spans.map(|span| (self.late[rank][span].into(), self.lengths[span])).collect()
    }

    pub fn last_to_arrive(&self, span: usize) -> usize {
        let by_lateness =
            |&a: &usize, &b: &usize| self.late[a][span].total_cmp(&self.late[b][span]);
        self.timeline.ranks().max_by(by_lateness).unwrap_or(0)
    }

    /// The rank's lateness, if it is large enough to report. `crowding` is the share of its time
    /// that the rank waited for a CPU, and raises the threshold by as much.
    pub fn find(&self, rank: usize, crowding: f64) -> Option<LateRank> {
        let (timeline, warm) = (self.timeline, self.timeline.warm());
        let cpu_wait_allowance = |spans: &Range<usize>| {
            let waited = timeline.rise(rank, Reading::CpuWait, spans.clone());
            crowding.max(waited / timeline.seconds(spans.clone()))
        };
        let latest = warm.end.saturating_sub(LATEST_SPANS).max(warm.start)..warm.end;
        let throughout = [warm.clone(), latest].into_iter().find_map(|spans| {
            let is_late =
                persists(&self.held(rank, spans.clone()), LATE_SHARE + cpu_wait_allowance(&spans));
            let late = is_late.then(|| self.describe(rank, spans.clone()))?;
            self.is_beyond_chance(rank, spans, late.kinds[0]).then_some(late)
        });
        let stretch = self.stretch(rank).and_then(|spans| {
            let late = self.describe(rank, spans.clone());
            let is_notable = late.cost_seconds >= RECOVERED_SHARE * timeline.seconds(warm.clone());
            // CPU contention comes in bursts above its mean, so for a stretch it counts twice.
            let is_certain = throughout.is_some()
                || (late.share >= STRETCH_SHARE + 2.0 * cpu_wait_allowance(&spans)
                    && self.stands_out(rank, spans));
            let is_all_of_it =
                throughout.as_ref().is_none_or(|all| late.cost_seconds >= 0.8 * all.cost_seconds);
            (is_certain && is_all_of_it && (is_notable || !late.has_recovered)).then_some(late)
        });
        let late = stretch.or(throughout).or_else(|| self.saving(rank))?;
        (late.lag_seconds >= MIN_LAG_SECONDS).then_some(late)
    }

    /// Whether the rank would be late by a wide margin if its waits for a CPU did not raise the threshold.
    pub fn is_late_ignoring_cpu_waits(&self, rank: usize) -> bool {
        persists(&self.held(rank, self.timeline.warm()), 1.5 * LATE_SHARE)
    }

    /// The seconds by which a rank was late, not counting the spans in which it was early.
    fn late_seconds(&self, rank: usize, spans: Range<usize>) -> f64 {
        self.late[rank][spans].iter().map(|&late| f64::from(late.max(0.0))).sum()
    }

    /// The seconds by which the rank would be late if it were like the others.
    fn by_chance(&self, rank: usize, spans: Range<usize>) -> f64 {
        let peers = self.on_time.iter().filter(|&&peer| peer != rank).take(MAX_PEERS);
        let early = self.late[rank][spans.clone()].iter().map(|&late| f64::from(-late.min(0.0)));
        median(peers.map(|&peer| self.late_seconds(peer, spans.clone()))).max(early.sum())
    }

    /// Whether a late stretch is more than chance. With uneven batches some rank gets a run of long
    /// ones, but then the others are just as late in the rest of the run.
    fn stands_out(&self, rank: usize, stretch: Range<usize>) -> bool {
        let warm = self.timeline.warm();
        let per_step = |seconds: f64, spans| seconds / self.timeline.steps(spans) as f64;
        let chance = per_step(self.by_chance(rank, warm.clone()), warm);
        let is_long = stretch.len() >= 2 * SHORTEST_STRETCH as usize;
        is_long || per_step(self.late_seconds(rank, stretch.clone()), stretch) > 8.0 * chance
    }

    fn is_beyond_chance(&self, rank: usize, spans: Range<usize>, work: Work) -> bool {
        let (own, chance) =
            (self.late_seconds(rank, spans.clone()), self.by_chance(rank, spans.clone()));
        let squares = self.late[rank][spans.clone()].iter().map(|&late| f64::from(late).powi(2));
        // The others' lateness varies too, in proportion to its size.
        if own - chance >= DEVIATIONS * (squares.sum::<f64>() * (1.0 + chance / own)).sqrt() {
            return true;
        }
        let is_late =
            |&span: &usize| f64::from(self.late[rank][span]) >= STRETCH_SHARE * self.lengths[span];
        let is_large =
            |&span: &usize| f64::from(self.late[rank][span]) * spans.len() as f64 >= own / 2.0;
        let late: Vec<_> = spans.clone().filter(is_late).filter(is_large).collect();
        let gaps: Vec<_> = late.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let regular = gaps.windows(2).filter(|pair| pair[0] == pair[1]).count();
        let is_periodic = regular >= 2 && 2 * regular >= gaps.len();
        // A few long batches may all fall to one rank, but hardly at regular intervals.
        let is_systematic =
            work != Work::Compute || is_periodic || 4 * late.len() >= 3 * spans.len();
        is_systematic && chance <= 0.15 * own
    }

    /// The consecutive spans in which the rank is late most steadily.
    fn stretch(&self, rank: usize) -> Option<Range<usize>> {
        let is_late =
            |span: usize| f64::from(self.late[rank][span]) >= STRETCH_SHARE * self.lengths[span];
        steadiest(self.timeline.warm(), is_late)
    }

    /// Saves are too rare to show in most spans, so their cost is summed.
    fn saving(&self, rank: usize) -> Option<LateRank> {
        let warm = self.timeline.warm();
        if self.timeline.spent(rank, warm.clone())[Phase::Checkpoint] == 0.0 {
            return None;
        }
        let cost = |span: usize| {
            self.excess(rank, span..span + 1)[Phase::Checkpoint].min(self.late[rank][span].into())
        };
        let saves: Vec<_> = warm.clone().map(cost).filter(|&seconds| seconds > 0.0).collect();
        let cost_seconds = saves.iter().sum::<f64>();
        let worst = saves.iter().copied().fold(0.0, f64::max);
        let share = cost_seconds / self.timeline.seconds(warm.clone());
        (share >= SAVING_SHARE && worst < 0.8 * cost_seconds).then(|| LateRank {
            lag_seconds: cost_seconds / self.timeline.steps(warm.clone()) as f64,
            cost_seconds,
            share,
            kinds: vec![Work::Checkpoint],
            phase: Phase::Checkpoint,
            ..self.describe(rank, warm)
        })
    }

    /// The rank's seconds above the baseline, in each phase that can make it late.
    pub fn excess(&self, rank: usize, spans: Range<usize>) -> Phases {
        let usual = self.usual[spans.clone()].iter().fold(Phases::default(), |sum, &one| sum + one);
        let mut excess = self.timeline.spent(rank, spans) - usual;
        excess.0[Phase::Waiting as usize] = 0.0;
        if !self.counts_evaluation {
            excess.0[Phase::Evaluation as usize] = 0.0;
        }
        excess
    }

    fn describe(&self, rank: usize, spans: Range<usize>) -> LateRank {
        let (timeline, warm) = (self.timeline, self.timeline.warm());
        let excess = self.excess(rank, spans.clone());
        let cost_seconds: f64 = self.held(rank, spans.clone()).iter().map(|(late, _)| late).sum();
        let (steps, seconds) = (timeline.steps(spans.clone()), timeline.seconds(spans.clone()));
        let mut kinds = largest_first(&excess);
        let (first, threshold) = (kinds[0], (excess.of(kinds[0]) / 2.0).max(LATE_SHARE * seconds));
        kinds.retain(|&work| work == first || excess.of(work) >= threshold);
        let phase = first.phases().iter().copied().max_by(|&a, &b| excess[a].total_cmp(&excess[b]));
        let is_part = (steps as f64) < 0.8 * timeline.steps(warm.clone()) as f64;
        LateRank {
            at: rank,
            rank: 0,
            lag_seconds: cost_seconds / steps as f64,
            cost_seconds,
            share: cost_seconds / seconds,
            kinds,
            phase: phase.unwrap_or_default(),
            line: None,
            steps: is_part
                .then(|| timeline.first_step(spans.start)..timeline.first_step(spans.end)),
            has_recovered: is_part && warm.end - spans.end >= SHORTEST_STRETCH as usize,
            spans,
        }
    }
}

/// The longest run of spans in which `holds` is nearly always true, if it is too long to be chance.
pub fn steadiest(spans: Range<usize>, holds: impl Fn(usize) -> bool) -> Option<Range<usize>> {
    let (mut best, mut score, mut start) = ((0, 0..0), 0, spans.start);
    for span in spans {
        score += if holds(span) { 1 } else { -ON_TIME_PENALTY };
        if score <= 0 {
            (score, start) = (0, span + 1);
        } else if score > best.0 {
            best = (score, start..span + 1);
        }
    }
    (best.0 >= SHORTEST_STRETCH).then_some(best.1)
}

pub fn largest_first(excess: &Phases) -> Vec<Work> {
    let mut kinds = Work::ALL.to_vec();
    kinds.sort_by(|&a, &b| excess.of(b).total_cmp(&excess.of(a)));
    kinds
}
