//! InfiniBand and RoCE ports.

use std::path::{Path, PathBuf};

use crate::config::Filter;
use crate::metrics::{Samples, families};
use crate::model::faults::HardwareFault;
use crate::model::hardware::Hardware;
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::Reader;
use crate::source::host::port_faults::{Port, PortFaults, Rate};
use crate::source::host::refusals::FailingFiles;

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

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    Box::new(Infiniband {
        class: setup.paths.sysfs.join("class/infiniband"),
        filter: setup.options.infiniband_devices.clone(),
        refusals: FailingFiles::new(setup.skips.clone()),
        port_faults: PortFaults::default(),
        faults: Vec::new(),
    })
}

struct Infiniband {
    class: PathBuf,
    filter: Filter,
    refusals: FailingFiles,
    port_faults: PortFaults,
    faults: Vec<HardwareFault>,
}

impl Collector for Infiniband {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        self.faults.clear();
        let (devices, mut ports) = (reader.list(&self.class)?, Vec::new());
        for device in devices {
            if !self.filter.keeps(&device) {
                continue;
            }
            let folder = self.class.join(&device);
            let [board, firmware, kind] = ["board_id", "fw_ver", "hca_type"]
                .map(|name| reader.once(&folder.join(name)).unwrap_or_default());
            out.push(&INFINIBAND_INFO, &[&device, &board, &firmware, &kind], 1.0);
            // A virtual function comes and goes with the container that has it.
            let is_virtual = reader.list(&folder.join("device/physfn")).is_ok();
            for number in reader.list(&folder.join("ports")).unwrap_or_default() {
                let mut port = Port {
                    device: device.clone(),
                    number,
                    board: board.clone(),
                    ..Port::default()
                };
                self.read_port(&folder, &mut port, reader, out);
                ports.extend((!is_virtual).then_some(port));
            }
        }
        self.faults = self.port_faults.find(&ports, reader.deadline());
        Ok(())
    }

    fn fill(&self, hardware: &mut Hardware) {
        hardware.faults.extend_from_slice(&self.faults);
    }
}

impl Infiniband {
    /// Which files a port has depends on its driver, so a missing one is not a fault.
    fn read_port(
        &mut self,
        device: &Path,
        port: &mut Port,
        reader: &mut Reader,
        out: &mut Samples,
    ) {
        let (folder, labels) =
            (device.join("ports").join(&port.number), [&*port.device, &port.number]);
        let [state, physical_state, rate, layer] = ["state", "phys_state", "rate", "link_layer"]
            .map(|name| reader.once(&folder.join(name)).unwrap_or_default());
        [port.state, port.physical_state] =
            [state, physical_state].map(|text| parse_leading_number(&text));
        (port.rate, port.is_ethernet) = (Rate::parse(&rate), layer == "Ethernet");
        port.may_be_turned_off =
            layer == "InfiniBand" || (!port.is_active() && is_interface_off(device, reader));
        out.push_some(&INFINIBAND_STATE, &labels, port.state);
        out.push_some(&INFINIBAND_PHYSICAL_STATE, &labels, port.physical_state);
        out.push_some(
            &INFINIBAND_RATE,
            &labels,
            port.rate.as_ref().map(|rate| rate.gigabits * 1e9 / 8.0),
        );
        for (file, key, unit) in COUNTERS {
            // A port without a management agent answers `N/A (no PMA)`.
            let value = self.refusals.counter(reader, &folder.join(file));
            out.push_keyed_some(&INFINIBAND_COUNTER, key, &labels, value.map(|value| value * unit));
            if key == "link_downed" {
                port.times_downed = value;
            }
        }
    }
}

/// Whether one of the adapter's network interfaces is set down.
fn is_interface_off(device: &Path, reader: &mut Reader) -> bool {
    const IFF_UP: u64 = 1;
    let interfaces = reader.folders(&device.join("device/net"), "").unwrap_or_default();
    let mut flags = interfaces.iter().filter_map(|(_, folder)| reader.number(folder, "flags"));
    flags.any(|flags| flags as u64 & IFF_UP == 0)
}

/// Parses the number in a text such as `4: ACTIVE`.
pub fn parse_leading_number(text: &str) -> Option<f64> {
    text.split([':', ' ']).next()?.parse().ok().filter(|number: &f64| number.is_finite())
}
