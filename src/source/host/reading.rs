//! One collector as a task for a batch, and what it gave.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::collector::{Collector, CollectorSetup, CollectorSpec, Need};
use super::fault::ReadError;
use super::kernel_file::{CurrentFile, Reader};
use crate::metrics::{Room, Samples};
use crate::supervisor::deadline_batch::Task;

/// What one reading of a collector gave.
pub struct CollectorOutcome {
    pub samples: Samples,
    pub fault: Option<ReadError>,
    pub started: Instant,
    pub duration: Duration,
}

/// What stays within the scrape's reach while the collector is stuck.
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
    /// Made by the first reading, because making it may hang too.
    pub collector: Option<Box<dyn Collector>>,
    /// The last reading's size, and that of the health series which are added to it.
    room: Room,
}

impl CollectorTask {
    pub fn new(
        row: &'static CollectorSpec,
        setup: Arc<CollectorSetup>,
        mailbox: Arc<Mailbox>,
    ) -> Self {
        Self { row, setup, mailbox, collector: None, room: Room::default() }
    }
}

impl Task for CollectorTask {
    fn run(&mut self, deadline: Instant) {
        let (started, mut reader) = (Instant::now(), Reader::new(&self.mailbox.place, deadline));
        let collector =
            self.collector.get_or_insert_with(|| (self.row.open)(&self.setup, &mut reader));
        let mut samples = Samples::with_room(self.room);
        let mut fault = collector.read(&mut reader, &mut samples).err();
        if self.row.need == Need::Core && samples.len() == 0 {
            fault.get_or_insert_with(|| reader.found_nothing());
        }
        self.room = samples.size().and_two_series();
        *self.mailbox.outcome.lock() =
            Some(CollectorOutcome { samples, fault, started, duration: started.elapsed() });
    }
}
