//! One stage of a pipeline has more work than the others, which all go at its pace.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::comparison::largest_first;
use crate::model::ranks::timeline::{median, persists};
use crate::model::ranks::words::{likewise, who};
use crate::model::ranks::{Phase, Rank, Work};
use crate::units::{percent, short_duration};

/// The share of the time that the busiest stage must cost to be a finding.
const SHARE: f64 = 0.15;
/// Ranks with this much of the busiest one's work are the same stage of other replicas.
const ALIKE: f64 = 0.9;
const MIN_SECONDS: f64 = 0.003;

pub fn find(case: &Case) -> Vec<Finding> {
    let (job, timeline, warm) = (case.job, case.timeline, case.timeline.warm());
    if !job.is_pipeline() || !job.is_whole() || !job.ranks.iter().all(Rank::shows_waits) {
        return Vec::new();
    }
    let work = |at: usize| timeline.work(at, warm.clone());
    let mut by_work: Vec<_> = timeline.ranks().collect();
    by_work.sort_by(|&a, &b| work(b).total_cmp(&work(a)));
    let busiest = by_work[0];
    let (slow, rest) =
        by_work.split_at(by_work.partition_point(|&at| work(at) >= ALIKE * work(busiest)));
    // The saving is measured against the next busiest stage, which would become the limit.
    let Some(&next) = rest.first() else { return Vec::new() };
    let excess = |span: usize| {
        let one = || span..span + 1;
        (timeline.work(busiest, one()) - timeline.work(next, one()), timeline.seconds(one()))
    };
    let held: Vec<_> = warm.clone().map(excess).collect();
    let (lost, steps) = (work(busiest) - work(next), timeline.steps(warm.clone()) as f64);
    let rank = &job.ranks[busiest];
    if !persists(&held, SHARE + case.cpu_wait_share(rank)) || lost < MIN_SECONDS * steps {
        return Vec::new();
    }
    let kind = largest_first(
        &(timeline.spent(busiest, warm.clone()) - timeline.spent(next, warm.clone())),
    )[0];
    let (cause, advice) = match kind {
        // The last stage's loss counts as other code.
        Work::Compute | Work::OtherCode => {
            ("pipeline_stage", "move layers from that stage to the others")
        }
        _ => (kind.label(), super::advice_for_one_rank(kind)),
    };
    let mut numbers: Vec<_> = slow.iter().map(|&at| job.ranks[at].number()).collect();
    let detail = format!(
        "{} limits the pipeline, in {}: it works {} a step, and the typical other stage {}. With no more \
         work than the next busiest, it would save {} of the time.{}",
        who(job, rank),
        kind.activity(),
        short_duration(work(busiest) / steps),
        short_duration(median(rest.iter().map(|&at| work(at))) / steps),
        percent(lost / case.seconds()),
        likewise(numbers.iter().copied()),
    );
    numbers.sort_unstable();
    let is_sampled = rank.status.gpu.is_none() || kind != Work::Compute;
    let line = rank.hottest(
        rank.lines_in(kind.phases()).filter(|line| is_sampled && line.phase != Phase::Evaluation),
    );
    let (line, source) = line.map_or(("", ""), |line| (&line.line, &line.source));
    vec![
        Finding::new(cause, detail, advice)
            .naming(numbers)
            .at(line, source)
            .saving(lost / case.seconds()),
    ]
}
