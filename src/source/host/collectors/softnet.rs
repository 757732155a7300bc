//! Each CPU's handling of incoming packets.

use crate::metrics::{Family, Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{hexadecimal, lines};

families! {
    PROCESSED: Counter "node_softnet_processed_total" [cpu] "Packets processed.";
    DROPPED: Counter "node_softnet_dropped_total" [cpu] "Packets dropped from a full backlog.";
    SQUEEZED: Counter "node_softnet_times_squeezed_total" [cpu] "Times that the quota ran out.";
    COLLISIONS: Counter "node_softnet_cpu_collision_total" [cpu] "Collisions on a device's lock.";
    STEERED: Counter "node_softnet_received_rps_total" [cpu] "Wake-ups by packet steering.";
    FLOW_LIMITED: Counter "node_softnet_flow_limit_count_total" [cpu] "Times at the flow limit.";
    BACKLOG: Gauge "node_softnet_backlog_len" [cpu] "Packets in the backlog.";
}

static COLUMNS: [(usize, &Family); 7] = [
    (0, &PROCESSED),
    (1, &DROPPED),
    (2, &SQUEEZED),
    (8, &COLLISIONS),
    (9, &STEERED),
    (10, &FLOW_LIMITED),
    (11, &BACKLOG),
];
/// The column with the CPU's number, since Linux 5.10. Before that, the line's position is used.
const CPU_COLUMN: usize = 12;

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    KernelFile::new(setup.net_file("softnet_stat")).parsed_by(parse)
}

pub fn parse(text: &str, out: &mut Samples) {
    let mut digits = itoa::Buffer::new();
    for (position, line) in lines(text).enumerate() {
        let mut words = line.split_ascii_whitespace();
        let values = [(); CPU_COLUMN + 1].map(|()| words.next().and_then(hexadecimal));
        let cpu = digits.format(values[CPU_COLUMN].map_or(position, |cpu| cpu as usize));
        for (column, family) in COLUMNS {
            out.push_some(family, &[cpu], values[column]);
        }
    }
}
