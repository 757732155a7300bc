//! Traffic and errors of each network interface.

use std::collections::HashSet;

use crate::metrics::{Samples, families};
use crate::source::host::cached_filter::CachedFilter;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    NETWORK: Counter "node_network_*_total" [device] "From net/dev.";
}

const COLUMNS: [&str; 16] = [
    "receive_bytes",
    "receive_packets",
    "receive_errs",
    "receive_drop",
    "receive_fifo",
    "receive_frame",
    "receive_compressed",
    "receive_multicast",
    "transmit_bytes",
    "transmit_packets",
    "transmit_errs",
    "transmit_drop",
    "transmit_fifo",
    "transmit_colls",
    "transmit_carrier",
    "transmit_compressed",
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let mut file = KernelFile::new(setup.net_file("dev"));
    let mut cached_filter = CachedFilter::new(setup.options.netdev_devices.clone());
    from_fn(move |reader, out| {
        reader.text(&mut file).map(|text| parse(&text, &mut cached_filter, out))
    })
}

pub fn parse(text: &str, cached_filter: &mut CachedFilter, out: &mut Samples) {
    cached_filter.rewind();
    // Names that differ only in invalid UTF-8 bytes are equal after decoding, so duplicates are dropped.
    let mut seen = HashSet::new();
    for (device, columns) in lines(text).filter_map(|line| line.rsplit_once(':')) {
        let device = device.trim_ascii();
        if !cached_filter.keeps(device) || !seen.insert(device) {
            continue;
        }
        for (key, word) in COLUMNS.iter().zip(columns.split_ascii_whitespace()) {
            if let Some(value) = count(word) {
                out.push_keyed(&NETWORK, key, &[device], value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert_eq, proptest};

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_column_is_kept_whatever_the_padding(
            device in "[a-z][a-z0-9.:@-]{0,14}",
            padding in " {0,6}",
            values in proptest::array::uniform16(0..1u64 << 53),
        ) {
            let columns = values.map(|value| value.to_string()).join(&format!(" {padding}"));
            let mut out = Samples::default();
            parse(&format!("Inter-|\n face |\n{padding}{device}:{padding}{columns}\n"), &mut CachedFilter::default(), &mut out);
            for (key, value) in COLUMNS.iter().zip(values) {
                let name = format!("node_network_{key}_total");
                prop_assert_eq!(out.get(&name, &[&device]), Some(value as f64));
            }
        }
    }
}
