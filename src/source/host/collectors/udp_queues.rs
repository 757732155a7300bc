//! Bytes that wait in UDP sockets.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{hexadecimal, lines};

families! {
    QUEUES: Gauge "node_udp_queues" [queue, ip] "Bytes waiting in UDP sockets.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    // The kernel walks its whole table of ports for these, which makes them the most expensive files.
    let file = |name| KernelFile::new(setup.net_file(name));
    let [mut v4, mut v6] = ["udp", "udp6"].map(file);
    from_fn(move |reader, out| {
        parse("v4", &reader.text(&mut v4)?, out);
        // A kernel without IPv6 has no such file.
        if let Ok(text) = reader.text(&mut v6) {
            parse("v6", &text, out);
        }
        Ok(())
    })
}

pub fn parse(ip: &str, text: &str, out: &mut Samples) {
    let queues = lines(text).filter_map(|line| {
        let (sending, received) = line.split_ascii_whitespace().nth(4)?.split_once(':')?;
        hexadecimal(sending).zip(hexadecimal(received))
    });
    let (sending, received) = queues.fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    out.push(&QUEUES, &["tx", ip], sending);
    out.push(&QUEUES, &["rx", ip], received);
}
