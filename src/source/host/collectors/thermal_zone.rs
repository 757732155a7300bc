//! Thermal zones, and the devices that cool them.

use crate::metrics::{Family, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    TEMPERATURE: Gauge "node_thermal_zone_temp" [zone, type] "Degrees Celsius.";
    COOLING: Gauge "node_cooling_device_cur_state" [name, type] "How hard the device cools.";
    MAX_COOLING: Gauge "node_cooling_device_max_state" [name, type] "Its highest state.";
}

static FILES: [(&str, &str, &Family, f64); 3] = [
    ("thermal_zone", "temp", &TEMPERATURE, 1e3),
    ("cooling_device", "cur_state", &COOLING, 1.0),
    ("cooling_device", "max_state", &MAX_COOLING, 1.0),
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let class = setup.paths.sysfs.join("class/thermal");
    from_fn(move |reader, out| {
        for (prefix, file, family, per_unit) in FILES {
            for (index, folder) in reader.numbered(&class, prefix).unwrap_or_default() {
                // A zone that is switched off refuses to be read, and has no series.
                if let Some((kind, value)) =
                    reader.attribute(&folder, "type").zip(reader.number(&folder, file))
                {
                    out.push(family, &[&index, &kind], value / per_unit);
                }
            }
        }
        Ok(())
    })
}
