//! How a thread that reads files shows that it is not stuck on a dead mount.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const LONGEST_SILENCE: Duration = Duration::from_secs(10);

/// Shows that a long read is still making progress.
#[derive(Clone, Default)]
pub struct Heartbeat(Arc<Mutex<Option<Instant>>>);

impl Heartbeat {
    pub fn beat(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    /// Silence is expected until the next beat.
    pub fn rest(&self) {
        *self.0.lock() = None;
    }

    /// How long the thread has been stuck. Each stall is told once.
    pub fn take_stall(&self) -> Option<Duration> {
        self.0.lock().take_if(|beat| beat.elapsed() > LONGEST_SILENCE).map(|beat| beat.elapsed())
    }
}
