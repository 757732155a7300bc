//! Paging counters from `/proc/vmstat`.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, Setup};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    VMSTAT: Untyped "node_vmstat_*" [] "From vmstat.";
}

pub fn open(setup: &Setup, _: &mut Reader) -> Box<dyn Collector> {
    KernelFile::new(setup.paths.procfs.join("vmstat")).parsed_by(parse)
}

/// Keeps node_exporter's default fields: paging, swapping, faults and out-of-memory kills.
pub fn parse(text: &str, out: &mut Samples) {
    let candidates =
        lines(text).filter(|line| matches!(line.as_bytes(), [b'p', b'g' | b's', ..] | [b'o', ..]));
    for (key, value) in candidates.filter_map(|line| line.split_once(' ')) {
        let wanted = ["oom_kill", "pgpg", "pswp"].iter().any(|start| key.starts_with(start))
            || (key.starts_with("pg") && key.as_bytes().windows(5).any(|part| part == b"fault"));
        if wanted && let Some(value) = count(value.trim()) {
            out.push_keyed(&VMSTAT, key, &[], value);
        }
    }
}
