//! The Linux back end, which runs the table of collectors.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::collector::{Collector, Need, Row, Setup};
use super::collectors::COLLECTORS;
use super::fault::{Cause, Fault};
use super::health::CollectorHealth;
use super::kernel_file::{Place, Reader};
use crate::metrics::Samples;
use crate::model::hardware::Hardware;
use crate::supervisor::crew::{Crew, Job, Task};
use crate::supervisor::{FailedPart, LocalSource, READ_DEADLINE, SourceError};

/// The host as `/proc` and `/sys` show it.
pub struct ProcfsHost {
    crew: Crew<Reading>,
    members: Vec<Member>,
    setup: Arc<Setup>,
}

/// The scrape's side of a collector, which stays within reach while the collector is stuck.
struct Member {
    job: Job<Reading>,
    place: Arc<Place>,
    health: CollectorHealth,
}

/// A collector and what it read last.
struct Reading {
    row: &'static Row,
    setup: Arc<Setup>,
    place: Arc<Place>,
    /// Made by the first reading, because making it may hang too.
    collector: Option<Box<dyn Collector>>,
    samples: Arc<Samples>,
    fault: Option<Fault>,
    duration: Duration,
}

impl Task for Reading {
    fn run(&mut self, deadline: Instant) {
        let (started, mut reader) = (Instant::now(), Reader::new(&self.place, deadline));
        let collector =
            self.collector.get_or_insert_with(|| (self.row.open)(&self.setup, &mut reader));
        let mut samples = self.samples.with_same_room();
        self.fault = collector.read(&mut reader, &mut samples).err();
        if self.row.need == Need::Core && samples.len() == 0 {
            self.fault.get_or_insert_with(|| reader.found_nothing());
        }
        self.samples = samples.into();
        self.duration = started.elapsed();
    }
}

impl ProcfsHost {
    pub fn new(setup: Setup) -> Self {
        let setup = Arc::new(setup);
        let member = |row| {
            let place = Arc::<Place>::default();
            let reading = Reading {
                row,
                setup: setup.clone(),
                place: place.clone(),
                collector: None,
                samples: Arc::default(),
                fault: None,
                duration: Duration::ZERO,
            };
            Member { job: Job::new(reading), place, health: CollectorHealth::new(row) }
        };
        Self { crew: Crew::new("host"), members: COLLECTORS.iter().map(member).collect(), setup }
    }
}

impl LocalSource for ProcfsHost {
    fn read(
        &mut self,
        out: &mut Vec<Arc<Samples>>,
        hardware: &mut Hardware,
    ) -> Result<(), SourceError> {
        self.crew
            .run(self.members.iter().map(|member| &member.job), Instant::now() + READ_DEADLINE);
        let mut healths = Samples::default();
        for Member { job, place, health } in &mut self.members {
            let (fault, gave_series, duration) = match job.finished() {
                Some(reading) => {
                    if let (Some(collector), None) = (&reading.collector, &reading.fault) {
                        collector.fill(hardware);
                    }
                    out.push(reading.samples.clone());
                    (reading.fault.clone(), reading.samples.len() > 0, reading.duration)
                }
                None => (Some(place.fault(Cause::Stuck)), false, READ_DEADLINE),
            };
            health.export(fault.is_none(), duration, &mut healths);
            health.record(fault, gave_series, &self.setup);
        }
        out.push(healths.into());
        if self.members.iter().any(|member| member.health.is_working_core()) {
            return Ok(());
        }
        let procfs = self.setup.paths.procfs.display();
        Err(SourceError::Failed(format!(
            "{procfs} gives no CPU, memory or load figures; check --path.procfs"
        )))
    }

    fn failed_parts(&self) -> Vec<FailedPart> {
        self.members.iter().filter_map(|member| member.health.failure(&self.setup)).collect()
    }
}
