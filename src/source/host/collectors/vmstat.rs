//! Paging counters from `/proc/vmstat`.

use crate::clock::unix_now;
use crate::metrics::{Samples, families};
use crate::model::faults::{EVENT_SECONDS, table};
use crate::model::hardware::Hardware;
use crate::source::host::cached_filter::CachedFilter;
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    VMSTAT: Untyped "node_vmstat_*" [] "From vmstat.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    Box::new(Vmstat {
        file: KernelFile::new(setup.paths.procfs.join("vmstat")),
        cached_filter: CachedFilter::new(setup.options.vmstat_fields.clone()),
        oom_kills: None,
        recent_kills: None,
    })
}

struct Vmstat {
    file: KernelFile,
    cached_filter: CachedFilter,
    /// The kernel's count at the last reading. The first count raises no fault: its kills may be
    /// months old.
    oom_kills: Option<f64>,
    /// The number of recent kills, and the Unix time of the last one.
    recent_kills: Option<(f64, f64)>,
}

impl Collector for Vmstat {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        let text = reader.text(&mut self.file)?;
        parse(&text, &mut self.cached_filter, out);
        if self.recent_kills.is_some_and(|(_, time)| unix_now() - time >= EVENT_SECONDS) {
            self.recent_kills = None;
        }
        if let Some(kills) = oom_kills(&text)
            && let Some(before) = self.oom_kills.replace(kills).filter(|&before| before < kills)
        {
            let earlier = self.recent_kills.map_or(0.0, |(count, _)| count);
            self.recent_kills = Some((earlier + kills - before, unix_now()));
        }
        Ok(())
    }

    fn fill(&self, hardware: &mut Hardware) {
        let fault = |(count, time)| table::OOM_KILL.found(format!("{count} killed")).at(time);
        hardware.faults.extend(self.recent_kills.map(fault));
    }
}

/// Reads `oom_kill` separately from the series, because the filter may leave it out.
fn oom_kills(text: &str) -> Option<f64> {
    const KEY: &str = "oom_kill ";
    let at = memchr::memmem::find(text.as_bytes(), KEY.as_bytes())?;
    count(text[at + KEY.len()..].lines().next()?.trim())
}

pub fn parse(text: &str, cached_filter: &mut CachedFilter, out: &mut Samples) {
    cached_filter.rewind();
    for line in lines(text) {
        let Some(space) = memchr::memchr(b' ', line.as_bytes()) else { continue };
        let (key, value) = line.split_at(space);
        if cached_filter.keeps(key) {
            out.push_keyed_some(&VMSTAT, key, &[], count(value.trim()));
        }
    }
}
