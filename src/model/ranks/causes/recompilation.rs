//! torch.compile keeps compiling after the warm-up.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::words::{at, listed, numbers};
use crate::model::ranks::{Phase, Reading};
use crate::units::{counted, percent};

/// The share of the time that compiling must take to be a finding.
const SHARE: f64 = 0.1;
/// Fewer new graphs are normal: a job compiles again for evaluation, and for a last batch of another size.
const MIN_GRAPHS: f64 = 4.0;
const MIN_SPANS: usize = 3;

pub fn find(case: &Case) -> Vec<Finding> {
    let (job, timeline, warm) = (case.job, case.timeline, case.timeline.warm());
    let graphs = |at: usize| timeline.rise(at, Reading::Graphs, warm.clone());
    let compiling =
        |at: usize, span: usize| timeline.rise(at, Reading::Compilation, span..span + 1);
    let recompiles = |&at: &usize| {
        graphs(at) >= MIN_GRAPHS
            && warm.clone().filter(|&span| compiling(at, span) > 0.0).count() >= MIN_SPANS
    };
    let places: Vec<_> = timeline.ranks().filter(recompiles).collect();
    let Some(&first) = places.first() else { return Vec::new() };
    let share = timeline.rise(first, Reading::Compilation, warm.clone()) / case.seconds();
    if share < SHARE {
        return Vec::new();
    }
    let (ranks, rank) =
        (Vec::from_iter(places.iter().map(|&at| &job.ranks[at])), &job.ranks[first]);
    let line = rank.hottest(rank.lines_in(&Phase::ALL).filter(|line| line.is_compiling));
    let (line, source) = line.map_or(("", ""), |line| (&line.line, &line.source));
    let is_all = ranks.len() == job.ranks.len();
    let last = warm
        .clone()
        .rfind(|&span| compiling(first, span) > 0.0)
        .map_or(0, |span| timeline.first_step(span));
    let detail = format!(
        "torch.compile keeps compiling{}{}: {} since the warm-up, the latest in step {last}. That takes {} of the time.",
        if is_all { String::new() } else { format!(" on {}", listed(numbers(&ranks))) },
        at(line),
        counted(graphs(first) as u64, "new graph"),
        percent(share.min(1.0)),
    );
    let advice = "run with TORCH_LOGS=recompiles to see what changes, then pad to a few shapes or use dynamic=True";
    let finding = Finding::new("recompilation", detail, advice).at(line, source).saving(share);
    vec![if is_all { finding } else { finding.naming(numbers(&ranks)) }]
}
