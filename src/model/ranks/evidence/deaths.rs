//! Which rank died first.
//!
//! The others soon follow, by an error in a collective or by their launcher's SIGTERM. So the way
//! that a rank ended decides, and times only order deaths that are seconds apart.

use std::collections::HashSet;

use super::Evidence;
use crate::model::ranks::job::report_lags;
use crate::model::ranks::life::SIGABRT;
use crate::model::ranks::remarks::Remark;
use crate::model::ranks::{Job, Life, Phase, Rank, RankEnding};

/// The rank whose death brought the job down, or several if they died together.
#[derive(Clone)]
pub struct Death {
    /// Never empty.
    pub ranks: Vec<Rank>,
    pub step: u64,
    /// The job was started again afterwards.
    pub was_restarted: bool,
}

pub fn find(job: &Job, hang_after: f64, evidence: &mut Evidence) {
    let death = |ranks: Vec<&Rank>, all: &[Rank], was_restarted| {
        let step = last_step(ranks.first()?, all);
        Some(Death { ranks: ranks.into_iter().cloned().collect(), step, was_restarted })
    };
    evidence.earlier_death = death(first_to_fail(&job.earlier, hang_after), &job.earlier, true);
    let mut first = first_to_fail(&job.ranks, hang_after);
    // Ranks that were killed to end a hang are not the cause of anything.
    if evidence.hang.as_ref().is_some_and(|hang| hang.has_timed_out || !job.is_live()) {
        let lags = job.ranks.iter().zip(report_lags(&job.ranks));
        let died_before = lags
            .filter(|(rank, lag)| rank.life == Life::Vanished && *lag > rank.identity.report_gap());
        let died_before: HashSet<_> = died_before.map(|(rank, _)| rank.number()).collect();
        first.retain(|rank| rank.has_raised() || died_before.contains(&rank.number()));
    }
    // A copy of a live job's files, and a launcher that kills finished ranks, look the same.
    let is_unexplained = |rank: &&Rank| {
        let has_failed = rank.exit.command_status.is_some_and(|status| status != 0);
        let has_no_known_end =
            matches!(rank.life, Life::Vanished | Life::Silent) && rank.signal().is_none();
        has_no_known_end && !has_failed && !rank.was_killed_for_memory()
    };
    if first.len() == job.ranks.len() && first.iter().all(is_unexplained) {
        if first.iter().any(|rank| rank.life == Life::Vanished) {
            evidence.remarks.push(Remark::EndedUnexplained { ranks: first.len() });
        }
        return;
    }
    if !(job.is_live() && awaits_exit_status(job, &first)) {
        evidence.death = death(first, &job.ranks, false);
    }
}

/// Whether these ranks have only just died, so that their launcher may still report their exit status.
fn awaits_exit_status(job: &Job, first: &[&Rank]) -> bool {
    let lags = job.ranks.iter().zip(report_lags(&job.ranks));
    let is_fresh = |(rank, lag): &(&Rank, f64)| *lag <= rank.identity.report_gap();
    let fresh: HashSet<_> = lags.filter(is_fresh).map(|(rank, _)| rank.number()).collect();
    first.iter().all(|rank| {
        let has_local_launcher = !rank.identity.token.is_empty() && rank.identity.is_launch_local;
        let is_open = rank.exit.status.is_none() && rank.status.error.is_empty();
        has_local_launcher && is_open && fresh.contains(&rank.number())
    })
}

/// The step in which a rank died. A killed rank may not have reported its last few steps, but the
/// ranks that waited for it have.
fn last_step(rank: &Rank, peers: &[Rank]) -> u64 {
    let abandoned = peers.iter().filter(|peer| peer.life == Life::Ended(RankEnding::Abandoned));
    let theirs = if rank.status.ending.is_none() {
        abandoned.map(|peer| peer.status.steps).min()
    } else {
        None
    };
    rank.status.steps.max(theirs.unwrap_or(0))
}

/// The ranks that failed first. Empty if none failed by itself.
fn first_to_fail(ranks: &[Rank], hang_after: f64) -> Vec<&Rank> {
    let is_down = |rank: &Rank| {
        rank.has_raised() || !matches!(rank.life, Life::Alive | Life::Ended(RankEnding::Exited))
    };
    let has_dead = ranks.iter().any(|rank| is_down(rank) && rank.life != Life::Silent);
    // Missing reports alone may be due to a slow filesystem.
    if !has_dead && ranks.iter().any(Rank::is_alive) {
        return Vec::new();
    }
    let lags = report_lags(ranks);
    let with_lags = || ranks.iter().zip(lags.iter().copied());
    // A rank that had stopped reporting ended some time after its last report, so that report
    // cannot date it.
    let dated = with_lags().filter(|(rank, _)| {
        is_down(rank) && (rank.life == Life::Silent || !rank.has_missed_reports())
    });
    let earliest = dated.map(|(_, lag)| lag).fold(0.0, f64::max);
    let early = |wanted: &dyn Fn(&Rank) -> bool| {
        let is_early = |(rank, lag): &(&Rank, f64)| *lag >= earliest - rank.identity.report_gap();
        Vec::from_iter(
            with_lags().filter(is_early).map(|(rank, _)| rank).filter(|rank| wanted(rank)),
        )
    };
    let with = |life: Life| ranks.iter().filter(move |rank| rank.life == life);

    // `os._exit` after the last step is no crash.
    let final_step = with(Life::Ended(RankEnding::Exited)).map(|rank| rank.status.steps).max();
    let is_followed = ranks.iter().any(|rank| {
        matches!(rank.life, Life::Alive | Life::Ended(RankEnding::Abandoned | RankEnding::Stopped))
    });
    let mut lost = early(&|rank| {
        let has_left_early = final_step.is_none_or(|steps| rank.status.steps < steps);
        matches!(rank.life, Life::Vanished | Life::Silent)
            && !rank.has_timed_out(hang_after)
            && (is_followed || has_left_early || rank.signal().is_some())
    });
    // NCCL's watchdog aborts the ranks whose peer has died. Each launcher marks its own first failure.
    let is_aborted = |rank: &&Rank| rank.signal() == Some(SIGABRT);
    if !lost.iter().all(is_aborted) {
        lost.retain(|rank| !is_aborted(rank));
    } else if lost.iter().any(|rank| rank.exit.is_first) {
        lost.retain(|rank| rank.exit.is_first);
    }
    let mut raised = early(&Rank::has_raised);
    if !lost.is_empty() || raised.iter().any(|rank| !rank.status.has_failed_waiting) {
        raised.retain(|rank| !rank.status.has_failed_waiting);
    }
    // A rank that is stopped may leave with a status of its own choice.
    if raised.iter().any(|rank| !rank.status.error.is_empty()) {
        raised.retain(|rank| !rank.status.error.is_empty());
    } else if !lost.is_empty() {
        raised.retain(|rank| rank.exit.is_first && lost.iter().all(is_aborted));
    }
    if !raised.is_empty() {
        return raised;
    }
    if !lost.is_empty() {
        return lost;
    }

    let is_stopped_from_outside = ranks.iter().any(|rank| rank.exit.stop_signal.is_some());
    let is_in_step = |rank: &Rank| {
        rank.waits_in().is_some()
            || !matches!(rank.status.phase, Phase::Other | Phase::Checkpoint | Phase::Evaluation)
    };
    let was_needed = with(Life::Ended(RankEnding::Abandoned)).next().is_some()
        || ranks.iter().any(|rank| rank.has_timed_out(hang_after))
        || with(Life::Ended(RankEnding::Stopped)).any(is_in_step);
    let exited =
        early(&|rank| rank.life == Life::Ended(RankEnding::Exited) && !rank.exit.was_asked);
    if was_needed && !exited.is_empty() {
        return exited;
    }
    // Ranks whose launcher saw them die of a SIGTERM that neither the launcher nor `exec` sent.
    let terminated = early(&|rank| {
        let exit = &rank.exit;
        exit.is_first
            && exit.is_failure
            && !exit.was_asked
            && exit.command_status.is_some()
            && rank.signal().is_some()
    });
    if is_stopped_from_outside || ranks.len() == 1 { Vec::new() } else { terminated }
}
