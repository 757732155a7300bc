//! Open files on the whole machine.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::kernel_file::Reader;
use crate::source::host::words::count;

families! {
    ALLOCATED: Gauge "node_filefd_allocated" [] "Open files.";
    MAXIMUM: Gauge "node_filefd_maximum" [] "The most files that can be open.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    setup.proc_record("sys/fs/file-nr").parsed_by(parse)
}

pub fn parse(text: &str, out: &mut Samples) {
    let mut words = text.split_ascii_whitespace();
    out.push_some(&ALLOCATED, &[], words.next().and_then(count));
    out.push_some(&MAXIMUM, &[], words.nth(1).and_then(count));
}
