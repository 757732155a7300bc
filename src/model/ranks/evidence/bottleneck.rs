//! Work that holds all ranks back alike.

use std::ops::Range;

use crate::model::ranks::status::HotLine;
use crate::model::ranks::timeline::{Timeline, median, nth, persists};
use crate::model::ranks::{Job, Phase, Rank, Reading, Work};

/// The latest spans are also tested alone, so that a new bottleneck shows even in a long run.
const RECENT_SPANS: usize = 32;
/// A live job reports no bottleneck before this many spans, since early slowness often passes as
/// caches fill.
pub const SETTLING_SPANS: usize = 12;
/// The share of a step from which data, saving or one function is a bottleneck.
pub const SHARE: f64 = 0.2;
/// The higher thresholds for a top-level line, and for other code in which no line stands out. That
/// phase also contains the loss and the framework's own work.
const BARE_LINE_SHARE: f64 = 0.4;
const UNNAMED_SHARE: f64 = 0.6;
/// A cost below this many seconds per step is ordinary overhead, which only a toy model would notice.
const MIN_SECONDS: f64 = 0.002;
const MIN_OTHER_SECONDS: f64 = 0.01;

/// Work that holds all ranks back.
#[derive(Clone, Debug)]
pub struct Bottleneck {
    pub work: Work,
    /// Seconds per step.
    pub seconds: f64,
    pub share: f64,
    pub line: Option<HotLine>,
    pub seen: SeenOn,
    /// The ranks' waits for a CPU could explain it, since they lengthen any phase.
    pub is_doubtful: bool,
}

/// On which ranks a bottleneck shows.
#[derive(Clone, Debug, PartialEq)]
pub enum SeenOn {
    OnAll,
    /// This rank loads the data for all.
    OnLoader(u32),
    /// All ranks do the slow work, but the others do it while they wait for this rank, which hides it.
    OnSlowest(u32),
    /// One of these ranks is slow, but they wait for each other where the probe cannot see it.
    InGroup(Vec<u32>),
}

pub fn find(job: &Job, timeline: &Timeline) -> Vec<Bottleneck> {
    let warm = timeline.warm();
    let recent = warm.end.saturating_sub(RECENT_SPANS).max(warm.start)..warm.end;
    let crowding = median(job.ranks.iter().map(Rank::cpu_wait_share));
    // `seconds` gives a rank's seconds of the work in a span.
    let search = |work, threshold: f64, least: f64, seconds: &dyn Fn(usize, usize) -> f64| {
        [&warm, &recent].into_iter().find_map(|spans| {
            let held = held_by_all(timeline, spans.clone(), seconds);
            let all: f64 = held.iter().map(|(own, _)| own).sum();
            let share = all / timeline.seconds(spans.clone());
            let seconds = all / timeline.steps(spans.clone()) as f64;
            let is_held = persists(&held, threshold) && seconds >= least;
            let is_doubtful = share * (1.0 - crowding) < threshold;
            is_held.then_some(Bottleneck {
                work,
                seconds,
                share,
                line: None,
                seen: SeenOn::OnAll,
                is_doubtful,
            })
        })
    };
    // Garbage collection and compilation run within any phase, and are reported as separate causes.
    let spent = |rank: usize, span: usize, phase: Phase| {
        let (own, one) = (timeline.spent(rank, span..span + 1), span..span + 1);
        let pauses = [Reading::GarbageCollection, Reading::Compilation];
        let paused: f64 = pauses.map(|pause| timeline.rise(rank, pause, one.clone())).iter().sum();
        (own[phase] - paused).max(0.0)
    };
    let first = &job.ranks[0];
    let loading: Vec<_> = timeline.ranks().map(|at| own_loading(job, timeline, at)).collect();
    let own_loading = |rank: usize, span| {
        let (phase, part) = loading[rank];
        part * spent(rank, span, phase)
    };

    let data = |rank, span| spent(rank, span, Phase::Data) + own_loading(rank, span);
    let data = search(Work::DataLoading, SHARE, MIN_SECONDS, &data).map(|found| {
        let lines = first.lines_in(&[Phase::Data, Phase::Other]);
        let lines = lines.filter(|own| own.phase == Phase::Data || own.is_loading());
        Bottleneck { line: first.hottest(lines).cloned(), ..found }
    });
    let saving = |rank, span| timeline.spent(rank, span..span + 1)[Phase::Checkpoint];
    let saving = search(Work::Checkpoint, SHARE, MIN_SECONDS, &saving).map(|found| Bottleneck {
        line: first.hottest(first.lines_in(&[Phase::Checkpoint])).cloned(),
        ..found
    });

    let suspects = first.lines_in(&[Phase::Other]).filter(|own| !own.is_loading());
    let line = first.hottest(suspects.filter(|own| !own.is_model_work()));
    let named = line.and_then(|line| {
        let parts: Vec<_> = job.ranks.iter().map(|rank| part_of_other(rank, line)).collect();
        let threshold = if line.is_bare() { BARE_LINE_SHARE } else { SHARE };
        let seconds = |rank: usize, span| parts[rank] * spent(rank, span, Phase::Other);
        let found = search(Work::OtherCode, threshold, MIN_OTHER_SECONDS, &seconds)?;
        Some(Bottleneck { line: Some(line.clone()), ..found })
    });
    let rest = |rank, span| spent(rank, span, Phase::Other) - own_loading(rank, span);
    let other = named.or_else(|| search(Work::OtherCode, UNNAMED_SHARE, MIN_OTHER_SECONDS, &rest));

    let mut found: Vec<_> = [data, saving, other].into_iter().flatten().collect();
    found.sort_by(|a, b| b.share.total_cmp(&a.share));
    found
}

/// The phase in which a rank's own data-loading code is counted, and that code's share of the phase.
fn own_loading(job: &Job, timeline: &Timeline, at: usize) -> (Phase, f64) {
    let (rank, spent) = (&job.ranks[at], timeline.spent(at, timeline.warm()));
    let share = |phase: Phase| spent[phase] / spent.total();
    // If the probe sees no `nn.Module` call, everything before backward counts as forward.
    let sees_module =
        rank.lines_in(&[Phase::Forward]).next().is_some() || rank.status.gpu.is_some();
    if !sees_module && share(Phase::Other) < rank.own_loading_share() / 2.0 {
        return (Phase::Forward, (rank.own_loading_share() / share(Phase::Forward)).min(1.0));
    }
    // Only the hottest lines are reported, and together they may be little of the phase.
    let most = 2.0 * rank.own_loading_share() / share(Phase::Other).max(f64::MIN_POSITIVE);
    (Phase::Other, rank.loading_part_of_other().min(most))
}

fn part_of_other(rank: &Rank, line: &HotLine) -> f64 {
    let totals = rank.status.totals;
    let sampled: f64 = rank.lines_in(&[Phase::Other]).map(|own| own.share).sum();
    let measured = totals[Phase::Other] / totals.total();
    // The first steps are in the totals and not in the samples, so the totals count only by half.
    (rank.share_on(line) / sampled.max(measured / 2.0).max(f64::MIN_POSITIVE)).min(1.0)
}

/// For each span: the seconds that at least 90% of the ranks spent on the work, and the span's length.
fn held_by_all(
    timeline: &Timeline,
    spans: Range<usize>,
    seconds: &dyn Fn(usize, usize) -> f64,
) -> Vec<(f64, f64)> {
    let one = |span: usize| {
        let each = timeline.ranks().map(|rank| seconds(rank, span));
        (nth(each, timeline.ranks().len() / 10), timeline.seconds(span..span + 1))
    };
    spans.map(one).collect()
}
