//! A loss was NaN or infinite. The all-reduce spreads that, so the rank that had it first is the clue.

use super::{Case, TroubleKind};
use crate::model::finding::Finding;
use crate::model::ranks::Rank;
use crate::model::ranks::words::{likewise, numbers, who};
use crate::units::counted;

const CAUSE: &str = "non_finite_loss";
const ADVICE: &str =
    "look at the batch of that step, then at the learning rate; resume from a checkpoint before it";

pub fn find(case: &Case) -> Option<(TroubleKind, Finding)> {
    let job = case.job;
    let seen = || job.ranks.iter().filter_map(|rank| Some((rank, rank.status.non_finite?)));
    let Some(step) = seen().map(|(_, own)| own.first).min() else { return by_own_check(case) };
    let first: Vec<_> = seen().filter(|(_, own)| own.first == step).map(|(rank, _)| rank).collect();
    // A GPU's losses are read some steps after the host has passed them.
    let judged_steps = |rank: &Rank| rank.rows.last().map_or(0, |row| row.steps);
    let lasts = seen().any(|(rank, own)| own.last + 1 >= judged_steps(rank));
    // Ranks report at different moments, so the one that had it first may not have said so yet.
    let has_told = |rank: &Rank| rank.status.non_finite.is_some() || judged_steps(rank) >= step;
    let is_known = job.is_whole() && job.ranks.iter().all(has_told);
    let first = if is_known { first } else { Vec::new() };
    let place = match first.len() {
        0 => "or before on a rank that has not reported that step here.".to_owned(),
        count if count > 1 && count == job.ranks.len() => "on all ranks at once.".to_owned(),
        _ => format!(
            "first on {}.{}",
            who(job, first[0]).replacen("Rank", "rank", 1),
            likewise(numbers(&first))
        ),
    };
    let (count, last) =
        seen().fold((0, 0), |(count, last), (_, own)| (count.max(own.count), last.max(own.last)));
    let course = match lasts {
        true => "It has not recovered.".to_owned(),
        false => format!(
            "That happened {}, last in step {last}, and it has been finite since.",
            counted(count, "time")
        ),
    };
    let detail = format!("The loss became NaN or infinite in step {step}, {place} {course}");
    let kind = if lasts { TroubleKind::Divergence } else { TroubleKind::Warning };
    Some((kind, Finding::new(CAUSE, detail, ADVICE).blaming(job, &first)))
}

/// A job that checks its loss itself stops before backward, where the probe would read it.
fn by_own_check(case: &Case) -> Option<(TroubleKind, Finding)> {
    let death = case.evidence.death.as_ref()?;
    let error = death.ranks[0].status.error.to_lowercase();
    let has_word =
        |wanted| error.split(|letter: char| !letter.is_alphabetic()).any(|word| word == wanted);
    (has_word("loss") && ["nan", "inf", "finite"].into_iter().any(has_word)).then(|| {
        let detail = format!(
            "The job's error message says that the loss was not finite in step {}.",
            death.step
        );
        (
            TroubleKind::Divergence,
            Finding::new(CAUSE, detail, ADVICE).blaming(case.job, &Vec::from_iter(&death.ranks)),
        )
    })
}
