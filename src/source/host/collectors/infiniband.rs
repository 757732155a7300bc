//! InfiniBand and RoCE ports.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::config::Filter;
use crate::metrics::{Samples, families};
use crate::model::faults::{Finding, table};
use crate::model::hardware::Hardware;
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

const ACTIVE: f64 = 4.0;
const PHYSICALLY_DISABLED: f64 = 3.0;
const PHYSICALLY_UP: f64 = 5.0;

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
        once_active: HashSet::new(),
        faults: Vec::new(),
    })
}

struct Infiniband {
    class: PathBuf,
    filter: Filter,
    once_active: HashSet<PathBuf>,
    faults: Vec<Finding>,
}

/// What tells a port that has failed from one without a cable.
struct Link {
    state: Option<f64>,
    physical_state: Option<f64>,
    times_downed: f64,
}

impl Link {
    fn trouble(&self, was_active: bool) -> Option<&'static str> {
        self.state.filter(|&state| state != ACTIVE)?;
        let had_link = self.times_downed > 0.0 && self.physical_state != Some(PHYSICALLY_DISABLED);
        match self.physical_state {
            Some(PHYSICALLY_UP) => Some("has a link, but no subnet manager has set it up"),
            _ => (was_active || had_link).then_some("has lost its link"),
        }
    }
}

impl Collector for Infiniband {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), Fault> {
        self.faults.clear();
        for device in reader.list(&self.class)?.into_iter().filter(|name| self.filter.keeps(name)) {
            let folder = self.class.join(&device);
            let [board, firmware, kind] = ["board_id", "fw_ver", "hca_type"]
                .map(|name| reader.once(&folder.join(name)).unwrap_or_default());
            out.push(&INFINIBAND_INFO, &[&device, &board, &firmware, &kind], 1.0);
            for port in reader.list(&folder.join("ports")).unwrap_or_default() {
                let path = folder.join("ports").join(&port);
                let link = read_port(&path, &[&device, &port], reader, out);
                // A virtual function comes and goes with the container that has it.
                if let Some(trouble) = link.trouble(self.once_active.contains(&path))
                    && reader.list(&folder.join("device/physfn")).is_err()
                {
                    let fault =
                        table::INFINIBAND_DOWN.found(format!("{device} port {port} {trouble}"));
                    self.faults.push(fault.in_part(format_args!("{device}/{port}")));
                } else if link.state == Some(ACTIVE) {
                    self.once_active.insert(path);
                }
            }
        }
        Ok(())
    }

    fn fill(&self, hardware: &mut Hardware) {
        hardware.faults.extend_from_slice(&self.faults);
    }
}

/// Which files a port has depends on its driver, so a missing one is no fault.
fn read_port(folder: &Path, labels: &[&str], reader: &mut Reader, out: &mut Samples) -> Link {
    let mut leading_number =
        |name: &str| parse_leading_number(&reader.once(&folder.join(name)).ok()?);
    let [state, physical_state] = ["state", "phys_state"].map(&mut leading_number);
    let mut link = Link { state, physical_state, times_downed: 0.0 };
    out.push_some(&INFINIBAND_STATE, labels, state);
    out.push_some(&INFINIBAND_PHYSICAL_STATE, labels, physical_state);
    out.push_some(&INFINIBAND_RATE, labels, leading_number("rate").map(|gb| gb * 1e9 / 8.0));
    for (file, key, unit) in COUNTERS {
        // A port without a management agent answers `N/A (no PMA)`.
        if let Some(value) = reader.once(&folder.join(file)).ok().as_deref().and_then(count) {
            out.push_keyed(&INFINIBAND_COUNTER, key, labels, value * unit);
            if key == "link_downed" {
                link.times_downed = value;
            }
        }
    }
    link
}

/// As in `4: ACTIVE` and `2.5 Gb/sec (1X SDR)`.
pub fn parse_leading_number(text: &str) -> Option<f64> {
    text.split([':', ' ']).next()?.parse().ok().filter(|number: &f64| number.is_finite())
}
