//! The traits that a source implements for the supervisor.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use crate::io::Heartbeat;
use crate::io::input::Refused;
use crate::metrics::Samples;
use crate::model::hardware::Hardware;

/// How long a scrape waits for a blocking call before it goes on without the answer.
pub const READ_DEADLINE: Duration = Duration::from_secs(1);

/// Why a source has no good reading.
#[derive(Clone, Debug, PartialEq)]
pub enum SourceError {
    /// Nothing to read on this machine, such as no NVIDIA driver. Not an alert.
    Absent(String),
    /// Still starting, so neither up nor down.
    Starting,
    /// The cause and the remedy, worded the same for as long as the fault is the same.
    Failed(String),
}

impl SourceError {
    /// The error for an empty folder. A command fails, but a server may start before the first run.
    pub fn nothing_yet(why: String, serves: bool) -> Self {
        if serves { Self::Absent(why) } else { Self::Failed(why) }
    }
}

/// A part of a source that failed alone, such as one host collector.
#[derive(Clone)]
pub struct FailedPart {
    /// The part, the cause and the remedy.
    pub why: String,
    pub fails_check: bool,
}

impl From<Refused> for FailedPart {
    fn from(refused: Refused) -> Self {
        Self { why: refused.message, fails_check: refused.is_failure }
    }
}

/// This machine's hardware, read at the scrape.
pub trait LocalSource: Send {
    /// Appends the series that it could read and fills in its part of `hardware`, also when it
    /// fails. It must not block: whatever can hang runs on a [`super::worker::Worker`].
    fn read(
        &mut self,
        out: &mut Vec<Arc<Samples>>,
        hardware: &mut Hardware,
    ) -> Result<(), SourceError>;

    /// Series that need what the other sources have put in `hardware`. It must not block.
    fn complete(&mut self, _hardware: &Hardware) -> Option<Arc<Samples>> {
        None
    }

    /// The parts that failed in the last reading, whether or not that took the source down.
    fn failed_parts(&self) -> Vec<FailedPart> {
        Vec::new()
    }
}

/// One poll in progress.
pub type Polled<'a> = Pin<Box<dyn Future<Output = Result<(), SourceError>> + 'a>>;

/// A manager or a file, followed in the background on a thread of its own.
pub trait Follower: Send {
    /// Catches up with the source. Tasks that it spawns keep running between polls.
    fn poll(&mut self) -> Polled<'_>;

    /// Withdraws live gauges after a failed poll. Finished rounds stay.
    fn interrupted(&mut self);

    /// The parts that could not be read as of the last poll, although the source is up.
    fn failed_parts(&self) -> Vec<FailedPart> {
        Vec::new()
    }

    /// Files that might be logs and give no run, each with the reason. Only `check` shows them.
    fn skipped_files(&self) -> Vec<String> {
        Vec::new()
    }

    /// For a source that must be asked less often than the supervisor would.
    fn least_wait(&self) -> Duration {
        Duration::ZERO
    }

    /// For a source that reads files. Its calls have no deadline, so its heartbeat is watched instead,
    /// and it burdens nobody, so it is retried without back-off. Its runtime has no sockets, which
    /// saves four descriptors for each path.
    fn heartbeat(&self) -> Option<Heartbeat> {
        None
    }
}
