//! Whether a job hangs, and which ranks have not arrived.

use std::collections::HashMap;

use super::Evidence;
use crate::model::ranks::life::SIGABRT;
use crate::model::ranks::remarks::Remark;
use crate::model::ranks::stall::Stall;
use crate::model::ranks::{Job, Life, Rank, RankEnding, RankStage};

/// A job without progress for this long, and for `STANDING_STEPS` mean steps, is not called healthy.
const STANDING_SECONDS: f64 = 5.0;
const STANDING_STEPS: f64 = 3.0;

/// A job in which no rank makes progress, or in which some timed out waiting.
#[derive(Clone, Debug, Default)]
pub struct Hang {
    /// The ranks that have not arrived. Empty where all wait, or the evidence cannot tell.
    pub ranks: Vec<u32>,
    /// The ranks that wait, or did.
    pub waiting: Vec<u32>,
    /// There are several ranks that do not seem to wait, and none stands out.
    pub is_unclear: bool,
    /// A collective's timeout ended it.
    pub has_timed_out: bool,
    pub step: u64,
    pub seconds: f64,
}

impl Rank {
    /// Whether the rank died of a collective's timeout. gloo raises an error then, and NCCL's
    /// watchdog aborts.
    pub fn has_timed_out(&self, hang_after: f64) -> bool {
        let was_aborted =
            self.signal().map_or(self.status.gpu.is_some(), |signal| signal == SIGABRT);
        let least = hang_after.min(self.deadline(hang_after)) - self.identity.interval;
        let is_waiting =
            matches!(self.state(hang_after), Stall::Waiting | Stall::Spinning | Stall::OnDevice);
        match self.life {
            Life::Ended(RankEnding::Abandoned) => self.status.error_has(&["timed out", "timeout"]),
            Life::Vanished => {
                was_aborted
                    && is_waiting
                    && self.status.idle >= least.max(1.0)
                    && self.identity.world > 1
            }
            _ => false,
        }
    }

    /// The rank's counts of started collectives, by process group. Empty for a rank with
    /// point-to-point transfers, since those are counted too and differ between pipeline stages.
    fn counts(&self) -> impl Iterator<Item = (&str, u64)> {
        let status = &self.status;
        let by_group = status.begun.iter().map(|(group, &count)| (group.as_str(), count));
        let all = by_group.chain(status.collectives.map(|count| ("", count)));
        all.filter(|_| !self.has_missed_reports() && status.transfers == 0)
    }
}

pub fn find(job: &Job, hang_after: f64, evidence: &mut Evidence) {
    // If no rank reports, the filesystem may be down or the files may be copies, so judge by the
    // last reports.
    let reporting = job.ranks.iter().filter(|rank| matches!(rank.life, Life::Alive | Life::Silent));
    let is_quiet =
        reporting.clone().next().is_some() && reporting.clone().all(Rank::has_missed_reports);
    let latest = job.ranks.iter().map(|rank| rank.silence).fold(f64::INFINITY, f64::min);
    let as_reported: Vec<_> = match is_quiet {
        true => job
            .ranks
            .iter()
            .map(|one| Rank { silence: one.silence - latest, ..one.clone() })
            .collect(),
        false => Vec::new(),
    };
    evidence.hang = hang(job, if is_quiet { &as_reported } else { &job.ranks }, hang_after);
    if evidence.hang.is_some() {
        return;
    }
    if is_quiet {
        let seconds = reporting.map(|rank| rank.silence).fold(f64::INFINITY, f64::min);
        return evidence.remarks.push(Remark::NoReports { seconds, is_alive: job.is_live() });
    }
    let step = evidence.pace.as_ref().map_or(0.0, |pace| pace.phases.total());
    let least = STANDING_SECONDS.max(STANDING_STEPS * step).min(hang_after);
    let was_stopped = |rank: &Rank| rank.life == Life::Ended(RankEnding::Stopped) && !job.is_live();
    let present = job
        .ranks
        .iter()
        .filter(|rank| matches!(rank.life, Life::Alive | Life::Silent) || was_stopped(rank));
    let seconds = present.clone().map(Rank::idle_seconds).fold(0.0, f64::max);
    if seconds > least {
        let (waiting, busy): (Vec<_>, Vec<_>) = present.partition(|rank| rank.waits_in().is_some());
        let line = busy.first().and_then(|rank| rank.place()).map(|place| place.line.clone());
        evidence.remarks.push(Remark::StandsStill {
            seconds,
            has_ended: !job.is_live(),
            waiting: waiting.len(),
            busy: busy.iter().map(|rank| rank.number()).collect(),
            is_compiling: busy.first().is_some_and(|rank| rank.status.is_compiling),
            line: line.unwrap_or_default(),
        });
    }
}

/// An ended job is judged by its ranks' last reports, which show a hang that it was stopped in.
fn hang(job: &Job, ranks: &[Rank], hang_after: f64) -> Option<Hang> {
    // If all ranks vanished with no signal recorded, the job was killed or the files are copies.
    let have_all_vanished =
        ranks.iter().all(|rank| rank.life == Life::Vanished && rank.signal().is_none());
    let has_timed_out =
        !have_all_vanished && ranks.iter().any(|rank| rank.has_timed_out(hang_after));
    let (mut stalled, mut gone, mut gave_up) = (Vec::new(), Vec::new(), Vec::new());
    for rank in ranks {
        match rank.life {
            Life::Ended(RankEnding::Abandoned) => gave_up.push(rank),
            _ if has_timed_out && rank.has_timed_out(hang_after) => gave_up.push(rank),
            Life::Ended(RankEnding::Exited | RankEnding::Failed) => gone.push(rank),
            Life::Ended(_) | Life::Vanished if job.is_live() && !has_timed_out => gone.push(rank),
            // Once a collective has timed out, a stall counts however short it is.
            _ if has_timed_out => stalled.push((rank, rank.state(hang_after))),
            _ => stalled.push((rank, rank.stall(hang_after)?)),
        }
    }
    let standing = || stalled.iter().map(|(rank, _)| *rank);
    let waited = gave_up.iter().map(|rank| rank.status.idle.max(rank.status.longest_pause));
    let seconds = match has_timed_out {
        true => waited.chain(standing().map(Rank::idle_seconds)).reduce(f64::max)?,
        false => standing().map(Rank::idle_seconds).reduce(f64::min)?,
    };
    let step = standing().chain(gave_up.iter().copied()).map(|rank| rank.status.steps).min()?;

    // On NCCL, Python does not block in a collective, but it has begun one more than the missing rank.
    let mut fewest = HashMap::new();
    for (group, count) in standing().flat_map(Rank::counts) {
        fewest.entry(group).and_modify(|own: &mut u64| *own = count.min(*own)).or_insert(count);
    }
    let is_ahead = |rank: &Rank| rank.counts().any(|(group, count)| count > fewest[group]);
    // If some rank is stuck asleep, a rank that spins on its GPU is waiting for that one.
    let has_sleeper = stalled.iter().any(|&(rank, stall)| stall == Stall::Stuck && !is_ahead(rank));
    let (waiting, mut absent): (Vec<_>, Vec<_>) =
        stalled.iter().copied().partition(|&(rank, stall)| {
            let is_mute_beside_gpu = rank.has_missed_reports() && rank.status.gpu.is_some();
            matches!(stall, Stall::Waiting | Stall::OnDevice)
                || is_ahead(rank)
                || (has_sleeper && (stall == Stall::Spinning || is_mute_beside_gpu))
        });
    let waiting: Vec<_> =
        waiting.iter().map(|(rank, _)| *rank).chain(gave_up).map(Rank::number).collect();
    let found = Hang { waiting, has_timed_out, step, seconds, ..Hang::default() };

    let is_undecided =
        |&(_, stall): &(&Rank, Stall)| matches!(stall, Stall::Working | Stall::Spinning);
    if has_timed_out {
        absent.retain(|&(_, stall)| stall != Stall::Spinning);
    } else if absent.iter().any(is_undecided) || (found.waiting.is_empty() && !has_sleeper) {
        return None;
    }
    if !stalled.is_empty()
        && standing().all(Rank::is_leaving)
        && found.waiting.len() + absent.len() == stalled.len()
    {
        let ranks = absent.iter().map(|(rank, _)| rank.number()).collect();
        return Some(Hang { ranks, ..found });
    }
    if !gone.is_empty() {
        // With nobody waiting, the last rank is finishing its work, and holds nobody up.
        let is_needed = job.is_live() && !found.waiting.is_empty();
        return is_needed
            .then(|| Hang { ranks: gone.iter().map(|rank| rank.number()).collect(), ..found });
    }
    if !job.is_whole() && !has_sleeper && absent.len() != 1 {
        // A rank without a file here may be working on another machine. But if this machine's
        // launcher started it, it would have a file by now.
        let is_unstarted = |rank: &Rank| rank.identity.is_launch_local && rank.status.steps == 0;
        let missing = (0..job.world()).filter(|&number| job.rank(number).is_none());
        return (absent.is_empty() && ranks.iter().all(is_unstarted))
            .then(|| Hang { ranks: missing.collect(), ..found });
    }
    // If several ranks seem absent, some may be waiting where the probe cannot see it. They are
    // blamed only if all are stuck on the same line or still starting.
    let is_alike = |&(rank, stall): &(&Rank, Stall)| {
        rank.status.stage == RankStage::Starting
            || (stall == Stall::Stuck && rank.status.place.stack == absent[0].0.status.place.stack)
    };
    let is_unclear = absent.len() > 1 && !absent.iter().all(is_alike);
    let ranks = if is_unclear {
        Vec::new()
    } else {
        absent.iter().map(|(rank, _)| rank.number()).collect()
    };
    Some(Hang { ranks, is_unclear, ..found })
}
