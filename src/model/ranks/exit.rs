//! What others saw of a rank's end, as the `exits` files of a run's folder hold it.

use serde::{Deserialize, Serialize};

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
    /// `exec` ended it, since its job hung.
    pub was_hung: bool,
    /// How long `exec`'s attempt took, if this job was all that it ran.
    pub command_seconds: Option<f64>,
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
        self.was_alive_at_stop |= other.was_alive_at_stop || other.was_hung;
        self.was_hung |= other.was_hung;
        self.command_seconds = self.command_seconds.or(other.command_seconds);
        self.faults.extend(other.faults);
    }
}
