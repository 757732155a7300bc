//! Which rank went first.
//!
//! The others soon follow, by an error in a collective or by their launcher's SIGTERM. So it is how
//! a rank ended that tells, and times only part what lies seconds apart.

use super::{Ending, Findings, Job, Life, Phase, Rank, Remark};

/// The rank whose end brought the job down.
#[derive(Clone)]
pub struct Failure {
    pub rank: Rank,
    pub step: u64,
    /// The job was started again afterwards.
    pub was_restarted: bool,
}

pub fn judge(job: &Job, findings: &mut Findings) {
    // Whoever ends a job that hangs is not the cause of anything.
    let was_stopped_hanging = findings.hang.is_some() && !job.is_live();
    let latest = if was_stopped_hanging { Ok(None) } else { first_to_go(&job.ranks) };
    let (rank, was_restarted) = match latest {
        Ok(Some(rank)) => (Some(rank), false),
        Ok(None) => (first_to_go(&job.earlier).ok().flatten(), true),
        Err(remark) => return findings.remarks.push(remark),
    };
    let peers = if was_restarted { &job.earlier } else { &job.ranks };
    findings.failure = rank.map(|rank| Failure {
        rank: rank.clone(),
        step: last_step(rank, peers),
        was_restarted,
    });
}

/// A rank that is killed may not have told its last few steps, but those that waited for it have.
fn last_step(rank: &Rank, peers: &[Rank]) -> u64 {
    let abandoned = peers.iter().filter(|peer| peer.life == Life::Ended(Ending::Abandoned));
    let theirs =
        abandoned.map(|peer| peer.status.steps).min().filter(|_| rank.status.ending.is_none());
    rank.status.steps.max(theirs.unwrap_or(0))
}

/// `Ok(None)` if nothing failed, and a remark if something did but no one rank stands out.
fn first_to_go(ranks: &[Rank]) -> Result<Option<&Rank>, Remark> {
    let with = |life: Life| ranks.iter().filter(move |rank| rank.life == life);
    let is_down = |rank: &&Rank| !matches!(rank.life, Life::Alive | Life::Ended(Ending::Exited));
    let has_dead = ranks.iter().filter(is_down).any(|rank| rank.life != Life::Silent);
    // Silence alone may be a slow filesystem's.
    if !has_dead && with(Life::Alive).next().is_some() {
        return Ok(None);
    }
    let Some(earliest) = ranks.iter().filter(is_down).map(|rank| rank.written_at).reduce(f64::min)
    else {
        return Ok(None);
    };
    let is_early = |rank: &&Rank| rank.written_at <= earliest + rank.report_gap();
    let failed: Vec<_> = with(Life::Ended(Ending::Failed)).filter(is_early).collect();
    // `os._exit` after the last step is no crash.
    let final_step = with(Life::Ended(Ending::Exited)).map(|rank| rank.status.steps).max();
    let is_followed = ranks.iter().any(|rank| {
        matches!(rank.life, Life::Alive | Life::Ended(Ending::Abandoned | Ending::Stopped))
    });
    let is_lost =
        |rank: &&Rank| is_followed || final_step.is_none_or(|steps| rank.status.steps < steps);
    let lost: Vec<_> =
        with(Life::Vanished).chain(with(Life::Silent)).filter(is_early).filter(is_lost).collect();
    let is_abandoned = with(Life::Ended(Ending::Abandoned)).next().is_some();
    match (&failed[..], &lost[..]) {
        ([rank], _) | ([], [rank]) => Ok(Some(rank)),
        ([], []) => {
            let is_in_step = |rank: &Rank| {
                !matches!(rank.status.phase, Phase::Other | Phase::Checkpoint | Phase::Evaluation)
            };
            let was_needed = is_abandoned || with(Life::Ended(Ending::Stopped)).any(is_in_step);
            match Vec::from_iter(with(Life::Ended(Ending::Exited)).filter(is_early))[..] {
                [rank] if was_needed => Ok(Some(rank)),
                _ if is_abandoned => Err(Remark::Abandoned),
                _ => Ok(None),
            }
        }
        ([], _) => Err(Remark::EndedTogether {
            ranks: lost.len(),
            error: String::new(),
            line: String::new(),
        }),
        ([first, ..], _) => {
            let (error, line) = (first.status.error.clone(), first.status.line.clone());
            Err(Remark::EndedTogether { ranks: failed.len(), error, line })
        }
    }
}
