//! Batteries and mains adapters.

use std::path::Path;

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    INFO: Gauge "node_power_supply_info" [power_supply, capacity_level, charge_type, health,
        manufacturer, model_name, serial_number, status, technology, type, usb_type, scope]
        "A power supply's identity and state.";
    READING: Gauge "node_power_supply_*" [power_supply] "From class/power_supply.";
}

/// Files, grouped by the divisor that gives the base unit. `file=key` is a file that node_exporter renames.
const FILES: [(f64, &str); 3] = [
    (
        1.0,
        "authentic calibrate capacity capacity_alert_max capacity_alert_min cycle_count=cyclecount \
         online present time_to_empty_now=time_to_empty_seconds \
         time_to_full_now=time_to_full_seconds",
    ),
    (
        1e6,
        "charge_control_limit charge_control_limit_max charge_counter charge_empty \
         charge_empty_design charge_full charge_full_design charge_now=charge_ampere \
         charge_term_current constant_charge_current constant_charge_current_max \
         constant_charge_voltage constant_charge_voltage_max current_boot current_max \
         current_now=current_ampere energy_empty energy_empty_design energy_full \
         energy_full_design energy_now=energy_watthour input_current_limit power_now=power_watt \
         precharge_current voltage_boot voltage_max voltage_max_design voltage_min \
         voltage_min_design voltage_now=voltage_volt voltage_ocv",
    ),
    (
        10.0,
        "temp=temp_celsius temp_alert_max=temp_alert_max_celsius \
         temp_alert_min=temp_alert_min_celsius temp_ambient=temp_ambient_celsius \
         temp_ambient_max=temp_ambient_max_celsius temp_ambient_min=temp_ambient_min_celsius \
         temp_max=temp_max_celsius temp_min=temp_min_celsius",
    ),
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let (class, filter) =
        (setup.paths.sysfs.join("class/power_supply"), setup.options.power_supplies.clone());
    from_fn(move |reader, out| {
        for (supply, folder) in reader.folders(&class, "")? {
            if filter.keeps(&supply) {
                read_supply(&supply, &folder, reader, out);
            }
        }
        Ok(())
    })
}

fn read_supply(supply: &str, folder: &Path, reader: &mut Reader, out: &mut Samples) {
    let texts: Vec<_> =
        INFO.labels[1..].iter().map(|name| reader.attribute(folder, name)).collect();
    let known = texts.iter().map(|text| text.as_deref().filter(|text| !text.is_empty()));
    out.push_known(&INFO, &[Some(supply)].into_iter().chain(known).collect::<Vec<_>>(), 1.0);
    for (per_unit, files) in FILES {
        for (file, key) in files.split(' ').map(|file| file.split_once('=').unwrap_or((file, file)))
        {
            let value = reader.number(folder, file).map(|value| value / per_unit);
            out.push_keyed_some(&READING, key, &[supply], value);
        }
    }
}
