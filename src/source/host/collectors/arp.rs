//! The size of each interface's table of IPv4 neighbours.

use std::collections::BTreeMap;

use crate::metrics::{Samples, families};
use crate::source::host::cached_filter::CachedFilter;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::lines;

families! {
    ENTRIES: Gauge "node_arp_entries" [device] "Neighbours known.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let mut file = KernelFile::new(setup.net_file("arp"));
    let mut cached_filter = CachedFilter::new(setup.options.arp_devices.clone());
    from_fn(move |reader, out| {
        reader.text(&mut file).map(|text| parse(&text, &mut cached_filter, out))
    })
}

pub fn parse(text: &str, cached_filter: &mut CachedFilter, out: &mut Samples) {
    let mut entries = BTreeMap::new();
    for device in lines(text).skip(1).filter_map(|line| line.split_ascii_whitespace().next_back()) {
        *entries.entry(device).or_insert(0.0) += 1.0;
    }
    cached_filter.rewind();
    for (device, entries) in entries.into_iter().filter(|(device, _)| cached_filter.keeps(device)) {
        out.push(&ENTRIES, &[device], entries);
    }
}
