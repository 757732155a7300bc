//! Gathers one reading of everything: this machine, the sources' health, and the model.

#[cfg(test)]
pub mod catalog;
pub mod hardware;
mod thresholds;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use thresholds::{Monitor, THRESHOLD_LOG};

use self::hardware::Hardware;
use crate::metrics::Samples;
use crate::model::batch::SharedBatch;
use crate::model::runs::SharedRuns;
use crate::source::machine::Machine;
use crate::supervisor::{Health, LocalSource, SourceError, health};

pub struct Local {
    pub source: Box<dyn LocalSource>,
    pub health: Arc<Health>,
}

impl Local {
    /// Returns false while the source is still starting.
    pub fn read(&mut self, out: &mut Vec<Arc<Samples>>) -> bool {
        let started = Instant::now();
        let outcome = self.source.read(out);
        let has_started = outcome != Err(SourceError::Starting);
        self.health.record(outcome, started.elapsed());
        has_started
    }
}

pub struct Gatherer {
    pub locals: Vec<Local>,
    /// `None` on a hub that reads no hardware.
    pub machine: Option<Machine>,
    pub healths: Vec<Arc<Health>>,
    pub runs: SharedRuns,
    pub batch: SharedBatch,
    pub series_limit: usize,
    pub monitor: Monitor,
}

pub struct Gathered {
    pub parts: Vec<Arc<Samples>>,
    pub is_starting: bool,
}

impl Gatherer {
    /// Reads this machine alone. Blocks, for a few deadlines at most.
    pub fn read_hardware(&mut self) -> Gathered {
        let (mut parts, mut is_starting) = (Vec::new(), false);
        for local in &mut self.locals {
            is_starting |= !local.read(&mut parts);
        }
        self.monitor.observe(&parts);
        Gathered { parts, is_starting }
    }

    /// Waits for NVML to load.
    pub fn read_hardware_once_started(&mut self) -> Hardware {
        loop {
            match self.read_hardware() {
                Gathered { is_starting: true, .. } => {
                    std::thread::sleep(Duration::from_millis(100))
                }
                Gathered { parts, .. } => return Hardware::from_readings(&parts),
            }
        }
    }

    pub fn gather(&mut self) -> Gathered {
        let Gathered { mut parts, is_starting } = self.read_hardware();
        for health in self.healths.iter().filter(|health| health.notice_stall()) {
            self.runs.lock().withdraw_live(health.source());
        }
        parts.extend(self.machine.as_mut().map(Machine::export));
        let mut own = Samples::default();
        own.push(&health::BUILD_INFO, &[env!("CARGO_PKG_VERSION")], 1.0);
        // Health first: a source that shows as up has then already published what it read.
        self.healths.iter().for_each(|health| health.export(&mut own));
        // Jobs and workers have few series and no way to thin them, so runs get what they leave.
        let batch = self.batch.lock().export(self.series_limit);
        let mut runs = self.runs.lock();
        runs.set_series_limit(self.series_limit.saturating_sub(batch.len()));
        parts.extend([own.into(), batch, runs.export()]);
        Gathered { parts, is_starting }
    }
}
