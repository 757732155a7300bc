//! A rank's exit as other processes saw it, from the `exits` files in a run's folder.

use serde::{Deserialize, Serialize};

/// A rank's exit, as its parent process and `exec` saw it. Each fills in the fields that it knows.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Exit {
    pub token: String,
    /// The rank's exit status, or the negated number of the signal that killed it.
    pub status: Option<i32>,
    /// The launcher was already stopping its ranks when this one ended.
    pub was_asked: bool,
    /// No other rank of the same launcher had failed before.
    pub is_first: bool,
    /// The launcher treats this kind of end as a failure.
    pub is_failure: bool,
    /// The OOM kill count in the rank's `kills_file` after it ended.
    pub kills: Option<u64>,
    /// The exit status of the command that `exec` ran.
    pub command_status: Option<i32>,
    /// The signal that told `exec` to stop, and whether the rank lived until then.
    pub stop_signal: Option<i32>,
    pub was_alive_at_stop: bool,
    /// `exec` ended the rank because the job hung.
    pub was_hung: bool,
    /// How long `exec`'s attempt took, if this job was all that it ran.
    pub command_seconds: Option<f64>,
    pub faults: Vec<FaultRecord>,
}

/// A hardware fault that arose on a rank's GPU or machine.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct FaultRecord {
    /// When the fault arose, in seconds on the rank's own clock.
    pub seconds: f64,
    pub is_on_gpu: bool,
    /// False for a fault that a program causes, such as most Xids.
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
        self.was_alive_at_stop |= other.was_alive_at_stop || other.was_hung;
        self.was_hung |= other.was_hung;
        self.command_seconds = self.command_seconds.or(other.command_seconds);
        self.faults.extend(other.faults);
    }
}
