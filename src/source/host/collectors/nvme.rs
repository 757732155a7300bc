//! NVMe drives and their namespaces.

use std::path::Path;

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;
use crate::source::host::words::count;

families! {
    INFO: Gauge "node_nvme_info" [device, firmware_revision, model, serial, state, cntlid]
        "A drive's identity and state.";
    NAMESPACE: Gauge "node_nvme_namespace_info" [device, nsid, ana_state] "A namespace's path state.";
    BYTES: Gauge "node_nvme_namespace_*_bytes" [device, nsid] "A namespace's size and use.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let class = setup.paths.sysfs.join("class/nvme");
    from_fn(move |reader, out| {
        for (device, folder) in reader.folders(&class, "")? {
            let [firmware, model, serial, state, controller] =
                ["firmware_rev", "model", "serial", "state", "cntlid"]
                    .map(|name| reader.attribute(&folder, name).unwrap_or_default());
            out.push(&INFO, &[&device, &firmware, &model, &serial, &state, &controller], 1.0);
            // `nvme0n1`, or `nvme0c0n1` with multipath.
            for (name, folder) in reader.folders(&folder, "nvme").unwrap_or_default() {
                if let Some((_, id)) = name.rsplit_once('n').filter(|(_, id)| count(id).is_some()) {
                    read_namespace([&device, id], &folder, reader, out);
                }
            }
        }
        Ok(())
    })
}

fn read_namespace(labels: [&str; 2], folder: &Path, reader: &mut Reader, out: &mut Samples) {
    let state = reader.attribute(folder, "ana_state");
    out.push(&NAMESPACE, &[labels[0], labels[1], state.as_deref().unwrap_or("unknown")], 1.0);
    let Some(block) = reader.number(folder, "queue/logical_block_size") else { return };
    // `size` is in 512-byte sectors whatever the block size. It is scaled by blocks to match node_exporter.
    let [size, used] = ["size", "nuse"].map(|name| reader.number(folder, name));
    for (key, blocks) in
        [("logical_block_size", Some(1.0)), ("size", size), ("capacity", size), ("used", used)]
    {
        out.push_keyed_some(&BYTES, key, &labels, blocks.map(|blocks| blocks * block));
    }
}
