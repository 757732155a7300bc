//! Paging counters from `/proc/vmstat`.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, Setup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::sieve::Sieve;
use crate::source::host::words::{count, lines};

families! {
    VMSTAT: Untyped "node_vmstat_*" [] "From vmstat.";
}

pub fn open(setup: &Setup, _: &mut Reader) -> Box<dyn Collector> {
    let mut file = KernelFile::new(setup.paths.procfs.join("vmstat"));
    let mut sieve = Sieve::new(setup.options.vmstat_fields.clone());
    from_fn(move |reader, out| reader.text(&mut file).map(|text| parse(&text, &mut sieve, out)))
}

pub fn parse(text: &str, sieve: &mut Sieve, out: &mut Samples) {
    sieve.rewind();
    for line in lines(text) {
        let Some(space) = memchr::memchr(b' ', line.as_bytes()) else { continue };
        let (key, value) = line.split_at(space);
        if sieve.keeps(key) {
            out.push_keyed_some(&VMSTAT, key, &[], count(value.trim()));
        }
    }
}
