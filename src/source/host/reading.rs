//! Runs one collector as a task of a `DeadlineBatch`, and holds its result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::collector::{Collector, CollectorSetup, CollectorSpec, Need};
use super::fault::ReadError;
use super::kernel_file::{CurrentFile, Reader};
use crate::metrics::{Capacity, Samples};
use crate::supervisor::deadline_batch::Task;

/// The result of one reading of a collector.
pub struct CollectorOutcome {
    pub samples: Samples,
    pub fault: Option<ReadError>,
    pub started: Instant,
    pub duration: Duration,
}

/// The state that the scrape can still read while the collector is stuck.
#[derive(Default)]
pub struct Mailbox {
    pub place: CurrentFile,
    pub outcome: Mutex<Option<CollectorOutcome>>,
}

/// Reads one collector, and leaves the outcome in its mailbox.
pub struct CollectorTask {
    row: &'static CollectorSpec,
    setup: Arc<CollectorSetup>,
    mailbox: Arc<Mailbox>,
    /// Created at the first reading, because creating it may hang too.
    pub collector: Option<Box<dyn Collector>>,
    /// The capacity to reserve: the last reading's size, plus the two health series.
    room: Capacity,
}

impl CollectorTask {
    pub fn new(
        row: &'static CollectorSpec,
        setup: Arc<CollectorSetup>,
        mailbox: Arc<Mailbox>,
    ) -> Self {
        Self { row, setup, mailbox, collector: None, room: Capacity::default() }
    }
}

impl Task for CollectorTask {
    fn run(&mut self, deadline: Instant) {
        let (started, mut reader) = (Instant::now(), Reader::new(&self.mailbox.place, deadline));
        let collector =
            self.collector.get_or_insert_with(|| (self.row.open)(&self.setup, &mut reader));
        let mut samples = Samples::with_capacity(self.room);
        let mut fault = collector.read(&mut reader, &mut samples).err();
        if self.row.need == Need::Core && samples.len() == 0 {
            fault.get_or_insert_with(|| reader.found_nothing());
        }
        self.room = samples.size().and_two_series();
        *self.mailbox.outcome.lock() =
            Some(CollectorOutcome { samples, fault, started, duration: started.elapsed() });
    }
}
