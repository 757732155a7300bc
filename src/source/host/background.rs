//! Runs collectors whose files can be slow on a background thread, so that no scrape waits for them.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::reading::CollectorTask;
use crate::supervisor::deadline_batch::{DeadlineBatch, TaskHandle};

/// How often background collectors are read, and how long a reading is served.
#[derive(Clone, Copy)]
pub struct Cycle {
    pub period: Duration,
    pub lifetime: Duration,
}

/// A collector may take up to `lifetime - period` without a gap in its series.
pub const CYCLE: Cycle =
    Cycle { period: Duration::from_secs(10), lifetime: Duration::from_secs(15) };

/// The thread that runs the cycle. It ends when this is dropped.
pub struct Background {
    _keeps_it_running: Sender<()>,
    /// Disconnects when the first pass over the collectors is over.
    first_round: Receiver<()>,
}

impl Background {
    /// If the system refuses a thread, the collectors show as stuck.
    pub fn start(jobs: Vec<TaskHandle<CollectorTask>>, period: Duration) -> Self {
        let ((running, stop), (unfinished, first_round)) = (mpsc::channel(), mpsc::channel());
        let cycle = move || {
            let (mut batch, mut unfinished) = (DeadlineBatch::new("host-slow"), Some(unfinished));
            loop {
                let next = Instant::now() + period;
                batch.run(jobs.iter(), next);
                unfinished.take();
                if stop.recv_timeout(next.saturating_duration_since(Instant::now()))
                    != Err(RecvTimeoutError::Timeout)
                {
                    return;
                }
            }
        };
        thread::Builder::new().name("host-cycle".into()).spawn(cycle).ok();
        Self { _keeps_it_running: running, first_round }
    }

    pub fn wait_for_first_round(&self, deadline: Instant) {
        self.first_round.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
    }
}
