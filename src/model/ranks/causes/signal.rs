//! A signal killed a rank, or stopped the job from outside.

use super::memory_growth::Growth;
use super::{Case, TroubleKind};
use crate::model::finding::Finding;
use crate::model::ranks::evidence::deaths::Death;
use crate::model::ranks::life::{SIGKILL, SIGTERM};
use crate::model::ranks::words::{at_place, signal_name};
use crate::model::ranks::{Life, Rank, RankEnding, Reading};

const CAUSE: &str = "signal";

pub fn of_death(case: &Case, death: &Death) -> Option<Finding> {
    let rank = &death.ranks[0];
    let is_counted = rank.status.memory.earlier_kills.is_some() && rank.exit.kills.is_some();
    let (mut what, advice) = match rank.signal() {
        None => (
            "it recorded no error or exit, as happens with SIGKILL, and the signal is unknown"
                .to_owned(),
            "read the scheduler's log and `dmesg` there",
        ),
        Some(SIGKILL) if is_counted => (
            "it was killed by SIGKILL, and the kernel counted no kill for lack of memory"
                .to_owned(),
            "look for who sent it: a user, the scheduler, or a memory watchdog such as systemd-oomd or Ray's",
        ),
        Some(signal @ (SIGKILL | SIGTERM)) => (
            format!("it was killed by {}", signal_name(signal)),
            "read the scheduler's log and `dmesg` there",
        ),
        Some(signal) if rank.fatal_signal.is_some() => (
            format!("it crashed with {}{}", signal_name(signal), at_place(rank.place())),
            "look at the C extension that this line calls, and at the last lines of its log",
        ),
        Some(signal) => {
            (format!("it was killed by {}", signal_name(signal)), "read the last lines of its log")
        }
    };
    if let Some(growth) = Growth::of(rank, Reading::Memory) {
        what += &format!(". Before that, its memory {}", growth.phrase());
    }
    Some(case.died(death, CAUSE, &what, advice))
}

pub fn of_stop(case: &Case) -> Option<(TroubleKind, Finding)> {
    let (job, evidence) = (case.job, case.evidence);
    let stopped = || job.ranks.iter().filter(|rank| rank.life == Life::Ended(RankEnding::Stopped));
    let told = job.ranks.iter().find_map(|rank| rank.exit.stop_signal);
    // A launcher stops the rest once one rank has failed in a collective.
    let has_failed_first = |rank: &Rank| {
        rank.life == Life::Ended(RankEnding::Abandoned)
            && rank.exit.is_first
            && !rank.exit.was_asked
    };
    let is_consequence = evidence.death.is_some()
        || evidence.hang.is_some()
        || (told.is_none() && job.ranks.iter().any(has_failed_first));
    if is_consequence || job.is_live() {
        return None;
    }
    let rank = stopped().next()?;
    let name = match told.or_else(|| stopped().find_map(Rank::signal)) {
        Some(signal) => signal_name(signal),
        None if rank.status.error.starts_with("KeyboardInterrupt") => "SIGINT".to_owned(),
        None => "a signal".to_owned(),
    };
    let detail = format!("The job was stopped from outside by {name}, in step {}.", job.steps());
    let advice =
        "if you did not stop it, read the scheduler's log for a time limit or a preemption";
    Some((TroubleKind::Stop, Finding::new(CAUSE, detail, advice)))
}
