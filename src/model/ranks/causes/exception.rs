//! A rank raised an error that no other cause explains, or exited with a status of failure.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::deaths::Death;
use crate::model::ranks::words::at_place;
use crate::model::ranks::{Life, RankEnding};

pub fn of_death(case: &Case, death: &Death) -> Option<Finding> {
    let rank = death
        .ranks
        .first()
        .filter(|rank| rank.has_raised() || rank.life == Life::Ended(RankEnding::Exited))?;
    let status = &rank.status;
    if status.error.is_empty() {
        let what = format!("it exited with status {}", rank.exit.status.unwrap_or(1));
        let finding = case.died(death, "exception", &what, "read the last lines of its log");
        return Some(finding.without_place());
    }
    let cause = status
        .error_causes
        .last()
        .map(|cause| format!(". That was caused by {cause}"))
        .unwrap_or_default();
    let lingers = if rank.is_alive() { ". Its process hangs while exiting" } else { "" };
    let what = format!(
        "{}it raised {}{cause}{lingers}",
        match at_place(rank.place()).trim_start() {
            "" => String::new(),
            place => format!("{place}, "),
        },
        status.error.trim_end_matches('.')
    );
    let advice = match status.error_has(&["cuda error", "hip error"]) {
        true => {
            "run with CUDA_LAUNCH_BLOCKING=1, since a GPU's error shows later than the line that caused it"
        }
        false if rank.identity.world == 1 => "fix that error",
        false => "fix that error; any errors on other ranks are only its consequences",
    };
    Some(case.died(death, "exception", &what, advice))
}
