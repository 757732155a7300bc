//! Assigns the errors in the kernel's log to their GPUs.

use std::path::PathBuf;

use super::families as f;
use super::inventory::Inventory;
use super::kernel_log::{GpuLogEvent, KernelLog};
use super::xids::Xids;
use crate::metrics::Samples;
use crate::model::faults::{HardwareFault, Severity};

/// The errors in the log that belong to no GPU in the inventory.
pub struct LoggedErrors {
    pub log: KernelLog,
    /// Xids whose PCI address matches no known GPU, such as one that left the bus before the start.
    of_unknown_gpus: Xids,
    of_switches: Xids,
}

impl LoggedErrors {
    pub fn new(path: PathBuf) -> Self {
        let (of_unknown_gpus, of_switches) = Default::default();
        Self { log: KernelLog::new(path), of_unknown_gpus, of_switches }
    }

    pub fn read_into(&mut self, inventory: &mut Inventory) {
        let Self { log, of_unknown_gpus, of_switches } = self;
        log.read(|entry| match entry {
            GpuLogEvent::Xid(address, report) => {
                let is_there = |own: String| own.split('.').next() == Some(&address);
                let mut gpus = inventory.0.iter_mut();
                let gpu = gpus.find(|gpu| gpu.indexed.identity.pci_address().is_some_and(is_there));
                gpu.map_or(&mut *of_unknown_gpus, |gpu| &mut gpu.xids).add_logged(&report);
            }
            GpuLogEvent::SwitchError(report) => of_switches.add_logged(&report),
            GpuLogEvent::DriverLoaded(time) => {
                let of_gpus = inventory.0.iter_mut().map(|gpu| &mut gpu.xids);
                for xids in of_gpus.chain([&mut *of_unknown_gpus, &mut *of_switches]) {
                    xids.cleared_at = xids.cleared_at.max(time);
                }
            }
        });
    }

    pub fn clear(&mut self, time: f64) {
        self.of_unknown_gpus.cleared_at = time;
        self.of_switches.cleared_at = time;
    }

    pub fn export(&self, out: &mut Samples, faults: &mut Vec<HardwareFault>) {
        for (code, tally) in &self.of_switches.by_code {
            out.push(&f::SWITCH_ERRORS, &[&code.to_string()], tally.count() as f64);
        }
        faults.extend(self.of_switches.switch_faults());
        // Only critical faults: in a container, unknown GPUs run other people's programs.
        let is_critical = |fault: &HardwareFault| fault.kind.severity == Severity::Critical;
        faults.extend(self.of_unknown_gpus.gpu_faults().filter(is_critical));
    }
}
