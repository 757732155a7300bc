//! InfiniBand and RoCE ports.

use std::path::{Path, PathBuf};

use crate::config::Filter;
use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, Setup};
use crate::source::host::fault::Fault;
use crate::source::host::kernel_file::Reader;
use crate::source::host::words::count;

families! {
    INFINIBAND_INFO: Gauge "node_infiniband_info" [device, board_id, firmware_version, hca_type]
        "An InfiniBand adapter's identity.";
    INFINIBAND_STATE: Gauge "node_infiniband_state_id" [device, port] "Port state; 4 is active.";
    INFINIBAND_PHYSICAL_STATE: Gauge "node_infiniband_physical_state_id" [device, port]
        "Physical port state; 5 is link up.";
    INFINIBAND_RATE: Gauge "node_infiniband_rate_bytes_per_second" [device, port] "Link speed.";
    INFINIBAND_COUNTER: Counter "node_infiniband_*_total" [device, port] "A port counter.";
}

/// Data counters count 32-bit words.
const WORD_BYTES: f64 = 4.0;

/// The file below a port, node_exporter's name for it, and its unit.
const COUNTERS: [(&str, &str, f64); 30] = [
    ("counters/excessive_buffer_overrun_errors", "excessive_buffer_overrun_errors", 1.0),
    ("counters/link_downed", "link_downed", 1.0),
    ("counters/link_error_recovery", "link_error_recovery", 1.0),
    ("counters/local_link_integrity_errors", "local_link_integrity_errors", 1.0),
    ("counters/multicast_rcv_packets", "multicast_packets_received", 1.0),
    ("counters/multicast_xmit_packets", "multicast_packets_transmitted", 1.0),
    ("counters/port_rcv_constraint_errors", "port_constraint_errors_received", 1.0),
    ("counters/port_xmit_constraint_errors", "port_constraint_errors_transmitted", 1.0),
    ("counters/port_rcv_data", "port_data_received_bytes", WORD_BYTES),
    ("counters/port_xmit_data", "port_data_transmitted_bytes", WORD_BYTES),
    ("counters/port_rcv_discards", "port_discards_received", 1.0),
    ("counters/port_xmit_discards", "port_discards_transmitted", 1.0),
    ("counters/port_rcv_errors", "port_errors_received", 1.0),
    ("counters/port_rcv_packets", "port_packets_received", 1.0),
    ("counters/port_xmit_packets", "port_packets_transmitted", 1.0),
    ("counters/port_xmit_wait", "port_transmit_wait", 1.0),
    ("counters/port_rcv_remote_physical_errors", "port_receive_remote_physical_errors", 1.0),
    ("counters/port_rcv_switch_relay_errors", "port_receive_switch_relay_errors", 1.0),
    ("counters/symbol_error", "symbol_error", 1.0),
    ("counters/unicast_rcv_packets", "unicast_packets_received", 1.0),
    ("counters/unicast_xmit_packets", "unicast_packets_transmitted", 1.0),
    ("counters/VL15_dropped", "vl15_dropped", 1.0),
    ("counters_ext/port_multicast_rcv_packets", "legacy_multicast_packets_received", 1.0),
    ("counters_ext/port_multicast_xmit_packets", "legacy_multicast_packets_transmitted", 1.0),
    ("counters_ext/port_rcv_data_64", "legacy_data_received_bytes", WORD_BYTES),
    ("counters_ext/port_xmit_data_64", "legacy_data_transmitted_bytes", WORD_BYTES),
    ("counters_ext/port_rcv_packets_64", "legacy_packets_received", 1.0),
    ("counters_ext/port_xmit_packets_64", "legacy_packets_transmitted", 1.0),
    ("counters_ext/port_unicast_rcv_packets", "legacy_unicast_packets_received", 1.0),
    ("counters_ext/port_unicast_xmit_packets", "legacy_unicast_packets_transmitted", 1.0),
];

pub fn open(setup: &Setup, _: &mut Reader) -> Box<dyn Collector> {
    Box::new(Infiniband {
        class: setup.paths.sysfs.join("class/infiniband"),
        filter: setup.options.infiniband_devices.clone(),
    })
}

struct Infiniband {
    class: PathBuf,
    filter: Filter,
}

impl Collector for Infiniband {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), Fault> {
        for device in reader.list(&self.class)?.into_iter().filter(|name| self.filter.keeps(name)) {
            let folder = self.class.join(&device);
            let [board, firmware, kind] = ["board_id", "fw_ver", "hca_type"]
                .map(|name| reader.once(&folder.join(name)).unwrap_or_default());
            out.push(&INFINIBAND_INFO, &[&device, &board, &firmware, &kind], 1.0);
            for port in reader.list(&folder.join("ports")).unwrap_or_default() {
                read_port(&folder.join("ports").join(&port), &[&device, &port], reader, out);
            }
        }
        Ok(())
    }
}

/// Which files a port has depends on its driver, so a missing one is no fault.
fn read_port(folder: &Path, labels: &[&str], reader: &mut Reader, out: &mut Samples) {
    let mut leading_number =
        |name: &str| parse_leading_number(&reader.once(&folder.join(name)).ok()?);
    out.push_some(&INFINIBAND_STATE, labels, leading_number("state"));
    out.push_some(&INFINIBAND_PHYSICAL_STATE, labels, leading_number("phys_state"));
    out.push_some(&INFINIBAND_RATE, labels, leading_number("rate").map(|gb| gb * 1e9 / 8.0));
    for (file, key, unit) in COUNTERS {
        // A port without a management agent answers `N/A (no PMA)`.
        if let Some(value) = reader.once(&folder.join(file)).ok().as_deref().and_then(count) {
            out.push_keyed(&INFINIBAND_COUNTER, key, labels, value * unit);
        }
    }
}

/// As in `4: ACTIVE` and `2.5 Gb/sec (1X SDR)`.
pub fn parse_leading_number(text: &str) -> Option<f64> {
    text.split([':', ' ']).next()?.parse().ok().filter(|number: &f64| number.is_finite())
}
