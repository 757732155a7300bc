//! Load averages and the number of tasks.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::count;

families! {
    LOAD1: Gauge "node_load1" [] "Load average over 1 minute.";
    LOAD5: Gauge "node_load5" [] "Load average over 5 minutes.";
    LOAD15: Gauge "node_load15" [] "Load average over 15 minutes.";
    TASKS: Gauge "swarmscope_host_tasks" [] "Processes and threads.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    KernelFile::single_record(setup.paths.procfs.join("loadavg")).parsed_by(parse)
}

pub fn parse(text: &str, out: &mut Samples) {
    let mut words = text.split_ascii_whitespace();
    for family in [&LOAD1, &LOAD5, &LOAD15] {
        out.push_some(family, &[], words.next().and_then(|word| word.parse().ok()));
    }
    let tasks = words.next().and_then(|word| count(word.split_once('/')?.1));
    out.push_some(&TASKS, &[], tasks);
}
