//! Polls a remote source on a thread and runtime of its own, so that it cannot block another.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

use super::backoff::Backoff;
use super::{Follower, Health, SourceError};
use crate::io::Heartbeat;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const STARTING_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_POLL_INTERVAL: Duration = Duration::from_secs(10);

/// A source that is to be polled in the background, with its health.
pub struct FollowedSource {
    pub source: Box<dyn Follower>,
    pub health: Arc<Health>,
}

impl FollowedSource {
    pub fn start(mut self) -> io::Result<()> {
        self.source.heartbeat().inspect(|heartbeat| self.health.watch(heartbeat.clone()));
        let mut builder = Builder::new_current_thread();
        if self.source.heartbeat().is_none() {
            builder.enable_io();
        }
        let runtime = builder.enable_time().build()?;
        std::thread::Builder::new().name(self.health.source().to_owned()).spawn(move || {
            let mut backoff = Backoff::default();
            loop {
                let started = Instant::now();
                let wait = match self.poll(&runtime) {
                    Ok(()) => {
                        backoff.reset();
                        started.elapsed().clamp(POLL_INTERVAL, LONGEST_POLL_INTERVAL)
                    }
                    Err(SourceError::Starting) => STARTING_INTERVAL,
                    Err(_) if self.source.heartbeat().is_some() => POLL_INTERVAL,
                    Err(_) => backoff.next_wait(),
                };
                let wait = wait.max(self.source.least_wait());
                // Waiting inside the runtime keeps the source's streams flowing.
                runtime.block_on(async { tokio::time::sleep(wait).await });
            }
        })?;
        Ok(())
    }

    fn poll(&mut self, runtime: &Runtime) -> Result<(), SourceError> {
        let (started, heartbeat) = (Instant::now(), self.source.heartbeat());
        heartbeat.as_ref().inspect(|heartbeat| heartbeat.beat());
        let outcome = catch_unwind(AssertUnwindSafe(|| runtime.block_on(self.source.poll())));
        *self.health.failed_parts.lock() = self.source.failed_parts();
        *self.health.skipped_files.lock() = self.source.skipped_files();
        heartbeat.inspect(Heartbeat::rest);
        let bug =
            |_| Err(SourceError::Failed("internal error; please report it with this log".into()));
        let outcome = outcome.unwrap_or_else(bug);
        if matches!(outcome, Err(SourceError::Failed(_))) {
            self.source.interrupted();
        }
        self.health.record(outcome.clone(), started.elapsed());
        outcome
    }
}
