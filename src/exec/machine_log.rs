//! Records this machine's readings during a job, beside the ranks' files, as evidence for `why`.

use std::collections::BTreeMap;
use std::io;
use std::time::Instant;

use super::records;
use crate::gather::Gathered;
use crate::hostname;
use crate::model::ranks::{GpuRecord, MachineRecord};
use crate::source::ranks::RunFolder;
use crate::why::Window;

/// The readings since a job's ranks were first seen here.
pub struct MachineLog {
    started: Instant,
    window: Window,
    /// By UUID, each GPU's record and its energy counter.
    gpus: BTreeMap<String, (GpuRecord, Option<f64>)>,
}

impl MachineLog {
    pub fn new() -> Self {
        Self { started: Instant::now(), window: Window::default(), gpus: BTreeMap::new() }
    }

    pub fn add(&mut self, reading: &Gathered) {
        self.window.add(self.started.elapsed().as_secs_f64(), reading.parts.clone());
        for gpu in &reading.hardware.gpus {
            let (record, counter) = self.gpus.entry(gpu.uuid.clone()).or_default();
            record.index = gpu.index;
            if let Some(joules) = gpu.energy_since(counter) {
                *record.energy_joules.get_or_insert(0.0) += joules;
            }
        }
    }

    pub fn save(&self, folder: &RunFolder) -> io::Result<()> {
        let gpus = self.gpus.iter().map(|(uuid, (record, _))| {
            (uuid.clone(), GpuRecord { signals: self.window.signals(Some(uuid)), ..record.clone() })
        });
        let record = MachineRecord {
            hostname: hostname::own(),
            signals: self.window.signals(None),
            gpus: gpus.collect(),
        };
        let name: String = record.hostname.chars().filter(|&letter| letter != '/').collect();
        records::write(folder, &format!("machine-{name}.json"), &record)
    }
}
