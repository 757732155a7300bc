//! The firewall's table of connections. A full one drops new connections.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{hexadecimal, lines};

families! {
    ENTRIES: Gauge "node_nf_conntrack_entries" [] "Connections tracked.";
    LIMIT: Gauge "node_nf_conntrack_entries_limit" [] "The most that can be tracked.";
    STAT: Gauge "node_nf_conntrack_stat_*" [] "Summed over CPUs.";
}

const COLUMNS: [(usize, &str); 8] = [
    (2, "found"),
    (4, "invalid"),
    (5, "ignore"),
    (8, "insert"),
    (9, "insert_failed"),
    (10, "drop"),
    (11, "early_drop"),
    (16, "search_restart"),
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let size = |name| setup.proc_record(&format!("sys/net/netfilter/nf_conntrack_{name}"));
    let mut sizes = [(&ENTRIES, size("count")), (&LIMIT, size("max").steady())];
    let mut stat = KernelFile::new(setup.net_file("stat/nf_conntrack"));
    from_fn(move |reader, out| {
        reader.push_counts(&mut sizes, out)?;
        // Many distributions build the kernel without this file.
        if let Ok(text) = reader.text(&mut stat) {
            parse(&text, out);
        }
        Ok(())
    })
}

pub fn parse(text: &str, out: &mut Samples) {
    let mut sums = [None; 17];
    for line in lines(text).skip(1) {
        for (sum, value) in
            sums.iter_mut().zip(line.split_ascii_whitespace().map_while(hexadecimal))
        {
            *sum.get_or_insert(0.0) += value;
        }
    }
    for (column, key) in COLUMNS {
        out.push_keyed_some(&STAT, key, &[], sums[column]);
    }
}
