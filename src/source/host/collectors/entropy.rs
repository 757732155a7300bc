//! The kernel's pool of randomness.

use crate::metrics::families;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    AVAILABLE: Gauge "node_entropy_available_bits" [] "Entropy in the pool.";
    POOL_SIZE: Gauge "node_entropy_pool_size_bits" [] "The pool's size.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let mut files = [
        (&AVAILABLE, setup.proc_record("sys/kernel/random/entropy_avail")),
        (&POOL_SIZE, setup.proc_record("sys/kernel/random/poolsize")),
    ];
    from_fn(move |reader, out| reader.push_counts(&mut files, out))
}
