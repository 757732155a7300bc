//! A rank's loop ended before the others', which wait for it in their next step.

use super::Case;
use super::phrases::collective_of;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::deaths::Death;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::words::{at_place, likewise, numbers, who};
use crate::model::ranks::{Life, Rank, RankEnding};

const CAUSE: &str = "out_of_data";
const ADVICE: &str = "give all ranks the same number of batches, as DistributedSampler does, or train within model.join()";

fn has_run_out(case: &Case, rank: &Rank, most_batches: u64) -> bool {
    rank.status.has_loader_ended && rank.status.batches < most_batches && !case.job.is_pipeline()
}

fn most_batches(case: &Case) -> u64 {
    case.job.ranks.iter().map(|rank| rank.status.batches).max().unwrap_or(0)
}

pub fn of_hang(case: &Case, hang: &Hang) -> Option<Finding> {
    let (job, most) = (case.job, most_batches(case));
    let has_finished =
        |rank: &Rank| rank.is_leaving() || rank.life == Life::Ended(RankEnding::Exited);
    // A rank that sleeps in its own code after its last batch is stuck there, whatever else holds.
    let is_done = |rank: &&Rank| {
        has_finished(rank)
            || (has_run_out(case, rank, most) && !hang.ranks.contains(&rank.number()))
    };
    let (done, others): (Vec<_>, Vec<_>) = job.ranks.iter().partition(is_done);
    let is_training = |rank: &&Rank| {
        hang.waiting.contains(&rank.number())
            && rank.status.backwards > 0
            && !rank.status.has_loader_ended
    };
    if hang.is_unclear || !others.iter().all(is_training) {
        return None;
    }
    let (rank, other) = (done.first()?, others.first()?);
    let reason = match has_run_out(case, rank, most) {
        true => format!(
            "ran out of batches after {}, while others have {most} or more",
            rank.status.batches
        ),
        false if rank.status.backwards < other.status.backwards => {
            format!("left its loop after {} steps", rank.status.steps)
        }
        false => return None,
    };
    let state = match has_finished(rank) {
        true => "has come to the end of its script".to_owned(),
        false => format!("is in {}{}", collective_of(rank), at_place(rank.place())),
    };
    let what = format!(
        "{} {reason}. It {state}, and rank {} waits in {}.{}",
        who(job, rank),
        other.number(),
        collective_of(other),
        likewise(numbers(&done))
    );
    Some(case.hung(hang, CAUSE, &what, ADVICE).naming(numbers(&done)).with_stack(rank.place()))
}

pub fn of_death(case: &Case, death: &Death) -> Option<Finding> {
    let rank = &death.ranks[0];
    (rank.life == Life::Ended(RankEnding::Exited) && rank.status.error.is_empty()).then(|| {
        let finding = match has_run_out(case, rank, most_batches(case)) {
            true => {
                let what = format!("it ran out of batches after {}, and exited while the others still trained", rank.status.batches);
                case.died(death, CAUSE, &what, ADVICE)
            }
            false => {
                let advice = "let all ranks decide together when to stop, and give them the same number of batches";
                case.died(death, CAUSE, "it exited without an error while the others still needed it", advice)
            }
        };
        finding.without_place()
    })
}
