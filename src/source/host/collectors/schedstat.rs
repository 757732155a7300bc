//! How long tasks ran on each CPU, and waited for it.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    RUNNING: Counter "node_schedstat_running_seconds_total" [cpu] "Time that tasks ran.";
    WAITING: Counter "node_schedstat_waiting_seconds_total" [cpu] "Time that tasks waited to run.";
    TIMESLICES: Counter "node_schedstat_timeslices_total" [cpu] "Timeslices run.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    KernelFile::new(setup.paths.procfs.join("schedstat")).parsed_by(parse)
}

pub fn parse(text: &str, out: &mut Samples) {
    for (cpu, rest) in lines(text).filter_map(|line| line.strip_prefix("cpu")?.split_once(' ')) {
        let columns = [(&RUNNING, 1e9), (&WAITING, 1e9), (&TIMESLICES, 1.0)];
        for ((family, per_unit), word) in
            columns.into_iter().zip(rest.split_ascii_whitespace().skip(6))
        {
            out.push_some(family, &[cpu], count(word).map(|value| value / per_unit));
        }
    }
}
