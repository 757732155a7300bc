//! All ranks' steps take longer than they did, gradually or from one step on.

use std::ops::Range;

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::comparison::steadiest;
use crate::model::ranks::timeline::{median, nth};
use crate::model::ranks::{Phase, Reading};
use crate::units::{percent, short_duration};

pub const MIN_SPANS_FOR_A_TREND: usize = 24;
/// A step counts as slower once it has grown by this factor, and by `MIN_SECONDS`.
const FACTOR: f64 = 1.25;
const MIN_SECONDS: f64 = 0.008;
/// A slowdown is reported if it has cost this share of the run, or is still going after `LASTING_SECONDS`.
const SHARE: f64 = 0.08;
const LASTING_SECONDS: f64 = 60.0;

pub fn find(case: &Case) -> Vec<Finding> {
    let (timeline, warm) = (case.timeline, case.timeline.warm());
    // A rank that is late from some step on is that slowdown's cause.
    if timeline.all().len() < MIN_SPANS_FOR_A_TREND
        || case.evidence.late.iter().any(|late| late.steps.is_some())
    {
        return Vec::new();
    }
    let steps = |spans: Range<usize>| timeline.steps(spans) as f64;
    // Saves and evaluations come now and then, and a wait for a CPU is a cause of its own.
    let length = |span: usize| {
        let one = || span..span + 1;
        let set_aside = |at: usize| {
            let spent = timeline.spent(at, one());
            spent[Phase::Checkpoint] + spent[Phase::Evaluation]
        };
        (timeline.seconds(one()) - timeline.ranks().map(set_aside).fold(0.0, f64::max)).max(0.0)
            / steps(one())
    };
    let lengths: Vec<_> = timeline.all().map(length).collect();
    let typical = |spans: Range<usize>| median(lengths[spans].iter().copied());
    let early = warm.start..warm.start + (warm.len() / 5).clamp(6, 16);
    // Where steps differ anyway, the slow ones must be slower than nearly all early ones.
    let nearly_slowest = nth(lengths[early.clone()].iter().copied(), early.len() - 2);
    let threshold = (FACTOR * typical(early.clone()))
        .max(1.1 * nearly_slowest)
        .max(typical(early.clone()) + MIN_SECONDS);
    let Some(mut slow) = steadiest(early.end..warm.end, |span| lengths[span] > threshold) else {
        return Vec::new();
    };

    let quarter = slow.len() / 4;
    let (opening, closing) =
        (typical(slow.start..slow.start + quarter), typical(slow.end - quarter..slow.end));
    let is_gradual = closing - opening >= 0.5 * (opening - typical(early.clone()));
    let before = if is_gradual { warm.start..warm.start + 3 } else { early };
    let baseline = typical(before.clone());
    if is_gradual {
        slow.start = (warm.start..slow.start)
            .rfind(|&span| lengths[span] <= 1.05 * baseline)
            .unwrap_or(warm.start);
    }
    let lost: f64 =
        slow.clone().map(|span| (lengths[span] - baseline) * steps(span..span + 1)).sum();
    let cpu_wait = |at: usize| timeline.rise(at, Reading::CpuWait, slow.clone());
    let waited = timeline.ranks().map(cpu_wait).fold(0.0, f64::max);
    let is_lasting = slow.end + quarter >= warm.end;
    let is_notable = lost >= SHARE * case.seconds()
        || (is_lasting && timeline.seconds(slow.clone()) >= LASTING_SECONDS);
    if !is_notable || lost <= 3.0 * waited {
        return Vec::new();
    }

    let per_step = |spans: Range<usize>| timeline.typical(spans.clone()).per(timeline.steps(spans));
    let growth = per_step(slow.end - quarter..slow.end) - per_step(before);
    let phases = Phase::ALL
        .into_iter()
        .filter(|phase| ![Phase::Checkpoint, Phase::Evaluation].contains(phase));
    let phase = phases.max_by(|&a, &b| growth[a].total_cmp(&growth[b])).unwrap_or_default();
    let (from, until) = (timeline.first_step(slow.start), timeline.first_step(slow.end) - 1);
    let detail = format!(
        "The job {} from step {from}{}: a step went from {} to {}, mostly in {}. That has cost {} of the time.",
        if is_gradual { "has slowed down gradually" } else { "slowed down at once" },
        if is_lasting { String::new() } else { format!(", and recovered after step {until}") },
        short_duration(baseline),
        short_duration(closing),
        phase.label(),
        percent(lost / case.seconds()),
    );
    let advice = match (is_gradual, phase) {
        (_, Phase::Waiting) => "check the network, and what else began to use it",
        (_, Phase::Data) => "check the storage, and whether a cache has run out",
        (true, _) => {
            "look for something that grows each step, such as a list of losses that keep their graphs"
        }
        (false, _) => {
            "look for what changed then: a schedule, the data's shapes, or the processors' clocks"
        }
    };
    vec![Finding::new("slowdown", detail, advice).saving(lost / case.seconds())]
}
