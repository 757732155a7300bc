//! TCP segments sent and retransmitted, which show a lossy network.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;
use crate::source::host::words::{count, lines};

families! {
    TCP_SENT: Counter "swarmscope_host_tcp_sent_segments_total" [] "TCP segments sent for the first time.";
    TCP_RETRANSMITTED: Counter "swarmscope_host_tcp_retransmitted_segments_total" []
        "TCP segments sent again.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let snmp = setup.shared_net_file("snmp");
    from_fn(move |reader, out| snmp.parse(reader, |text| parse(text, out)))
}

/// `net/snmp` has a line of names and a line of values for each protocol.
pub fn parse(text: &str, out: &mut Samples) {
    let mut own = lines(text).filter(|line| line.starts_with("Tcp:"));
    let Some((names, values)) = own.next().zip(own.next()) else { return };
    for pair in names.split_ascii_whitespace().zip(values.split_ascii_whitespace()) {
        match pair {
            ("OutSegs", value) => out.push_some(&TCP_SENT, &[], count(value)),
            ("RetransSegs", value) => out.push_some(&TCP_RETRANSMITTED, &[], count(value)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_found_by_their_names() {
        let mut out = Samples::default();
        parse("Ip: OutSegs\nIp: 1\nTcp: MaxConn OutSegs RetransSegs\nTcp: -1 900 7\n", &mut out);
        let values = [&TCP_SENT, &TCP_RETRANSMITTED].map(|family| out.get(family.name, &[]));
        assert_eq!(values, [Some(900.0), Some(7.0)]);
    }
}
