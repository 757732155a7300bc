//! Whether one rank has made no progress for too long, and what it is doing.

use super::evidence::lines::is_read_from_gpu;
use super::timeline::WARM_UP_STEPS;
use super::{Phase, Rank, RankStage};

/// A pause counts as a stall only beyond this multiple of the longest that the rank has recovered from.
const PAUSE_MARGIN: f64 = 3.0;
/// The multiple of `hang_after` allowed for start-up, checkpoints, evaluation and long computations.
pub const GOOD_REASON_MARGIN: f64 = 5.0;
/// A hang is reported by this share of the collectives' timeout at the latest, before the job dies of it.
const TIMEOUT_SHARE: f64 = 0.8;
/// NCCL's default, for a rank that does not report its own.
const USUAL_TIMEOUT_SECONDS: f64 = 600.0;
/// A busy rank that was sampled in more functions than this is working, and not in a busy loop.
pub const SPINNING_FUNCTIONS: u32 = 6;

/// The state of a stalled rank.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stall {
    /// Waiting for other ranks.
    Waiting,
    /// Asleep outside a collective.
    Stuck,
    /// In a busy loop, not reporting, or asleep where that is usual. The rank is at fault only if
    /// others wait.
    Computing,
    /// Busy on the CPU while it uses a GPU. It may be waiting for that GPU, which may be waiting
    /// for another rank's.
    Spinning,
    /// Busy-waiting for a long time in a call that waits for the GPU.
    OnDevice,
    /// Compiling, or busy in many functions, which is no hang.
    Working,
}

impl Stall {
    pub fn label(self) -> &'static str {
        ["waiting", "stuck", "computing", "spinning", "device", "working"][self as usize]
    }
}

impl Rank {
    /// Whether the rank's reports have stopped, as when C code holds the GIL or the process is suspended.
    pub fn has_missed_reports(&self) -> bool {
        self.silence > self.identity.report_gap()
    }

    pub fn idle_seconds(&self) -> f64 {
        self.status.idle + if self.has_missed_reports() { self.silence } else { 0.0 }
    }

    /// How many of the rank's collectives are in flight on its GPU. `None` on a CPU, where gloo's
    /// threads can record completions out of order, and the host itself waits anyway.
    pub fn unfinished(&self) -> Option<u64> {
        if self.status.gpu.is_some() { self.status.unfinished } else { None }
    }

    /// The name of the call in which the rank waits for other ranks, if it does.
    pub fn waits_in(&self) -> Option<&str> {
        let status = &self.status;
        let innermost = status.place.stack.last().map_or("", String::as_str);
        let is_own_gpu = status.collective == "synchronize" && self.unfinished() == Some(0);
        if self.has_missed_reports() {
            None
        } else if status.stage == RankStage::Joining
            || (status.has_failed_waiting && status.start_wait.is_none())
        {
            Some("init_process_group")
        } else if status.has_failed_waiting {
            Some(&status.collective)
        } else if status.stage == RankStage::Leaving {
            Some("destroy_process_group")
        } else if status.phase == Phase::Waiting && !is_own_gpu || self.unfinished() > Some(0) {
            Some(&status.collective)
        } else if innermost.starts_with("torch/distributed/distributed_c10d.py") {
            innermost.rsplit(' ').next()
        } else {
            None
        }
    }

    /// How many collectives the rank has started in the default process group.
    pub fn begun_with_all(&self) -> Option<u64> {
        let status = &self.status;
        if self.has_missed_reports() || status.transfers != 0 {
            return None;
        }
        let default_group = status.begun.get("0@0").copied();
        default_group.or(status.collectives)
    }

    /// The seconds of waiting after which the rank's collectives are about to time out.
    pub fn deadline(&self, hang_after: f64) -> f64 {
        match self.status.timeout {
            _ if self.identity.world == 1 => f64::INFINITY,
            Some(timeout) if timeout > self.status.longest_pause => TIMEOUT_SHARE * timeout,
            None if self.status.longest_pause < USUAL_TIMEOUT_SECONDS => {
                (TIMEOUT_SHARE * USUAL_TIMEOUT_SECONDS).max(hang_after)
            }
            // The rank has survived a longer pause, so that timeout is not the one that applies.
            _ => f64::INFINITY,
        }
    }

    /// The rank's state, however short its stall has been.
    pub fn state(&self, hang_after: f64) -> Stall {
        let status = &self.status;
        let is_long =
            self.idle_seconds() > self.allowed_pause(GOOD_REASON_MARGIN * hang_after, hang_after);
        if self.has_missed_reports() {
            Stall::Computing
        } else if self.waits_in().is_some() {
            Stall::Waiting
        } else if status.is_compiling || (status.is_busy && status.functions > SPINNING_FUNCTIONS) {
            Stall::Working
        } else if status.gpu.is_some() && (status.is_busy || status.phase == Phase::Waiting) {
            let reads = status.phase == Phase::Waiting || is_read_from_gpu(&status.place);
            let waits_for_nothing = self.unfinished() == Some(0) && !self.replays_graph();
            match (is_long, reads) {
                (false, _) => Stall::Spinning,
                (true, false) if waits_for_nothing => Stall::Computing,
                (true, false) if status.unfinished.is_some() => Stall::Working,
                (true, _) => Stall::OnDevice,
            }
        } else if status.is_busy || status.stage == RankStage::Starting {
            Stall::Computing
        } else {
            Stall::Stuck
        }
    }

    fn allowed_pause(&self, least: f64, hang_after: f64) -> f64 {
        least.max(PAUSE_MARGIN * self.status.longest_pause).min(self.deadline(hang_after))
    }

    /// The rank's state, once it has been stalled for longer than a pause can explain.
    pub fn stall(&self, hang_after: f64) -> Option<Stall> {
        let (status, state, idle) = (&self.status, self.state(hang_after), self.idle_seconds());
        let has_good_reason = (status.steps < WARM_UP_STEPS && status.stage != RankStage::Exiting)
            || matches!(status.phase, Phase::Checkpoint | Phase::Evaluation)
            || status.is_saving
            || (status.is_busy && matches!(state, Stall::Computing | Stall::Working));
        let least = if has_good_reason { GOOD_REASON_MARGIN * hang_after } else { hang_after };
        if idle <= self.allowed_pause(least, hang_after) {
            return None;
        }
        // A stall that counts early only because a timeout is near is `Computing`, so it is blamed
        // only if others wait.
        let is_early = idle <= least.max(PAUSE_MARGIN * status.longest_pause);
        let is_excused = is_early && (has_good_reason || idle <= hang_after);
        Some(if state == Stall::Stuck && is_excused { Stall::Computing } else { state })
    }
}
