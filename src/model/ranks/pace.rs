//! Where a step's time goes, and what holds all ranks back alike.

use std::ops::Range;

use super::timeline::{Timeline, nth, persists};
use super::{Cause, Findings, Job, Phase, Phases, Remark};

/// Fewer spans after the warm-up show nothing for certain.
pub const FEWEST_SPANS: usize = 6;
/// Trouble that began within this many spans shows even in a long run.
pub const RECENT_SPANS: usize = 32;
/// Each cause, with the share of a step and the seconds from which it is a bottleneck. Other code
/// holds the loss and a framework's own work, so it needs more.
const BARS: [(Cause, f64, f64); 3] = [
    (Cause::DataLoading, 0.3, 0.002),
    (Cause::Checkpoint, 0.2, 0.002),
    (Cause::OtherCode, 0.6, 0.01),
];
const COMMUNICATION_SHARE: f64 = 0.5;

/// A step of the typical rank.
#[derive(Clone)]
pub struct Pace {
    pub phases: Phases,
    /// How many steps that is the mean of.
    pub steps: u64,
}

/// A cause that holds all ranks back.
#[derive(Clone, Debug)]
pub struct Bottleneck {
    pub cause: Cause,
    pub seconds: f64,
    pub share: f64,
    /// Set if one rank loads the data for all.
    pub loader: Option<u32>,
}

pub fn judge(job: &Job, timeline: &Timeline, findings: &mut Findings) {
    let warm = timeline.warm();
    let spans = if warm.is_empty() { timeline.all() } else { warm.clone() };
    if !spans.is_empty() {
        let steps = timeline.steps(spans.clone());
        findings.pace = Some(Pace { phases: timeline.typical(spans).per(steps), steps });
    }
    if warm.len() < FEWEST_SPANS {
        return findings.remarks.push(Remark::TooEarly);
    }
    let crowding = nth(job.ranks.iter().map(|rank| rank.cpu_wait_share()), job.ranks.len() / 2);
    let recent = warm.end.saturating_sub(RECENT_SPANS).max(warm.start)..warm.end;
    let held_back = |spans: &Range<usize>, (cause, bar, floor): (Cause, f64, f64)| {
        let held = held_by_all(timeline, spans.clone(), |own| own.of(cause));
        let seconds: f64 = held.iter().map(|(own, _)| own).sum();
        let (share, steps) =
            (seconds / timeline.seconds(spans.clone()), timeline.steps(spans.clone()));
        // On a crowded machine any phase can be long, without being the cause.
        let is_held = persists(&held, bar)
            && share * (1.0 - crowding) >= bar
            && seconds >= floor * steps as f64;
        is_held.then_some(Bottleneck {
            cause,
            seconds: seconds / steps as f64,
            share,
            loader: None,
        })
    };
    findings.bottleneck = [&warm, &recent]
        .into_iter()
        .find_map(|spans| BARS.into_iter().find_map(|bar| held_back(spans, bar)));

    let least_wait = |span: usize| {
        let waits =
            timeline.ranks().map(|rank| timeline.spent(rank, span..span + 1)[Phase::Waiting]);
        waits.fold(f64::INFINITY, f64::min)
    };
    let share = warm.clone().map(least_wait).sum::<f64>() / timeline.seconds(warm);
    if job.is_whole() && job.world() > 1 && share - crowding >= COMMUNICATION_SHARE {
        findings.remarks.push(Remark::Communication { share });
    }
}

/// For each span, the seconds that nine ranks in ten spent at least, and its length.
fn held_by_all(
    timeline: &Timeline,
    spans: Range<usize>,
    seconds: impl Fn(Phases) -> f64,
) -> Vec<(f64, f64)> {
    let one = |span: usize| {
        let each = timeline.ranks().map(|rank| seconds(timeline.spent(rank, span..span + 1)));
        (nth(each, timeline.ranks().len() / 10), timeline.seconds(span..span + 1))
    };
    spans.map(one).collect()
}
