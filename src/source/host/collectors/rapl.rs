//! The energy that CPU packages and their memory use. Since Linux 5.10, only root may read it.

use std::collections::HashMap;
use std::path::Path;

use crate::metrics::families;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::count;

families! {
    ZONE_ENERGY: Counter "node_rapl_*_joules_total" [index, path] "Energy used; it wraps around.";
    ENERGY: Counter "node_rapl_joules_total" [index, path, rapl_zone]
        "The same, with --collector.rapl.enable-zone-label.";
}

struct Zone {
    name: String,
    index: String,
    path: String,
    microjoules: KernelFile,
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let (class, has_zone_label) =
        (setup.paths.sysfs.join("class/powercap"), setup.options.rapl_zone_label);
    let (mut folders, mut zones) = (Vec::new(), Vec::new());
    from_fn(move |reader, out| {
        let present = reader.list(&class)?;
        if present != folders {
            zones = find_zones(&class, &present, reader);
            folders = present;
        }
        let mut outcome = Ok(());
        for Zone { name, index, path, microjoules } in &mut zones {
            outcome = outcome.and(reader.text(microjoules).map(|text| {
                let joules = count(text.trim()).map(|microjoules| microjoules / 1e6);
                if has_zone_label {
                    out.push_some(&ENERGY, &[index, path, name], joules);
                } else {
                    let key = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                    out.push_keyed_some(&ZONE_ENERGY, &key, &[index, path], joules);
                }
            }));
        }
        outcome
    })
}

/// A zone such as `package-1` has its index in its name. Others, such as `dram`, are numbered in order.
fn find_zones(class: &Path, folders: &[String], reader: &mut Reader) -> Vec<Zone> {
    let (mut zones, mut next_index) = (Vec::new(), HashMap::new());
    for folder in folders.iter().map(|folder| class.join(folder)) {
        let Some(name) = reader.attribute(&folder, "name") else { continue };
        let indexed = name
            .split_once('-')
            .and_then(|(name, index)| Some((name, index.parse::<u16>().ok()?.into())));
        let (name, index) =
            indexed.unwrap_or((&name, next_index.get(&name).copied().unwrap_or(0u32)));
        next_index.insert(name.to_owned(), index + 1);
        zones.push(Zone {
            name: name.to_owned(),
            index: index.to_string(),
            path: folder.to_string_lossy().into_owned(),
            microjoules: KernelFile::single_record(folder.join("energy_uj")),
        });
    }
    zones
}
