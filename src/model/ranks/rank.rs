//! One rank: what its file says, what others saw of its end, and whether it lives.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Ending, Place, Row, Stage, Status};

/// These have the same number on every Unix.
pub const SIGABRT: i32 = 6;
pub const SIGKILL: i32 = 9;
pub const SIGTERM: i32 = 15;
/// SIGHUP, SIGINT, SIGQUIT and SIGTERM.
const STOP_SIGNALS: [i32; 4] = [1, 2, 3, SIGTERM];

/// What a rank's error says when another rank has gone or has not come.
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
/// A process that is still there this long after its script has ended hangs on its way out.
const LINGERING_SECONDS: f64 = 2.0;
/// The same once its reporter has ended too. torch takes a few seconds to unload.
const SILENT_LINGERING_SECONDS: f64 = 15.0;

/// What a rank says once, when it starts.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Identity {
    pub rank: u32,
    pub world: u32,
    pub hostname: String,
    pub boot_id: String,
    pub script: String,
    /// How many times this rank was started before, in this folder.
    pub attempt: u32,
    /// Unix seconds by the filesystem's clock.
    pub created: f64,
    /// Seconds between two reports.
    pub interval: f64,
    /// Whether the process holds a lock on the file for as long as it lives.
    pub is_locked: bool,
    #[serde(default)]
    pub pid: u32,
    /// The rest is absent in format 1. This tells the process from any other.
    #[serde(default)]
    pub token: String,
    /// The file's own, which a copy does not have.
    #[serde(default)]
    pub inode: Option<u64>,
    /// One launcher on this machine starts all the ranks.
    #[serde(default)]
    pub is_launch_local: bool,
    /// The folder of its Python's standard library.
    #[serde(default)]
    pub standard_library: String,
    /// The names of a row's figures.
    #[serde(default)]
    pub measures: Vec<String>,
}

impl Identity {
    pub fn token(&self) -> String {
        if self.token.is_empty() {
            format!("{}-{}", self.rank, self.attempt)
        } else {
            self.token.clone()
        }
    }

    /// Two reports this close together may have been written in either order.
    pub fn report_gap(&self) -> f64 {
        2.0 * self.interval + 1.0
    }
}

/// What a rank's parent and `exec` saw of it. Each fills in what it knows.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Exit {
    pub token: String,
    /// Its exit status, or the number of the signal that killed it with a minus.
    pub status: Option<i32>,
    /// Its launcher was stopping its ranks.
    pub was_asked: bool,
    /// No other of its launcher's ranks had failed before.
    pub is_first: bool,
    /// Its launcher takes such an end for a failure.
    pub is_failure: bool,
    /// The count in its `kills_file` afterwards.
    pub kills: Option<u64>,
    /// The exit status of the command that `exec` ran.
    pub command_status: Option<i32>,
    /// The signal that told `exec` to stop, and whether the rank lived until then.
    pub stop_signal: Option<i32>,
    pub was_alive_at_stop: bool,
    pub faults: Vec<FaultRecord>,
}

/// A hardware fault that arose on a rank's GPU or machine.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct FaultRecord {
    /// When, by the rank's own clock.
    pub seconds: f64,
    pub is_on_gpu: bool,
    /// False for one that a program causes, such as most Xids.
    pub is_hardware: bool,
    pub text: String,
    pub remedy: String,
}

impl Exit {
    pub fn merge(&mut self, other: Self) {
        self.status = self.status.or(other.status);
        self.kills = self.kills.into_iter().chain(other.kills).min();
        self.command_status = self.command_status.or(other.command_status);
        self.stop_signal = self.stop_signal.or(other.stop_signal);
        self.was_asked |= other.was_asked;
        self.is_first |= other.is_first;
        self.is_failure |= other.is_failure;
        self.was_alive_at_stop |= other.was_alive_at_stop;
        self.faults.extend(other.faults);
    }
}

/// Whether a rank's process is still there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Life {
    #[default]
    Alive,
    /// It no longer reports, and no lock says whether it lives: it is on another machine, or its
    /// file is a copy.
    Silent,
    /// Gone without a word, as after SIGKILL.
    Vanished,
    Ended(Ending),
}

/// One process of a job.
#[derive(Clone, Debug, Default)]
pub struct Rank {
    pub identity: Arc<Identity>,
    pub status: Arc<Status>,
    /// Ascending.
    pub rows: Arc<[Row]>,
    pub exit: Exit,
    /// The signal that it noted as it died, and where it stood then.
    pub last_words: Option<(i32, Arc<Place>)>,
    pub life: Life,
    /// When its file last changed. That is shown as the run's time, and no verdict rests on it.
    pub written_at: f64,
    /// Seconds without a report: until now, or until SIGTERM ended it. 0 after any other end.
    pub silence: f64,
}

impl Rank {
    pub fn number(&self) -> u32 {
        self.identity.rank
    }

    pub fn is_alive(&self) -> bool {
        self.life == Life::Alive
    }

    /// The signal that killed it, if anybody saw.
    pub fn signal(&self) -> Option<i32> {
        let seen = self.exit.status.filter(|&status| status < 0).map(i32::saturating_neg);
        // A library may catch a signal that was noted, and go on.
        let has_survived = self.exit.status.is_some();
        seen.or(self.last_words.as_ref().map(|(signal, _)| *signal).filter(|_| !has_survived))
    }

    /// `holds_lock` is `None` where the lock says nothing. A rank that may live is `Alive` here,
    /// since only its silence beside the other ranks' reports can tell more.
    pub fn life_by(&self, holds_lock: Option<bool>) -> Life {
        let (status, exit, signal) = (&self.status, &self.exit, self.signal());
        let lingers = status.stage == Stage::Exiting && status.idle >= LINGERING_SECONDS;
        let is_stopped = signal.is_some_and(|signal| {
            STOP_SIGNALS.contains(&signal) || (signal == SIGKILL && exit.was_asked)
        });
        if holds_lock == Some(true) {
            if status.ending.is_none() || lingers || self.silence > SILENT_LINGERING_SECONDS {
                return Life::Alive;
            }
        } else if exit.was_alive_at_stop {
            return Life::Ended(Ending::Stopped);
        }
        let has_failed_status = exit.status.is_some_and(|status| status > 0);
        Life::Ended(match status.ending {
            Some(Ending::Failed | Ending::Abandoned) if self.is_abandoned() => Ending::Abandoned,
            Some(Ending::Failed | Ending::Abandoned) => Ending::Failed,
            Some(Ending::Stopped) => Ending::Stopped,
            Some(Ending::Exited) if is_stopped && !lingers => Ending::Exited,
            _ if is_stopped || (has_failed_status && exit.was_asked) => Ending::Stopped,
            _ if has_failed_status && self.is_abandoned() => Ending::Abandoned,
            _ if has_failed_status => Ending::Failed,
            _ if signal.is_some_and(|one| one != SIGKILL || exit.is_failure) => {
                return Life::Vanished;
            }
            Some(Ending::Exited) => Ending::Exited,
            None if exit.status == Some(0) => Ending::Exited,
            None if signal.is_none() && holds_lock.is_none() => return Life::Alive,
            // Ray Train kills its workers once they have left their group.
            None if status.has_left && !self.was_killed_for_memory() => Ending::Exited,
            None if exit.stop_signal.is_some() && signal.is_none() => Ending::Stopped,
            None => return Life::Vanished,
        })
    }

    /// Whether its error is what another rank's end or hang looks like from here.
    fn is_abandoned(&self) -> bool {
        let status = &self.status;
        if status.ending == Some(Ending::Abandoned) {
            return !status.error_has(&["out of memory"]);
        }
        let is_in_collective = status.has_failed_waiting || status.error_has(COLLECTIVE_LIBRARIES);
        is_in_collective && status.error_has(PEER_ERRORS)
    }

    /// Whether it failed by an error of its own, even if its process has not gone yet.
    pub fn has_raised(&self) -> bool {
        let status = &self.status;
        // A `finally` that destroys the process group may keep the error from ever being printed.
        let is_held_up = status.stage == Stage::Leaving && status.idle >= LINGERING_SECONDS;
        let has_error =
            status.ending == Some(Ending::Failed) || (is_held_up && !status.error.is_empty());
        self.life == Life::Ended(Ending::Failed)
            || (has_error && !self.is_abandoned() && !self.has_ended_by_stop())
    }

    /// An error that comes after the signal to stop follows from that signal.
    fn has_ended_by_stop(&self) -> bool {
        self.exit.was_alive_at_stop && self.status.idle < LINGERING_SECONDS
    }

    /// Whether it has come to the end of its work, and not by an error.
    pub fn is_leaving(&self) -> bool {
        matches!(self.status.stage, Stage::Leaving | Stage::Exiting) && self.status.error.is_empty()
    }

    /// Whether the kernel counted such a kill in its cgroup as the rank ended.
    pub fn was_killed_for_memory(&self) -> bool {
        let memory = &self.status.memory;
        memory.earlier_kills.is_some() && self.exit.kills.max(memory.kills) > memory.earlier_kills
    }

    /// The share of its time that it waited for a CPU, in the steps that are judged.
    pub fn cpu_wait_share(&self) -> f64 {
        let status = &self.status;
        let seconds = (status.seconds - status.warm_up_seconds).max(f64::MIN_POSITIVE);
        ((status.cpu_wait - status.warm_up_cpu_wait) / seconds).clamp(0.0, 1.0)
    }

    /// A pipeline's stages send to each other, and all but the last have no loss. Ranks that
    /// exchange in a ring each have one.
    pub fn is_stage(&self) -> bool {
        let status = &self.status;
        status.transfers > status.steps / 2 && status.losses.unwrap_or(0) <= status.steps / 2
    }

    /// Its steps replay a CUDA graph, and so do the collectives within it.
    pub fn replays_graph(&self) -> bool {
        self.status.replays > self.status.steps / 2
    }

    /// Whether its own time can be told from its waits for other ranks.
    pub fn shows_waits(&self) -> bool {
        !self.replays_graph() && self.status.untimed_device.is_none()
    }

    /// Where it stands, or stood when a signal killed it. `None` if its last report is too old.
    pub fn place(&self) -> Option<&Place> {
        let noted = self.last_words.as_ref().map(|(_, place)| &**place);
        let reported =
            Some(&self.status.place).filter(|own| !self.is_mute() && !own.stack.is_empty());
        match self.life {
            Life::Vanished if noted.is_some() => noted,
            _ => reported.or(noted),
        }
    }
}
