//! All ranks wait, but in different collectives.

use std::collections::BTreeMap;

use super::Case;
use super::phrases::collective_of;
use crate::model::finding::Finding;
use crate::model::ranks::Rank;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::words::{at_place, listed, numbers};

const CAUSE: &str = "collective_mismatch";
const ADVICE: &str = "find the branch that only some ranks take: all must call the same collectives in the same order";
const MAX_LISTED: usize = 4;

fn name_of(rank: &Rank) -> &str {
    rank.waits_in().unwrap_or(&rank.status.collective)
}

/// Whether two ranks wait in their latest collectives, and those should have matched each other.
///
/// A host keeps queueing collectives while its GPU hangs, so on GPUs two ranks can be in different
/// calls even though the same earlier collective blocks both.
fn should_have_matched(a: &Rank, b: &Rank) -> bool {
    let finished = |rank: &Rank| {
        Some(rank.status.begun.values().sum::<u64>().saturating_sub(rank.unfinished()?))
    };
    match (a.unfinished(), b.unfinished()) {
        (Some(1), Some(theirs)) => {
            finished(a) == finished(b) && (theirs == 1 || name_of(a) == "barrier")
        }
        (Some(_), _) | (_, Some(_)) => false,
        (None, None) => a.status.gpu.is_none(),
    }
}

/// Whether each rank is ahead of the other in some process group, which is a deadlock.
fn are_deadlocked(a: &Rank, b: &Rank) -> bool {
    let is_ahead = |a: &Rank, b: &Rank| {
        a.status
            .begun
            .iter()
            .any(|(group, own)| b.status.begun.get(group).is_some_and(|theirs| own > theirs))
    };
    a.status.transfers == 0 && is_ahead(a, b) && is_ahead(b, a)
}

pub fn of_hang(case: &Case, hang: &Hang) -> Option<Finding> {
    let waiting = case.ranks(&hang.waiting);
    if !hang.ranks.is_empty()
        || hang.is_unclear
        || waiting.iter().any(|rank| name_of(rank).is_empty())
    {
        return None;
    }
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    waiting.iter().for_each(|&rank| by_name.entry(name_of(rank)).or_default().push(rank));
    let mut sides: Vec<_> = by_name.into_values().collect();
    // The outliers come first: the smallest group, or in a tie the one outside the gradients' all-reduce.
    sides.sort_by_key(|side| (side.len(), name_of(side[0]) == "gradients"));
    let (odd, usual) = (sides.first()?[0], sides.last()?[0]);
    let is_deadlock = (name_of(odd) == "recv" && sides.len() == 1 && !case.job.is_pipeline())
        || waiting.iter().any(|rank| are_deadlocked(odd, rank));
    // The stages of a pipeline are in different calls whatever has stopped it.
    let differ = sides.len() > 1
        && !case.job.is_pipeline()
        && (should_have_matched(odd, usual) || should_have_matched(usual, odd));
    if !differ && !is_deadlock {
        return None;
    }
    let tell = |side: &Vec<&Rank>| {
        let verb = if side.len() == 1 { "is" } else { "are" };
        format!(
            "{} {verb} in {}{}",
            listed(numbers(side)),
            collective_of(side[0]),
            at_place(side[0].place())
        )
    };
    let places = sides.iter().take(MAX_LISTED).map(tell).collect::<Vec<_>>().join("; ");
    let opening = if differ {
        "The ranks are in different collectives"
    } else {
        "The ranks wait for each other in a circle"
    };
    let mut what = format!("{opening}: {places}.");
    let has_skipped = |rank: &&Rank| {
        let has_all_batches =
            rank.status.batches >= usual.status.batches && rank.status.has_loader_ended;
        has_all_batches && rank.status.backwards < usual.status.backwards
    };
    let skipped: Vec<_> = waiting.iter().copied().filter(has_skipped).collect();
    if let Some(rank) = skipped.first() {
        let (batches, backwards) = (rank.status.batches, rank.status.backwards);
        what += &format!(
            " Rank {} has skipped a backward pass: it made {backwards} for {batches} batches, where rank {} is in its pass {}.",
            rank.number(),
            usual.number(),
            usual.status.backwards
        );
        let advice = "skip a batch on all ranks together, or multiply its loss by 0 and go through with the step";
        return Some(
            case.hung(hang, CAUSE, &what, advice)
                .naming(numbers(&skipped))
                .with_stack(rank.place()),
        );
    }
    let stands_out =
        sides.len() == 2 && (sides[0].len() < sides[1].len() || name_of(usual) == "gradients");
    let finding = case.hung(hang, CAUSE, &what, ADVICE);
    // Ranks in the gradients' all-reduce are where they should be, even if they are the minority.
    let odd = if name_of(odd) == "gradients" { &sides[sides.len() - 1] } else { &sides[0] };
    Some(if differ && stands_out {
        finding.naming(numbers(odd)).with_stack(odd[0].place())
    } else {
        finding
    })
}
