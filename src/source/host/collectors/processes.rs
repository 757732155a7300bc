//! Processes and threads by state. This reads a file for every thread on the machine.

use std::collections::BTreeMap;
use std::path::Path;

use crate::metrics::families;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;
use crate::source::host::words::count;

families! {
    PROCESSES: Gauge "node_processes_pids" [] "Processes.";
    THREADS: Gauge "node_processes_threads" [] "Threads.";
    BY_STATE: Gauge "node_processes_state" [state] "Processes in the state.";
    THREADS_BY_STATE: Gauge "node_processes_threads_state" [thread_state] "Threads in the state.";
    MAX_PROCESSES: Gauge "node_processes_max_processes" [] "The limit on process ids.";
    MAX_THREADS: Gauge "node_processes_max_threads" [] "The limit on threads.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let procfs = setup.paths.procfs.clone();
    let mut limits = [
        (&MAX_PROCESSES, setup.proc_record("sys/kernel/pid_max")),
        (&MAX_THREADS, setup.proc_record("sys/kernel/threads-max")),
    ];
    from_fn(move |reader, out| {
        let (mut processes, mut threads, mut all_threads) = (BTreeMap::new(), BTreeMap::new(), 0.0);
        for (_, folder) in reader.numbered(&procfs, "")? {
            // A task that has ended meanwhile is not counted.
            let Some((state, own_threads)) = read_task(&folder, reader) else { continue };
            *processes.entry(state.clone()).or_insert(0.0) += 1.0;
            all_threads += own_threads;
            if own_threads == 1.0 {
                *threads.entry(state).or_insert(0.0) += 1.0;
                continue;
            }
            for (_, task) in reader.numbered(&folder.join("task"), "").unwrap_or_default() {
                if let Some((state, _)) = read_task(&task, reader) {
                    *threads.entry(state).or_insert(0.0) += 1.0;
                }
            }
        }
        out.push(&PROCESSES, &[], processes.values().sum());
        out.push(&THREADS, &[], all_threads);
        for (family, states) in [(&BY_STATE, processes), (&THREADS_BY_STATE, threads)] {
            states.iter().for_each(|(state, &tasks)| out.push(family, &[state], tasks));
        }
        reader.push_counts(&mut limits, out)
    })
}

/// The task's state, and the number of threads in its process.
fn read_task(folder: &Path, reader: &mut Reader) -> Option<(String, f64)> {
    let stat = reader.attribute(folder, "stat")?;
    let mut fields = stat.rsplit_once(')')?.1.split_ascii_whitespace();
    Some((fields.next()?.to_owned(), count(fields.nth(16)?)?))
}
