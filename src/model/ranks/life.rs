//! Whether a rank lives, and if not, how it ended.

use super::{Rank, RankEnding, RankStage};

/// These have the same number on every Unix.
pub const SIGABRT: i32 = 6;
pub const SIGKILL: i32 = 9;
pub const SIGTERM: i32 = 15;
/// SIGHUP, SIGINT, SIGQUIT and SIGTERM.
const STOP_SIGNALS: [i32; 4] = [1, 2, 3, SIGTERM];

/// Phrases in a rank's error when a peer has died or never arrived.
const PEER_ERRORS: &[&str] = &[
    "timed out",
    "timeout",
    "connection closed",
    "connection reset",
    "connection refused",
    "connection was likely closed",
    "broken pipe",
    "read error",
    "remote process exited",
    "ncclremoteerror",
    "was aborted",
];
const COLLECTIVE_LIBRARIES: &[&str] = &["gloo", "nccl", "torch.distributed.dist"];
/// A process that is still there this long after its script has ended counts as hung while exiting.
const LINGERING_SECONDS: f64 = 2.0;
/// The longer limit for when the probe's reporter has ended too, since torch takes a few seconds to unload.
const SILENT_LINGERING_SECONDS: f64 = 15.0;

/// Whether a rank's process is still there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Life {
    #[default]
    Alive,
    /// The rank no longer reports, and no file lock shows whether it lives: it is on another
    /// machine, or its file is a copy.
    Silent,
    /// The process is gone and did not report its end, as after SIGKILL.
    Vanished,
    Ended(RankEnding),
}

impl Rank {
    /// The signal that killed the rank, if its launcher or its own handler recorded one.
    pub fn signal(&self) -> Option<i32> {
        // The exit status decides, since a library may catch a signal that the probe recorded, and carry on.
        match self.exit.status {
            Some(status) => (status < 0).then_some(status.saturating_neg()),
            None => self.fatal_signal.as_ref().map(|(signal, _)| *signal),
        }
    }

    /// Works out the rank's `Life`. `holds_lock` is `None` if the file lock cannot be checked. A
    /// rank that may be alive is `Alive` here, since only a comparison with the other ranks'
    /// reports can tell more.
    pub fn life_by(&self, holds_lock: Option<bool>) -> Life {
        let (status, exit, signal) = (&self.status, &self.exit, self.signal());
        let lingers = status.stage == RankStage::Exiting && status.idle >= LINGERING_SECONDS;
        let is_stopped = signal.is_some_and(|signal| {
            STOP_SIGNALS.contains(&signal) || (signal == SIGKILL && exit.was_asked)
        });
        if holds_lock == Some(true) {
            if status.ending.is_none() || lingers || self.silence > SILENT_LINGERING_SECONDS {
                return Life::Alive;
            }
        } else if exit.was_alive_at_stop {
            return Life::Ended(RankEnding::Stopped);
        }
        let has_failed_status = exit.status.is_some_and(|status| status > 0);
        Life::Ended(match status.ending {
            Some(RankEnding::Failed | RankEnding::Abandoned) if self.is_abandoned() => {
                RankEnding::Abandoned
            }
            Some(RankEnding::Failed | RankEnding::Abandoned) => RankEnding::Failed,
            Some(RankEnding::Stopped) => RankEnding::Stopped,
            Some(RankEnding::Exited) if is_stopped && !lingers => RankEnding::Exited,
            _ if is_stopped || (has_failed_status && exit.was_asked) => RankEnding::Stopped,
            _ if has_failed_status && self.is_abandoned() => RankEnding::Abandoned,
            _ if has_failed_status => RankEnding::Failed,
            _ if signal.is_some_and(|one| one != SIGKILL || exit.is_failure) => {
                return Life::Vanished;
            }
            Some(RankEnding::Exited) => RankEnding::Exited,
            None if exit.status == Some(0) => RankEnding::Exited,
            None if signal.is_none() && holds_lock.is_none() => return Life::Alive,
            // Ray Train kills its workers once they have left their group.
            None if status.has_left && !self.was_killed_for_memory() => RankEnding::Exited,
            None if exit.stop_signal.is_some() && signal.is_none() => RankEnding::Stopped,
            None => return Life::Vanished,
        })
    }

    /// Whether the rank's error is just the result of another rank's death or hang.
    fn is_abandoned(&self) -> bool {
        let status = &self.status;
        if status.ending == Some(RankEnding::Abandoned) {
            return !status.error_has(&["out of memory"]);
        }
        let is_in_collective = status.has_failed_waiting || status.error_has(COLLECTIVE_LIBRARIES);
        is_in_collective && status.error_has(PEER_ERRORS)
    }

    /// Whether the rank failed with an error of its own, even if its process is still there.
    pub fn has_raised(&self) -> bool {
        let status = &self.status;
        // A `finally` that destroys the process group may keep the error from ever being printed.
        let is_held_up = status.stage == RankStage::Leaving && status.idle >= LINGERING_SECONDS;
        let has_error =
            status.ending == Some(RankEnding::Failed) || (is_held_up && !status.error.is_empty());
        self.life == Life::Ended(RankEnding::Failed)
            || (has_error && !self.is_abandoned() && !self.has_ended_by_stop())
    }

    /// An error that comes after the signal to stop follows from that signal.
    fn has_ended_by_stop(&self) -> bool {
        self.exit.was_alive_at_stop && self.status.idle < LINGERING_SECONDS
    }

    /// Whether the rank has reached the end of its work without an error.
    pub fn is_leaving(&self) -> bool {
        matches!(self.status.stage, RankStage::Leaving | RankStage::Exiting)
            && self.status.error.is_empty()
    }

    /// Whether the OOM kill count of the rank's cgroup rose as the rank ended.
    pub fn was_killed_for_memory(&self) -> bool {
        let memory = &self.status.memory;
        memory.earlier_kills.is_some() && self.exit.kills.max(memory.kills) > memory.earlier_kills
    }
}
