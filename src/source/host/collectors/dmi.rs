//! The machine's maker, model and firmware.

use crate::metrics::families;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    INFO: Gauge "node_dmi_info" [bios_date, bios_release, bios_vendor, bios_version, board_asset_tag,
        board_name, board_serial, board_vendor, board_version, chassis_asset_tag, chassis_serial,
        chassis_vendor, chassis_version, product_family, product_name, product_serial, product_sku,
        product_uuid, product_version, system_vendor] "The machine's maker, model and firmware.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let folder = setup.paths.sysfs.join("class/dmi/id");
    from_fn(move |reader, out| {
        // Only root may read the serial numbers.
        let read = |&label| {
            reader.attribute(&folder, if label == "system_vendor" { "sys_vendor" } else { label })
        };
        let values: Vec<_> = INFO.labels.iter().map(read).collect();
        if values.iter().all(Option::is_none) {
            return Err(reader.found_nothing());
        }
        out.push_known(&INFO, &values.iter().map(Option::as_deref).collect::<Vec<_>>(), 1.0);
        Ok(())
    })
}
