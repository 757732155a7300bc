//! Memory by NUMA node, and how often allocations missed the preferred node.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;
use crate::source::host::words::{count, lines};

families! {
    ALLOCATIONS: Counter "node_memory_numa_*_total" [node] "Pages allocated, from numastat.";
    MEMORY: Gauge "node_memory_numa_*" [node] "From the node's meminfo, in bytes or huge pages.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let root = setup.paths.sysfs.join("devices/system/node");
    from_fn(move |reader, out| {
        for (node, folder) in reader.numbered(&root, "node")? {
            parse_meminfo(&node, &reader.once(&folder.join("meminfo"))?, out);
            let numastat = reader.once(&folder.join("numastat"))?;
            for (key, value) in lines(&numastat).filter_map(|line| line.split_once(' ')) {
                out.push_keyed_some(&ALLOCATIONS, key, &[&node], count(value));
            }
        }
        Ok(())
    })
}

/// A line is `Node 0 Active(anon): 12 kB`.
pub fn parse_meminfo(node: &str, text: &str, out: &mut Samples) {
    for (name, rest) in lines(text).filter_map(|line| line.split_once(':')) {
        let key = name.rsplit(' ').next().unwrap_or(name).replace('(', "_").replace(')', "");
        let (value, unit) = rest.strip_suffix("kB").map_or((rest, 1.0), |value| (value, 1024.0));
        out.push_keyed_some(&MEMORY, &key, &[node], count(value.trim()).map(|value| value * unit));
    }
}
