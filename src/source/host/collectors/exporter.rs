//! swarmscope's own process, under the names that every Prometheus client uses.
//!
//! The process is not a part of the host, so `--path.procfs` does not apply.

use std::path::Path;

use crate::metrics::families;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::system_calls;
use crate::source::host::words::{count, lines};

families! {
    CPU: Counter "process_cpu_seconds_total" [] "swarmscope's CPU time.";
    RESIDENT: Gauge "process_resident_memory_bytes" [] "Its resident memory.";
    VIRTUAL: Gauge "process_virtual_memory_bytes" [] "Its address space.";
    MAX_VIRTUAL: Gauge "process_virtual_memory_max_bytes" [] "The limit on that.";
    DESCRIPTORS: Gauge "process_open_fds" [] "Its open files.";
    MAX_DESCRIPTORS: Gauge "process_max_fds" [] "The limit on those.";
    STARTED: Gauge "process_start_time_seconds" [] "When it started.";
}

pub fn open(_: &CollectorSetup, reader: &mut Reader) -> Box<dyn Collector> {
    let (started, mut statm) =
        (start_time(reader), KernelFile::single_record("/proc/self/statm".into()));
    from_fn(move |reader, out| {
        let pages = reader.text(&mut statm)?;
        for (family, word) in [&VIRTUAL, &RESIDENT].into_iter().zip(pages.split(' ')) {
            out.push_some(family, &[], count(word).map(|pages| pages * system_calls::page_bytes()));
        }
        for (family, value) in [&CPU, &MAX_VIRTUAL, &MAX_DESCRIPTORS]
            .into_iter()
            .zip(system_calls::own_time_and_limits())
        {
            out.push_some(family, &[], value);
        }
        out.push_some(&STARTED, &[], started);
        // Since Linux 6.2 the folder's size is the count, which saves listing it.
        let folder = Path::new("/proc/self/fd");
        let descriptors = match folder.metadata().map_or(0, |folder| folder.len()) {
            0 => reader.list(folder)?.len() as f64,
            size => size as f64,
        };
        out.push(&DESCRIPTORS, &[], descriptors);
        Ok(())
    })
}

fn start_time(reader: &mut Reader) -> Option<f64> {
    let [own, machine] =
        ["/proc/self/stat", "/proc/stat"].map(|file| reader.once(file.as_ref()).ok());
    let ticks = count(own?.rsplit_once(')')?.1.split_ascii_whitespace().nth(19)?)?;
    let booted = count(lines(&machine?).find_map(|line| line.strip_prefix("btime "))?)?;
    Some(booted + ticks / super::cpu::TICKS_PER_SECOND as f64)
}
