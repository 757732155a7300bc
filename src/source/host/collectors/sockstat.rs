//! Sockets in use, and their memory.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::system_calls;
use crate::source::host::words::{count, lines};

families! {
    SOCKSTAT: Gauge "node_sockstat_*" [] "From net/sockstat.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let [mut v4, mut v6] =
        ["sockstat", "sockstat6"].map(|name| KernelFile::single_record(setup.net_file(name)));
    from_fn(move |reader, out| {
        parse(&reader.text(&mut v4)?, out);
        // A kernel without IPv6 has no such file.
        if let Ok(text) = reader.text(&mut v6) {
            parse(&text, out);
        }
        Ok(())
    })
}

/// A line is `TCP: inuse 4 orphan 0 mem 1`, where `mem` counts pages.
pub fn parse(text: &str, out: &mut Samples) {
    for (protocol, pairs) in lines(text).filter_map(|line| line.split_once(':')) {
        let mut words = pairs.split_ascii_whitespace();
        while let Some((name, word)) = words.next().zip(words.next()) {
            let Some(value) = count(word) else { continue };
            out.push_keyed(&SOCKSTAT, &[protocol, name].join("_"), &[], value);
            if name == "mem" {
                let bytes = value * system_calls::page_bytes();
                out.push_keyed(&SOCKSTAT, &[protocol, "mem_bytes"].join("_"), &[], bytes);
            }
        }
    }
}
