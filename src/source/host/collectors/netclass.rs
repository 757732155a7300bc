//! Each network interface's link: its state, speed and addresses.

use std::path::Path;

use crate::metrics::{Family, Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    UP: Gauge "node_network_up" [device] "1 if the link is up.";
    INFO: Gauge "node_network_info" [device, address, broadcast, duplex, operstate, adminstate, ifalias]
        "An interface's addresses and state.";
    SPEED: Gauge "node_network_speed_bytes" [device] "Link speed; negative if unknown.";
    CHANGES: Counter "node_network_carrier_*_total" [device] "Changes of the carrier.";
    PROPERTY: Gauge "node_network_*" [device] "From class/net.";
}

/// The file, and the family and key that node_exporter gives it.
static FILES: [(&str, &Family, &str); 15] = [
    ("addr_assign_type", &PROPERTY, "address_assign_type"),
    ("carrier", &PROPERTY, "carrier"),
    ("carrier_changes", &CHANGES, "changes"),
    ("carrier_up_count", &CHANGES, "up_changes"),
    ("carrier_down_count", &CHANGES, "down_changes"),
    ("dev_id", &PROPERTY, "device_id"),
    ("dormant", &PROPERTY, "dormant"),
    ("ifindex", &PROPERTY, "iface_id"),
    ("iflink", &PROPERTY, "iface_link"),
    ("link_mode", &PROPERTY, "iface_link_mode"),
    ("mtu", &PROPERTY, "mtu_bytes"),
    ("name_assign_type", &PROPERTY, "name_assign_type"),
    ("netdev_group", &PROPERTY, "net_dev_group"),
    ("tx_queue_len", &PROPERTY, "transmit_queue_length"),
    ("type", &PROPERTY, "protocol_type"),
];
const BYTES_A_MEGABIT: f64 = 125_000.0;

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let (class, options) = (setup.paths.sysfs.join("class/net"), setup.options.clone());
    from_fn(move |reader, out| {
        for (device, folder) in reader.folders(&class, "")? {
            if options.netclass_devices.keeps(&device) {
                read_link(&device, &folder, reader, out);
                let speed = reader.number(&folder, "speed");
                let speed = speed.filter(|&speed| speed >= 0.0 || !options.ignore_invalid_speed);
                out.push_some(&SPEED, &[&device], speed.map(|speed| speed * BYTES_A_MEGABIT));
            }
        }
        Ok(())
    })
}

/// A link that is down refuses some of its files, which is not a fault.
fn read_link(device: &str, folder: &Path, reader: &mut Reader, out: &mut Samples) {
    let Some(state) = reader.attribute(folder, "operstate") else { return };
    let [address, broadcast, duplex, alias] = ["address", "broadcast", "duplex", "ifalias"]
        .map(|name| reader.attribute(folder, name).unwrap_or_default());
    let flags = reader.number(folder, "flags");
    let wanted = flags.map_or("unknown", |flags| if flags as u64 & 1 == 1 { "up" } else { "down" });
    out.push(&UP, &[device], (state == "up").into());
    out.push(&INFO, &[device, &address, &broadcast, &duplex, &state, wanted, &alias], 1.0);
    out.push_keyed_some(&PROPERTY, "flags", &[device], flags);
    for (file, family, key) in FILES {
        out.push_keyed_some(family, key, &[device], reader.number(folder, file));
    }
}
