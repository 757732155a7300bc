//! A loader's worker process hangs, fails or is killed.

use super::Case;
use super::phrases::others_wait;
use crate::model::finding::Finding;
use crate::model::ranks::Rank;
use crate::model::ranks::evidence::deaths::Death;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::words::{at, likewise, numbers, who};

const CAUSE: &str = "loader_worker";
/// The text that torch puts before the error that a worker raised.
const QUOTE: &str = "Original Traceback (most recent call last): ";

pub fn of_hang(case: &Case, hang: &Hang) -> Option<Finding> {
    let ranks = case.ranks(&hang.ranks);
    let rank = ranks.first()?;
    // A worker that began its batch long after the rank stalled is not what the rank waits for.
    let worker =
        rank.status.worker.as_ref().filter(|worker| worker.seconds >= rank.status.idle / 2.0)?;
    let what = format!(
        "{} waits for a batch, and its loader's worker is stuck{}.{}{}",
        who(case.job, rank),
        at(&worker.place.line),
        likewise(numbers(&ranks)),
        others_wait(hang)
    );
    let advice = "check the storage that this line reads, or a lock that the worker inherited when it was forked";
    Some(
        case.hung(hang, CAUSE, &what, advice)
            .blaming(case.job, &ranks)
            .with_stack(Some(&worker.place)),
    )
}

pub fn was_worker_killed(rank: &Rank) -> bool {
    rank.status.error_has(&["dataloader worker (pid"])
}

/// The error as the worker raised it, without torch's wrapping.
pub fn own_error(rank: &Rank) -> &str {
    let error = &rank.status.error;
    error.rsplit_once(QUOTE).map_or(error, |(_, own)| own)
}

pub fn of_death(case: &Case, death: &Death) -> Option<Finding> {
    let (rank, status) = (&death.ranks[0], &death.ranks[0].status);
    if status.error_has(&["in dataloader worker process"]) {
        let what = format!("its loader's worker raised {}", own_error(rank));
        return Some(case.died(
            death,
            CAUSE,
            &what,
            "fix or skip that sample; num_workers=0 raises the error in the rank itself",
        ));
    }
    was_worker_killed(rank).then(|| {
        let errors = status.error_causes.iter().chain([&status.error]);
        let words = errors
            .filter_map(|text| text.split_once("killed by signal: ")?.1.split('.').next())
            .next();
        // torch gives a signal's description, and not its name.
        let names = [
            ("Killed", "SIGKILL"),
            ("Segmentation", "SIGSEGV"),
            ("Abort", "SIGABRT"),
            ("Terminated", "SIGTERM"),
            ("Bus", "SIGBUS"),
        ];
        let name = words.map(|words| {
            names.iter().find(|(own, _)| words.starts_with(own)).map_or(words, |(_, name)| name)
        });
        let what = match name {
            Some(name) => format!("its loader's worker was killed by {name}"),
            None => format!("its loader's worker died: {}", status.error),
        };
        case.died(
            death,
            CAUSE,
            &what,
            "look for what killed the worker; with num_workers=0 a crash shows its line",
        )
        .without_place()
    })
}
