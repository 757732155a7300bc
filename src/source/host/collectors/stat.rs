//! The lines of `/proc/stat` that are about the whole machine.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::{Reader, SharedFile};
use crate::source::host::words::{count, lines};

families! {
    BOOT_TIME: Gauge "node_boot_time_seconds" [] "When the machine booted.";
    CONTEXT_SWITCHES: Counter "node_context_switches_total" [] "Context switches.";
    FORKS: Counter "node_forks_total" [] "Processes and threads created.";
    INTERRUPTS: Counter "node_intr_total" [] "Interrupts serviced.";
    PROCS_RUNNING: Gauge "node_procs_running" [] "Runnable tasks.";
    PROCS_BLOCKED: Gauge "node_procs_blocked" [] "Tasks waiting for I/O.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    Box::new(Stat(setup.shared_proc_file("stat")))
}

struct Stat(SharedFile);

impl Collector for Stat {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        self.0.parse(reader, |text| parse(text, out))
    }
}

pub fn parse(text: &str, out: &mut Samples) {
    for line in lines(text) {
        let mut words = line.split_ascii_whitespace();
        let family = match words.next() {
            Some("intr") => &INTERRUPTS,
            Some("ctxt") => &CONTEXT_SWITCHES,
            Some("btime") => &BOOT_TIME,
            Some("processes") => &FORKS,
            Some("procs_running") => &PROCS_RUNNING,
            Some("procs_blocked") => &PROCS_BLOCKED,
            _ => continue,
        };
        out.push_some(family, &[], words.next().and_then(count));
    }
}
