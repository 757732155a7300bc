//! Gathers one reading of everything: this machine, the sources' health, and the model.

#[cfg(test)]
pub mod catalog;
mod selection;
mod thresholds;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use selection::{Origins, Selection};
pub use thresholds::{Monitor, THRESHOLD_LOG};

use crate::metrics::Samples;
use crate::model::batch::SharedBatch;
use crate::model::faults::{self, HardwareFault};
use crate::model::hardware::Hardware;
use crate::model::runs::RunExporter;
use crate::source::machine::Machine;
use crate::supervisor::{Health, Healths, LocalSource, SourceError, health};

const SLOW_MOUNT_WAIT: Duration = Duration::from_secs(10);

/// A source that is read at the scrape, with its health.
pub struct Local {
    pub source: Box<dyn LocalSource>,
    pub health: Arc<Health>,
}

impl Local {
    pub fn is_hardware(&self) -> bool {
        self.health.source() != "jobs"
    }

    /// Returns false while the source is still starting.
    pub fn read(&mut self, out: &mut Vec<Arc<Samples>>, hardware: &mut Hardware) -> bool {
        let started = Instant::now();
        let outcome = self.source.read(out, hardware);
        let has_started = outcome != Err(SourceError::Starting);
        *self.health.failed_parts.lock() = self.source.failed_parts();
        self.health.record(outcome, started.elapsed());
        has_started
    }
}

/// Takes the readings that scrapes, the page and the commands show.
pub struct Gatherer {
    pub locals: Vec<Local>,
    /// `None` on a hub that reads no hardware.
    pub machine: Option<Machine>,
    pub healths: Healths,
    pub runs: RunExporter,
    pub batch: SharedBatch,
    pub series_limit: usize,
    pub ignored_faults: Vec<&'static str>,
    pub monitor: Monitor,
}

/// One reading of this machine.
pub struct Gathered {
    pub parts: Vec<Arc<Samples>>,
    pub origins: Origins,
    pub hardware: Hardware,
    pub is_starting: bool,
}

impl Gatherer {
    /// Reads this machine alone. Blocks, for a few deadlines at most.
    pub fn read_hardware(&mut self) -> Gathered {
        let (mut parts, mut hardware, mut is_starting) = (Vec::new(), Hardware::default(), false);
        let mut origins = Origins::default();
        for local in &mut self.locals {
            is_starting |= !local.read(&mut parts, &mut hardware);
            origins.0.push((local.health.source(), parts.len()));
        }
        for local in &mut self.locals {
            parts.extend(local.source.complete(&hardware));
            origins.0.push((local.health.source(), parts.len()));
        }
        hardware.faults.retain(|fault| !self.ignored_faults.contains(&fault.kind.name));
        hardware.faults.sort_by_key(|fault| fault.kind.severity);
        if self.locals.iter().any(Local::is_hardware) {
            parts.push(faults::export(&hardware.faults).into());
        }
        self.monitor.observe(&hardware);
        Gathered { parts, origins, hardware, is_starting }
    }

    /// Reads this machine, retrying while a source is still starting, as when NVML loads.
    pub fn read_hardware_once_started(&mut self) -> Hardware {
        loop {
            match self.read_hardware() {
                Gathered { is_starting: true, .. } => {
                    std::thread::sleep(Duration::from_millis(100))
                }
                Gathered { hardware, .. } => return hardware,
            }
        }
    }

    /// The current faults. Waits up to `SLOW_MOUNT_WAIT` to see whether an unresponsive mount is only slow.
    pub fn find_faults(&mut self) -> Vec<HardwareFault> {
        let (mut hardware, started) = (self.read_hardware_once_started(), Instant::now());
        while hardware.is_in_doubt && started.elapsed() < SLOW_MOUNT_WAIT {
            std::thread::sleep(Duration::from_millis(500));
            hardware = self.read_hardware().hardware;
        }
        hardware.faults
    }

    /// Adds everything that is not hardware to the series of a reading.
    pub fn complete(&mut self, mut parts: Vec<Arc<Samples>>) -> Vec<Arc<Samples>> {
        self.healths.notice_stalls();
        parts.extend(self.machine.as_mut().map(Machine::export));
        let mut own = Samples::default();
        own.push(&health::BUILD_INFO, &[env!("CARGO_PKG_VERSION")], 1.0);
        // Health first: a source that shows as up has then already published what it read.
        self.healths.export(&mut own);
        // Batch jobs and workers have few series and cannot be thinned, so runs get the rest of the limit.
        let batch = self.batch.lock().export(self.series_limit);
        let runs = self.runs.export(self.series_limit.saturating_sub(batch.len()));
        parts.extend([own.into(), batch, runs]);
        parts
    }
}
