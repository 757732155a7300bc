//! How a thread that reads files shows that it is not stuck on a dead mount.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const STALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Shows that a long read is still making progress.
#[derive(Clone, Default)]
pub struct Heartbeat(Arc<Mutex<Option<Instant>>>);

impl Heartbeat {
    pub fn beat(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    /// Turns off stall detection until the next beat.
    pub fn rest(&self) {
        *self.0.lock() = None;
    }

    /// How long the thread has been stuck, if over [`STALL_TIMEOUT`]. Each stall is returned once.
    pub fn take_stall(&self) -> Option<Duration> {
        self.0.lock().take_if(|beat| beat.elapsed() > STALL_TIMEOUT).map(|beat| beat.elapsed())
    }
}
