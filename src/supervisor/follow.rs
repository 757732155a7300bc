//! Polls a remote source on a thread and runtime of its own, so that its trouble stays its own.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

use super::Health;
use crate::backoff::Backoff;
use crate::source::{Follower, SourceError};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_POLL_INTERVAL: Duration = Duration::from_secs(10);

pub struct Followed {
    pub source: Box<dyn Follower>,
    pub health: Arc<Health>,
}

impl Followed {
    pub fn start(mut self) -> io::Result<()> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new().name(self.health.source().to_owned()).spawn(move || {
            let mut backoff = Backoff::default();
            loop {
                let wait = match self.poll(&runtime) {
                    Some(cost) => {
                        backoff.reset();
                        cost.clamp(POLL_INTERVAL, LONGEST_POLL_INTERVAL)
                    }
                    None => backoff.next_wait(),
                };
                // Waiting inside the runtime keeps the source's streams flowing.
                runtime.block_on(async { tokio::time::sleep(wait).await });
            }
        })?;
        Ok(())
    }

    /// Returns how long the poll took, if it succeeded.
    fn poll(&mut self, runtime: &Runtime) -> Option<Duration> {
        let started = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| runtime.block_on(self.source.poll())));
        let bug =
            |_| Err(SourceError::Failed("internal error; please report it with this log".into()));
        let outcome = outcome.unwrap_or_else(bug);
        let cost = outcome.is_ok().then(|| started.elapsed());
        if cost.is_none() {
            self.source.interrupted();
        }
        self.health.record(outcome, started.elapsed());
        cost
    }
}
