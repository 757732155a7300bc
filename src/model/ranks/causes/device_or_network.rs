//! Every rank has arrived, and still their collective does not end.

use super::phrases::collective_of;
use super::{Case, TroubleKind};
use crate::model::finding::Finding;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::words::{at_place, listed};
use crate::model::ranks::{Life, RankEnding};

const CAUSE: &str = "device_or_network";
const ADVICE: &str =
    "run `swarmscope check` and read `dmesg` on each machine, and look at the links between them";

pub fn of_hang(case: &Case, hang: &Hang) -> Option<Finding> {
    if hang.is_unclear || !hang.ranks.is_empty() {
        return None;
    }
    let waiting = case.ranks(&hang.waiting);
    let rank = waiting.first()?;
    // A rank file of format 1 does not name the collective, so a mismatch cannot be ruled out.
    let is_known = waiting.iter().all(|rank| !rank.identity.measures.is_empty());
    // A rank that failed only because another timed out may itself have been the late one.
    let may_have_been_late = waiting.iter().any(|rank| {
        rank.life == Life::Ended(RankEnding::Abandoned)
            && !rank.status.error_has(&["timed out", "timeout"])
    });
    if !is_known || may_have_been_late || !case.job.is_whole() {
        return None;
    }
    let what = if rank.status.gpu.is_some() {
        let idle = Vec::from_iter(
            waiting.iter().filter(|one| one.unfinished() == Some(0)).map(|one| one.number()),
        );
        let hint = (!idle.is_empty() && idle.len() < waiting.len()).then(|| {
            format!(" No collective is under way on {}, so begin with that GPU.", listed(idle))
        });
        format!(
            "Every rank waits for its GPU, rank {}{}. No host holds the others up, so a GPU or the network hangs.{}",
            rank.number(),
            at_place(rank.place()),
            hint.unwrap_or_default()
        )
    } else {
        format!(
            "Every rank has arrived in {}, and it does not end, so the network hangs.",
            collective_of(rank)
        )
    };
    Some(case.hung(hang, CAUSE, &what, ADVICE))
}

/// Ranks lost their connection to each other although none had died.
pub fn of_broken_connection(case: &Case) -> Option<(TroubleKind, Finding)> {
    let (job, evidence) = (case.job, case.evidence);
    let is_unexplained =
        job.is_whole() && !job.is_live() && evidence.death.is_none() && evidence.hang.is_none();
    let abandoned =
        || job.ranks.iter().filter(|rank| rank.life == Life::Ended(RankEnding::Abandoned));
    let was_first = abandoned().count() == job.ranks.len()
        || abandoned().any(|rank| rank.exit.is_first && !rank.exit.was_asked);
    let was_stopped = job.ranks.iter().any(|rank| rank.exit.stop_signal.is_some());
    if !is_unexplained || !was_first || was_stopped {
        return None;
    }
    let rank = abandoned().next()?;
    let detail = format!(
        "Ranks failed in a collective in step {}, and no rank had ended before that. Rank {} raised {}",
        rank.status.steps,
        rank.number(),
        rank.status.error
    );
    Some((TroubleKind::Death, Finding::new(CAUSE, detail, ADVICE)))
}
