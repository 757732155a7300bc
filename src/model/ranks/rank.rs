//! One rank, as its file tells of it.

use std::sync::Arc;

use serde::Deserialize;

use super::{Phase, Phases};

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
    /// Unix seconds by the filesystem's clock, which all machines share.
    pub created: f64,
    /// Seconds between two reports.
    pub interval: f64,
    /// Whether the process holds a lock on the file for as long as it lives.
    pub is_locked: bool,
}

/// The GPU that a rank trains on.
#[derive(Clone, Debug, Deserialize)]
pub struct Gpu {
    /// As CUDA numbers it for this process.
    pub index: u32,
    /// Empty where torch does not say.
    pub uuid: String,
}

/// How a rank said that it ended.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Exited,
    /// Of an error of its own.
    Failed,
    /// Of an error in a collective, which another rank's end or hang causes.
    Abandoned,
    /// By Ctrl-C or SIGTERM.
    Stopped,
}

/// A rank's latest report.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    /// Steps finished, which is also the number of the step that it is in.
    pub steps: u64,
    /// Since it started.
    pub seconds: f64,
    pub totals: Phases,
    pub phase: Phase,
    /// Seconds since it last went from one phase to another.
    pub idle: f64,
    pub longest_pause: f64,
    /// Seconds that its training thread was ready to run but had no CPU.
    pub cpu_wait: f64,
    /// How much of `seconds` and `cpu_wait` went by in the warm-up.
    pub warm_up_seconds: f64,
    pub warm_up_cpu_wait: f64,
    /// That one of its loader's worker processes has spent on batches. Zero where none was timed.
    pub worker_seconds: f64,
    /// Sends and receives between two ranks.
    pub transfers: u64,
    pub gpu: Option<Gpu>,
    /// The rest is known only while it stands still, or once it has ended.
    pub is_busy: bool,
    pub collectives: Option<u64>,
    /// With the innermost frame last.
    pub stack: Vec<String>,
    /// The innermost frame of the job's own code.
    pub line: String,
    pub ending: Option<Ending>,
    pub error: String,
}

/// The running totals after this many steps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row {
    pub steps: u64,
    pub totals: Phases,
}

/// Whether a rank's process is still there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Alive,
    /// On another machine, and no longer reporting. It may be dead, or only unable to.
    Silent,
    /// Gone without a word, as after SIGKILL.
    Vanished,
    Ended(Ending),
}

/// One process of a job.
#[derive(Clone, Debug)]
pub struct Rank {
    pub identity: Arc<Identity>,
    pub status: Arc<Status>,
    /// Ascending.
    pub rows: Arc<[Row]>,
    pub life: Life,
    /// When its file last changed, by the filesystem's clock.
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

    /// Two reports this close together may have been written in either order.
    pub fn report_gap(&self) -> f64 {
        2.0 * self.identity.interval + 1.0
    }

    /// The share of its time that it waited for a CPU, in the steps that are judged.
    pub fn cpu_wait_share(&self) -> f64 {
        let status = &self.status;
        let seconds = (status.seconds - status.warm_up_seconds).max(f64::MIN_POSITIVE);
        ((status.cpu_wait - status.warm_up_cpu_wait) / seconds).clamp(0.0, 1.0)
    }

    /// A pipeline's stages differ by design.
    pub fn is_stage(&self) -> bool {
        self.status.transfers > self.status.steps / 2
    }
}
