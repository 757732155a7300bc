//! Memory and swap, under the keys of `/proc/meminfo`.

use crate::metrics::{Samples, families};
use crate::model::hardware::Hardware;
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    MEMORY_BYTES: Gauge "node_memory_*_bytes" [] "From meminfo.";
    MEMORY_COUNT: Gauge "node_memory_*" [] "From meminfo.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    Box::new(Meminfo {
        file: KernelFile::single_record(setup.paths.procfs.join("meminfo")),
        memory: HostMemory::default(),
    })
}

struct Meminfo {
    file: KernelFile,
    memory: HostMemory,
}

impl Collector for Meminfo {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        self.memory = parse(&reader.text(&mut self.file)?, out);
        Ok(())
    }

    fn fill(&self, hardware: &mut Hardware) {
        let HostMemory { total, available } = self.memory;
        hardware.memory_total_bytes = total;
        hardware.memory_used_bytes = total.zip(available).map(|(total, free)| total - free);
    }
}

/// The machine's memory in bytes.
#[derive(Default)]
pub struct HostMemory {
    total: Option<f64>,
    available: Option<f64>,
}

pub fn parse(text: &str, out: &mut Samples) -> HostMemory {
    let mut memory = HostMemory::default();
    for (key, rest) in lines(text).filter_map(|line| line.split_once(':')) {
        let mut words = rest.split_ascii_whitespace();
        let Some(value) = words.next().and_then(count) else { continue };
        let renamed = key.strip_suffix(')').map(|key| key.replace('(', "_"));
        let key = renamed.as_deref().unwrap_or(key);
        match words.next() {
            Some("kB") => out.push_keyed(&MEMORY_BYTES, key, &[], value * 1024.0),
            None => out.push_keyed(&MEMORY_COUNT, key, &[], value),
            Some(_) => {}
        }
        match key {
            "MemTotal" => memory.total = Some(value * 1024.0),
            "MemAvailable" => memory.available = Some(value * 1024.0),
            _ => {}
        }
    }
    memory
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::host::collector::read_tree;

    #[test]
    fn names_follow_the_keys_of_the_file() {
        let mut out = Samples::default();
        parse("Active(anon):  2 kB\nbroken\nBad key: 1 kB\nHugePages_Total:  3\n", &mut out);
        assert_eq!(out.get("node_memory_Active_anon_bytes", &[]), Some(2048.0));
        assert_eq!(out.get("node_memory_HugePages_Total", &[]), Some(3.0));
        assert_eq!(out.len(), 2);
    }

    #[test]
    fn used_memory_is_what_is_not_available() {
        let (_, hardware) = read_tree(open, &[("meminfo", "MemTotal: 4 kB\nMemAvailable: 3 kB\n")]);
        assert_eq!(hardware.memory_total_bytes, Some(4096.0));
        assert_eq!(hardware.memory_used_bytes, Some(1024.0));
    }
}
