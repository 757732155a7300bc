//! The infiniband collector's counters that only the driver keeps: retries, congestion and drops.

use crate::metrics::families;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;
use crate::source::host::refusals::FailingFiles;

families! {
    LIFESPAN: Gauge "node_infiniband_lifespan_seconds" [device, port]
        "How long the driver caches its counters, in whole seconds.";
}

/// The file in `hw_counters`, and node_exporter's name for it.
const COUNTERS: [(&str, &str); 29] = [
    ("duplicate_request", "duplicate_requests_packets"),
    ("implied_nak_seq_err", "implied_nak_seq_errors"),
    ("local_ack_timeout_err", "local_ack_timeout_errors"),
    ("np_cnp_sent", "np_cnp_packets_sent"),
    ("np_ecn_marked_roce_packets", "np_ecn_marked_roce_packets_received"),
    ("out_of_buffer", "out_of_buffer_drops"),
    ("out_of_sequence", "out_of_sequence_packets_received"),
    ("packet_seq_err", "packet_sequence_errors"),
    ("req_cqe_error", "req_cqes_errors"),
    ("req_cqe_flush_error", "req_cqes_flush_errors"),
    ("req_remote_access_errors", "req_remote_access_errors"),
    ("req_remote_invalid_request", "req_remote_invalid_request_errors"),
    ("resp_cqe_error", "resp_cqes_errors"),
    ("resp_cqe_flush_error", "resp_cqes_flush_errors"),
    ("resp_local_length_error", "resp_local_length_errors"),
    ("resp_remote_access_errors", "resp_remote_access_errors"),
    ("rnr_nak_retry_err", "rnr_nak_retry_packets_received"),
    ("roce_adp_retrans", "roce_adp_retransmits"),
    ("roce_adp_retrans_to", "roce_adp_retransmits_timeout"),
    ("roce_slow_restart", "roce_slow_restart_used"),
    ("roce_slow_restart_cnps", "roce_slow_restart_cnps"),
    ("roce_slow_restart_trans", "roce_slow_restart"),
    ("rp_cnp_handled", "rp_cnp_packets_handled"),
    ("rp_cnp_ignored", "rp_cnp_ignored_packets_received"),
    ("rx_atomic_requests", "rx_atomic_requests"),
    ("rx_dct_connect", "rx_dct_connect_requests"),
    ("rx_read_requests", "rx_read_requests"),
    ("rx_write_requests", "rx_write_requests"),
    ("rx_icrc_encapsulated", "rx_icrc_encapsulated_errors"),
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let class = setup.paths.sysfs.join("class/infiniband");
    let filter = setup.options.infiniband_devices.clone();
    let mut refusals = FailingFiles::new(setup.skips.clone());
    from_fn(move |reader, out| {
        for (device, folder) in
            reader.folders(&class, "")?.iter().filter(|(device, _)| filter.keeps(device))
        {
            for (port, folder) in reader.folders(&folder.join("ports"), "").unwrap_or_default() {
                let (folder, labels) = (folder.join("hw_counters"), [&**device, &port]);
                let lifespan = reader.number(&folder, "lifespan");
                out.push_some(&LIFESPAN, &labels, lifespan.map(|millis| (millis / 1e3).floor()));
                for (file, key) in COUNTERS {
                    let value = refusals.counter(reader, &folder.join(file));
                    out.push_keyed_some(
                        &super::infiniband::INFINIBAND_COUNTER,
                        key,
                        &labels,
                        value,
                    );
                }
            }
        }
        Ok(())
    })
}
