//! One run's participants or ranks with their values, worst first, and the nodes outside it.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::goal::{Goal, is_loss, precedence};
use super::listing::{Page, Paging, has_word, natural_order};
use super::nodes::{self, Node};
use crate::model::batch::SharedBatch;
use crate::model::ranks::{JobDiagnosis, Phase, Phases, Rank};
use crate::model::runs::{ParticipantLabels, Run, RunParticipant, Snapshot, median};
use crate::output::Number;

const MAX_METRICS: usize = 8;
/// A loss above this multiple of the median is marked as high.
const HIGH_LOSS_FACTOR: f64 = 10.0;
const RANK_COLUMNS: [&str; 3] = ["work_seconds", "data_seconds", "waiting_seconds"];

/// One page of a run's participants.
#[derive(Serialize)]
pub struct Who<'a> {
    has_ranks: bool,
    /// The names of the entries in each row's `values`.
    columns: Vec<&'a str>,
    #[serde(flatten)]
    page: Page<ParticipantRow>,
}

/// A flag that moves a row to the top, most serious first.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
enum Mark {
    Hung,
    WentFirst,
    Diverged,
    Straggler,
    HighLoss,
    WasSlow,
}

#[derive(Serialize)]
struct ParticipantRow {
    #[serde(flatten)]
    node: Node,
    /// The name that `why` uses for the participant.
    label: String,
    marks: Vec<Mark>,
    round: Option<i64>,
    values: Vec<Option<Number>>,
    /// A rank's seconds per step in each phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    phases: Option<Phases>,
}

impl Mark {
    fn label(self) -> &'static str {
        ["hung", "went first", "diverged", "straggler", "high loss", "was slow"][self as usize]
    }
}

impl Serialize for Mark {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.label())
    }
}

pub fn of_run<'a>(run: &'a Run, all: &Snapshot, part: &Paging) -> Who<'a> {
    let (columns, lines) = match &run.ranks {
        Some(judged) => (RANK_COLUMNS.to_vec(), ranks(run, judged)),
        None => members(run, all),
    };
    let goal = columns.first().and_then(|name| Goal::of(name));
    let (total, mut lines) = (lines.len(), worst_first(lines, goal, run.has_ended()));
    lines.retain(|line| matches(&line.node, &line.marks, part));
    Who { has_ranks: run.ranks.is_some(), columns, page: part.of(total, lines) }
}

/// Workers, waiting jobs, and the listed nodes that have no part in `run`. Those in trouble come first.
pub fn others(run: Option<&Run>, all: &Snapshot, batch: &SharedBatch, part: &Paging) -> Page<Node> {
    let is_member =
        |feed, id| run.is_some_and(|run| run.feed == feed && run.members.find(id).is_some());
    let outside = all.participants().filter(|(feed, one)| !is_member(*feed, &one.id));
    let mut nodes = nodes::workers(batch);
    nodes.extend(outside.map(|(_, one)| Node::listed(one)));
    let total = nodes.len();
    nodes.retain(|node| matches(node, &[], part));
    let troubles = ["held", "offline", "queued"].map(Some);
    nodes.sort_by_key(|node| troubles.iter().take_while(|&&state| state != node.state).count());
    part.of(total, nodes)
}

fn matches(node: &Node, marks: &[Mark], part: &Paging) -> bool {
    let texts =
        [&node.name, &node.hostname, &node.task, &node.job, &node.reason].map(Option::as_deref);
    let texts = texts.into_iter().chain([Some(&*node.participant), node.state]).flatten();
    let texts = texts.chain(marks.iter().map(|mark| mark.label()));
    part.words.iter().all(|word| texts.clone().any(|text| has_word(text, word)))
}

fn members<'a>(run: &'a Run, all: &Snapshot) -> (Vec<&'a str>, Vec<ParticipantRow>) {
    let reported: HashSet<_> =
        run.members.iter().flat_map(|(_, member)| member.latest.keys().copied()).collect();
    let name = |metric: u16| run.metrics.name(metric.into());
    let mut metrics = Vec::from_iter(reported);
    metrics.sort_by_cached_key(|&metric| (precedence(name(metric)), name(metric)));
    let losses: Vec<_> = metrics.iter().copied().filter(|&metric| is_loss(name(metric))).collect();
    let thresholds: Vec<_> = losses.iter().map(|&loss| high_loss_thresholds(run, loss)).collect();
    metrics.truncate(MAX_METRICS);
    let listed = all.participants().filter(|(feed, _)| *feed == run.feed);
    let listed: HashMap<_, _> = listed.map(|(_, one)| (&*one.id, one)).collect();
    let labels = ParticipantLabels::new(run, all);
    let line = |(id, member): (&str, &RunParticipant)| {
        let mut node = listed.get(id).map_or_else(|| Node::named(id), |one| Node::listed(one));
        node.take_timing(run, member);
        let own = || {
            losses
                .iter()
                .zip(&thresholds)
                .filter_map(|(at, thresholds)| Some((member.latest.get(at)?, thresholds)))
        };
        let has_diverged = own().any(|((_, loss), _)| !loss.is_finite());
        let is_high = own().any(|((round, loss), thresholds)| {
            thresholds.get(round).is_some_and(|threshold| loss > threshold)
        });
        let marks = marks([
            (Mark::Diverged, has_diverged),
            (Mark::Straggler, node.is_straggler),
            (Mark::HighLoss, is_high && !has_diverged),
        ]);
        let values = metrics.iter().map(|at| member.latest.get(at).map(|&(_, own)| Number(own)));
        let (label, round) = (labels.of(id), member.newest_round);
        ParticipantRow { node, label, marks, round, values: values.collect(), phases: None }
    };
    let lines = run.members.iter().map(line).collect();
    (metrics.into_iter().map(name).collect(), lines)
}

/// The threshold for a high loss in each round. It is per round, so that a participant last sampled long ago
/// is not compared with those that have trained since.
fn high_loss_thresholds(run: &Run, metric: u16) -> HashMap<i64, f64> {
    let latest = run.members.iter().filter_map(|(_, member)| member.latest.get(&metric).copied());
    let mut by_round = HashMap::<_, Vec<_>>::new();
    for (round, loss) in latest.filter(|(_, loss)| loss.is_finite()) {
        by_round.entry(round).or_default().push(loss);
    }
    let threshold = |(round, mut losses): (i64, Vec<f64>)| {
        losses.sort_unstable_by(f64::total_cmp);
        Some((round, HIGH_LOSS_FACTOR * median(&losses).filter(|&usual| usual > 0.0)?))
    };
    by_round.into_iter().filter_map(threshold).collect()
}

fn marks<const N: usize>(all: [(Mark, bool); N]) -> Vec<Mark> {
    all.into_iter().filter_map(|(mark, holds)| holds.then_some(mark)).collect()
}

fn ranks(run: &Run, JobDiagnosis { job, evidence, .. }: &JobDiagnosis) -> Vec<ParticipantRow> {
    let death = evidence.first_failure().filter(|death| !death.was_restarted && job.world() > 1);
    let first = death.map(|death| death.ranks[0].number());
    let line = |(at, (node, rank)): (usize, (Node, &Rank))| ParticipantRow {
        phases: evidence.pace.as_ref().and_then(|pace| pace.by_rank.get(at).copied()),
        marks: marks([
            (Mark::Hung, node.state == Some("hung")),
            (Mark::WentFirst, first == Some(rank.number())),
            (Mark::Straggler, node.is_straggler),
            (Mark::WasSlow, !node.is_straggler && node.lag_seconds.is_some()),
        ]),
        node,
        round: rank.status.steps.try_into().ok(),
        label: rank.number().to_string(),
        values: recent_step(rank).map_or([None; 3], |own| own.map(Number).map(Some)).to_vec(),
    };
    nodes::ranks(run).into_iter().zip(&job.ranks).enumerate().map(line).collect()
}

/// The [`RANK_COLUMNS`] in seconds per step, averaged over the later half of the rank's rows to skip warm-up.
fn recent_step(rank: &Rank) -> Option<[f64; 3]> {
    let (to, from) = (rank.rows.last()?, rank.rows[(rank.rows.len().checked_sub(1)?) / 2]);
    let steps = to.steps.checked_sub(from.steps).filter(|&steps| steps > 0)? as f64;
    let spent = to.totals - from.totals;
    let (data, waiting) = (spent[Phase::Data], spent[Phase::Waiting]);
    Some([spent.total() - waiting, data, waiting].map(|seconds| seconds / steps))
}

/// Sorts marked rows first, interleaving the marks so that forty diverged rows do not push the one straggler
/// off the screen. Unmarked rows follow, ordered by their first value.
fn worst_first(
    mut lines: Vec<ParticipantRow>,
    goal: Option<Goal>,
    has_ended: bool,
) -> Vec<ParticipantRow> {
    let badness = |line: &ParticipantRow| {
        let value = line.values.first().copied().flatten().map(|Number(value)| match goal {
            _ if !value.is_finite() => f64::INFINITY,
            Some(Goal::Max) => -value,
            _ => value,
        });
        let lag = line.node.lag_seconds;
        let is_late = matches!(line.marks.first(), Some(Mark::Straggler | Mark::WasSlow));
        let key = if is_late {
            lag
        } else if line.values.is_empty() {
            value.or(lag)
        } else {
            value
        };
        key.unwrap_or(f64::NEG_INFINITY)
    };
    let is_gone = |line: &ParticipantRow| match line.node.state {
        Some("offline") => !has_ended,
        state => matches!(state, Some("failed" | "killed")),
    };
    lines.sort_by(|a, b| {
        let by_name = || natural_order(&a.node.participant, &b.node.participant);
        is_gone(b).cmp(&is_gone(a)).then(badness(b).total_cmp(&badness(a))).then_with(by_name)
    });
    let mut taken = HashMap::<_, usize>::new();
    let mut turn = |&mark: &Mark| (*taken.entry(mark).and_modify(|n| *n += 1).or_default(), mark);
    let mut keyed: Vec<_> =
        lines.into_iter().map(|line| (line.marks.first().map(&mut turn), line)).collect();
    keyed.sort_by_key(|&(turn, _)| (turn.is_none(), turn));
    keyed.into_iter().map(|(_, line)| line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Skips;

    fn listed(run: &mut Run, search: &str) -> Vec<(String, Vec<&'static str>)> {
        let run = run.settled_copy();
        let rows = of_run(&run, &Snapshot::default(), &Paging::new(search, 0, 4)).page.rows;
        let marks = |line: &ParticipantRow| line.marks.iter().map(|mark| mark.label()).collect();
        rows.iter().map(|line| (line.node.participant.clone(), marks(line))).collect()
    }

    #[test]
    fn many_with_one_trouble_do_not_hide_one_with_another() {
        let mut run = Run::draft("run".into(), Skips::new("test"));
        let ids: Vec<_> = (0..100).map(|number| format!("c{number}")).collect();
        for round in 0..5 {
            for (at, id) in ids.iter().enumerate() {
                let loss = if at < 40 { f64::NAN } else { 1.0 + f64::from(at == 70) * 50.0 };
                run.report(round, id, "", [("loss", loss)]);
            }
            let finishes = ids.iter().map(|id| (&**id, if id == "c99" { 9.0 } else { 3.0 }));
            run.record_finishes(round, &Vec::from_iter(finishes));
        }
        let first =
            [("c0", "diverged"), ("c99", "straggler"), ("c70", "high loss"), ("c1", "diverged")];
        assert_eq!(listed(&mut run, ""), first.map(|(id, mark)| (id.into(), vec![mark])));
        assert_eq!(listed(&mut run, "STRAG c9"), [("c99".into(), vec!["straggler"])]);
    }

    #[test]
    fn a_loss_from_an_early_round_is_not_called_high() {
        let mut run = Run::draft("run".into(), Skips::new("test"));
        run.report(0, "early", "", [("loss", 2.3)]);
        ["a", "b", "c"].iter().for_each(|id| run.report(90, id, "", [("loss", 0.01)]));
        assert!(listed(&mut run, "").iter().all(|(_, marks)| marks.is_empty()));
    }
}
