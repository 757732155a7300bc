//! The one counter of the netdev collector that `net/dev` lacks.

use crate::metrics::families;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    NO_HANDLER: Counter "node_network_receive_nohandler_total" [device]
        "Packets that no protocol took.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let (class, filter) =
        (setup.paths.sysfs.join("class/net"), setup.options.netdev_devices.clone());
    from_fn(move |reader, out| {
        for (device, folder) in reader.folders(&class, "")? {
            if filter.keeps(&device) {
                out.push_some(
                    &NO_HANDLER,
                    &[&device],
                    reader.number(&folder, "statistics/rx_nohandler"),
                );
            }
        }
        Ok(())
    })
}
