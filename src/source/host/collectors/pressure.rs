//! Pressure stall information: how long tasks waited for each resource.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    PRESSURE_WAITING: Counter "node_pressure_*_waiting_seconds_total" []
        "Time that some task waited for the resource.";
    PRESSURE_STALLED: Counter "node_pressure_*_stalled_seconds_total" []
        "Time that all tasks waited for the resource.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let folder = setup.paths.procfs.join("pressure");
    let file = |resource| (resource, KernelFile::single_record(folder.join(resource)));
    Box::new(Pressure(["cpu", "io", "memory", "irq"].map(file)))
}

struct Pressure([(&'static str, KernelFile); 4]);

impl Collector for Pressure {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        let mut outcome = Ok(());
        for (resource, file) in &mut self.0 {
            let read = reader.text(file).map(|text| parse(resource, &text, out));
            // Only some kernels account for interrupts.
            if *resource != "irq" {
                outcome = outcome.and(read);
            }
        }
        outcome
    }
}

pub fn parse(resource: &str, text: &str, out: &mut Samples) {
    for line in lines(text) {
        let family = match line.get(..4) {
            Some("some") => &PRESSURE_WAITING,
            // The kernel leaves `full` undefined for the CPU at the level of the machine.
            Some("full") if resource != "cpu" => &PRESSURE_STALLED,
            _ => continue,
        };
        if let Some(micros) = line
            .rsplit_once('=')
            .filter(|(key, _)| key.ends_with("total"))
            .and_then(|(_, n)| count(n.trim()))
        {
            out.push_keyed(family, resource, &[], micros / 1e6);
        }
    }
}
