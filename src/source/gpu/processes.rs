//! The processes that hold the most of a GPU's memory, by name.

use std::path::Path;

use super::families as f;
use super::series::GpuSeries;
use crate::metrics::{Skips, clip};
use crate::model::hardware::GpuProcess;

const MAX_LISTED: usize = 32;

pub fn push_largest(all: &[GpuProcess], procfs: &Path, skips: &Skips, series: &mut GpuSeries) {
    let mut largest: Vec<_> =
        all.iter().filter_map(|process| Some((process.memory_bytes?, process.pid))).collect();
    largest.sort_unstable_by(|a, b| b.cmp(a));
    for _ in MAX_LISTED..largest.len() {
        skips.add(
            "process_limit",
            format_args!("only a GPU's {MAX_LISTED} largest processes are listed"),
        );
    }
    for (bytes, pid) in largest.into_iter().take(MAX_LISTED) {
        let pid = pid.to_string();
        // Unlike the command line, `comm` holds no secrets and takes no lock in the process.
        let name = std::fs::read(procfs.join(&pid).join("comm")).unwrap_or_default();
        let name = String::from_utf8_lossy(&name);
        series.push(&f::PROCESS_MEMORY, &[&pid, &clip(name.trim_end_matches('\n'))], bytes as f64);
    }
}
