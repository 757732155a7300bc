//! Whether a job hangs, and which rank has not arrived.

use super::timeline::WARM_UP_STEPS;
use super::{Ending, Findings, Job, Life, Phase, Rank, Remark};

/// A pause may be this many times the longest that the rank has come out of.
const PAUSE_MARGIN: f64 = 3.0;
/// Starting up, saving, evaluating and computing take long for good reasons.
const GOOD_REASON_MARGIN: f64 = 5.0;

/// What a rank that stands still is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stall {
    /// In a collective.
    Waiting,
    /// Asleep outside one.
    Stuck,
    /// Using the CPU, or unable to say.
    Computing,
}

impl Stall {
    pub fn label(self) -> &'static str {
        ["waiting", "stuck", "computing"][self as usize]
    }
}

/// A job in which no rank moves.
#[derive(Clone, Debug)]
pub struct Hang {
    /// Those that have not arrived. Empty where the evidence cannot tell.
    pub ranks: Vec<u32>,
    /// How many only wait for them.
    pub waiting: usize,
    pub step: u64,
    pub seconds: f64,
}

impl Rank {
    /// Its reports have stopped, as when C code holds the interpreter or the process is suspended.
    pub fn is_mute(&self) -> bool {
        self.silence > self.report_gap()
    }

    pub fn idle_seconds(&self) -> f64 {
        self.status.idle + if self.is_mute() { self.silence } else { 0.0 }
    }

    /// `None` until it has stood still for longer than a pause can explain.
    pub fn stall(&self, hang_after: f64) -> Option<Stall> {
        let status = &self.status;
        let is_waiting = status.phase == Phase::Waiting;
        // A rank spins while it waits for its GPU, so there it says nothing to be busy.
        let has_good_reason = status.steps < WARM_UP_STEPS
            || matches!(status.phase, Phase::Checkpoint | Phase::Evaluation)
            || (status.is_busy && !is_waiting && status.gpu.is_none());
        let margin = if has_good_reason { GOOD_REASON_MARGIN } else { 1.0 };
        let patience = (margin * hang_after).max(PAUSE_MARGIN * status.longest_pause);
        (self.idle_seconds() > patience).then_some(match () {
            () if self.is_mute() => Stall::Computing,
            () if is_waiting => Stall::Waiting,
            () if status.is_busy => Stall::Computing,
            () => Stall::Stuck,
        })
    }
}

/// An ended job is judged by its ranks' last reports, which show a hang that it was stopped in.
pub fn judge(job: &Job, hang_after: f64, findings: &mut Findings) {
    let (mut stalled, mut gone, mut gave_up) = (Vec::new(), Vec::new(), 0);
    for rank in &job.ranks {
        match (rank.life, rank.stall(hang_after)) {
            (Life::Ended(Ending::Abandoned), _) => gave_up += 1,
            (Life::Ended(Ending::Exited | Ending::Failed), _) => gone.push(rank),
            (Life::Ended(_) | Life::Vanished, _) if job.is_live() => gone.push(rank),
            (Life::Silent, _) if !job.is_live() && rank.status.idle < hang_after => return,
            (_, Some(stall)) => stalled.push((rank, stall)),
            // It moves, or did when it ended.
            (_, None) => return,
        }
    }
    let Some(seconds) = stalled.iter().map(|(rank, _)| rank.idle_seconds()).reduce(f64::min) else {
        return;
    };
    // A file's time changes when it is copied, so a rank's own report must bear the silence out.
    if !job.is_live() && (!gone.is_empty() || stalled.iter().all(|(rank, _)| rank.is_mute())) {
        return;
    }
    // On NCCL Python does not block in a collective, but it has begun one more than the missing rank.
    let begun =
        |rank: &Rank| rank.status.collectives.filter(|_| !rank.is_mute() && !rank.is_stage());
    let fewest = stalled.iter().filter_map(|(rank, _)| begun(rank)).min();
    let (waiting, absent): (Vec<_>, Vec<_>) =
        stalled.iter().partition(|(rank, stall)| *stall == Stall::Waiting || begun(rank) > fewest);
    let (waiting, step) =
        (waiting.len() + gave_up, stalled.iter().map(|(rank, _)| rank.status.steps).min());
    if waiting == 0 && !absent.iter().any(|(_, stall)| *stall == Stall::Stuck) {
        let line = absent[0].0.status.line.clone();
        return findings.remarks.push(Remark::Computing { seconds, line });
    }
    // With the others gone, it is finishing its work, and holds nobody up.
    if waiting == 0 && !gone.is_empty() {
        return;
    }
    let has_lone_culprit = waiting > 0 && absent.len() + gone.len() == 1;
    if !job.is_whole()
        && !has_lone_culprit
        && absent.iter().all(|(_, stall)| *stall != Stall::Stuck)
    {
        // The rank that they wait for may be at work, for all that is known here.
        return findings.remarks.push(Remark::WaitingForElsewhere { seconds });
    }
    // Of several, some may only wait where the probe cannot see it, unless all sleep on one line.
    let is_alike = |(rank, stall): &(&Rank, Stall)| {
        *stall == Stall::Stuck && rank.status.stack == absent[0].0.status.stack
    };
    let is_certain = absent.len() == 1 || absent.iter().all(is_alike);
    let ranks = match (gone.is_empty(), is_certain) {
        (false, _) => gone.iter().map(|rank| rank.number()).collect(),
        (true, true) => absent.iter().map(|(rank, _)| rank.number()).collect(),
        (true, false) => Vec::new(),
    };
    findings.hang = Some(Hang { ranks, waiting, step: step.unwrap_or(0), seconds });
}

impl Remark {
    /// Whether it tells of a standstill that may be no hang, but is too long for any usual pause.
    pub fn is_overlong(&self, hang_after: f64) -> bool {
        let (Self::WaitingForElsewhere { seconds } | Self::Computing { seconds, .. }) = self else {
            return false;
        };
        *seconds > GOOD_REASON_MARGIN * hang_after
    }
}
