//! The work is done, and a process does not end.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::RankStage;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::words::{at, at_place, likewise, numbers, who};

pub fn of_hang(case: &Case, hang: &Hang) -> Option<Finding> {
    let ranks = case.ranks(if hang.ranks.is_empty() { &hang.waiting } else { &hang.ranks });
    if hang.is_unclear || !ranks.iter().all(|rank| rank.is_leaving()) {
        return None;
    }
    let rank = ranks.first()?;
    let thread = rank.status.open_threads.first();
    let (what, advice) = match thread {
        _ if rank.status.stage == RankStage::Leaving => (
            format!("is stuck in `destroy_process_group`{}", at_place(rank.place())),
            "let every rank call it, once its collectives have ended and its CUDA graphs are deleted",
        ),
        Some(thread) => (
            format!(
                "has finished its script, but Python waits for its thread `{}`{}",
                thread.name,
                at(&thread.place.line)
            ),
            "stop that thread at the end, or start it with daemon=True",
        ),
        None => (
            format!(
                "has finished its script, but its process does not end{}",
                at_place(rank.place())
            ),
            "look for an exit handler, a child process or a library's clean-up that waits",
        ),
    };
    let what = format!("{} {what}.{}", who(case.job, rank), likewise(numbers(&ranks)));
    let finding = case.hung(hang, "at_exit", &what, advice).blaming(case.job, &ranks);
    Some(finding.with_stack(thread.map(|thread| &thread.place).or(rank.place())))
}
