//! One rank: what its file says, what others saw of its end, and whether it lives.

use std::sync::Arc;

use serde::Deserialize;

use super::{CodeLocation, Exit, Life, RankStatus, StepRow};

/// The header that a rank writes once, when it starts.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct RankIdentity {
    pub rank: u32,
    pub world: u32,
    pub hostname: String,
    pub boot_id: String,
    pub script: String,
    /// How many times this rank was started before, in this folder.
    pub attempt: u32,
    /// When the rank's file was created, in Unix seconds by the filesystem's clock.
    pub created: f64,
    /// Seconds between two reports.
    pub interval: f64,
    /// Whether the process holds a lock on the file for as long as it lives.
    pub is_locked: bool,
    #[serde(default)]
    pub pid: u32,
    /// A unique id for the process. This and the fields below are absent in format 1.
    #[serde(default)]
    pub token: String,
    /// The inode of the original file, by which a copy is recognised.
    #[serde(default)]
    pub inode: Option<u64>,
    /// One launcher on this machine starts all the ranks.
    #[serde(default)]
    pub is_launch_local: bool,
    /// The folder of its Python's standard library.
    #[serde(default)]
    pub standard_library: String,
    /// The process's age in seconds when its file was created. `exec_seconds` is the same for
    /// `exec`'s attempt.
    #[serde(default)]
    pub process_seconds: f64,
    #[serde(default)]
    pub exec_seconds: Option<f64>,
    /// The names of the columns in each row.
    #[serde(default)]
    pub measures: Vec<String>,
}

impl RankIdentity {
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

/// One process of a job.
#[derive(Clone, Debug, Default)]
pub struct Rank {
    pub identity: Arc<RankIdentity>,
    pub status: Arc<RankStatus>,
    /// Running totals, in ascending order of steps.
    pub rows: Arc<[StepRow]>,
    pub exit: Exit,
    /// The fatal signal that the rank recorded as it died, and its code location then.
    pub fatal_signal: Option<(i32, Arc<CodeLocation>)>,
    pub life: Life,
    /// When the rank's file last changed, in Unix seconds. It is shown as the run's time; no
    /// verdict uses it.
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

    /// The share of its time after the warm-up that the rank waited for a CPU.
    pub fn cpu_wait_share(&self) -> f64 {
        let status = &self.status;
        let seconds = (status.seconds - status.warm_up_seconds).max(f64::MIN_POSITIVE);
        ((status.cpu_wait - status.warm_up_cpu_wait) / seconds).clamp(0.0, 1.0)
    }

    /// Whether the rank is a pipeline stage other than the last: it sends to its peers and has no
    /// loss. Ranks that exchange data in a ring also send, but each has a loss.
    pub fn is_stage(&self) -> bool {
        let status = &self.status;
        status.transfers > status.steps / 2 && status.losses.unwrap_or(0) <= status.steps / 2
    }

    /// Whether the rank's steps replay a CUDA graph, which hides the collectives inside it.
    pub fn replays_graph(&self) -> bool {
        self.status.replays > self.status.steps / 2
    }

    /// Whether the rank's own work can be told from its waits for other ranks.
    pub fn shows_waits(&self) -> bool {
        !self.replays_graph() && self.status.untimed_device.is_none()
    }

    /// The rank's code location now, or when a signal killed it. `None` if its last report is too old.
    pub fn place(&self) -> Option<&CodeLocation> {
        let noted = self.fatal_signal.as_ref().map(|(_, place)| &**place);
        let reported = Some(&self.status.place)
            .filter(|own| !self.has_missed_reports() && !own.stack.is_empty());
        match self.life {
            Life::Vanished if noted.is_some() => noted,
            _ => reported.or(noted),
        }
    }
}
