//! Sensors: temperatures, fans, voltages and power.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::config::Filter;
use crate::metrics::{Family, Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    CHIP_NAME: Gauge "node_hwmon_chip_names" [chip, chip_name] "A chip's driver.";
    SENSOR_LABEL: Gauge "node_hwmon_sensor_label" [chip, sensor, label] "What a sensor measures.";
    ENERGY: Counter "node_hwmon_*_joule_total" [chip, sensor] "Energy used.";
    READING: Gauge "node_hwmon_*" [chip, sensor] "A sensor's reading or limit.";
}

const SENSOR_KINDS: [&str; 14] = [
    "beep_enable",
    "cpu",
    "curr",
    "energy",
    "fan",
    "freq",
    "humidity",
    "in",
    "intrusion",
    "power",
    "pwm",
    "temp",
    "update_interval",
    "vrm",
];

/// The content of a sensor's files, by what follows its number in their names.
type SensorFiles = BTreeMap<String, String>;

struct Chip {
    folder: PathBuf,
    /// The `chip` label: the device's bus and address, which are stable across reboots.
    id: String,
    driver: String,
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let (class, options) = (setup.paths.sysfs.join("class/hwmon"), setup.options.clone());
    from_fn(move |reader, out| {
        let folders = reader.folders(&class, "")?;
        let chips: Vec<_> =
            folders.into_iter().map(|(_, folder)| identify(folder, reader)).collect();
        for chip in &chips {
            let id = unique_id(chip, &chips);
            if options.hwmon_chips.keeps(&id) {
                read_chip(chip, &id, &options.hwmon_sensors, reader, out);
            }
        }
        Ok(())
    })
}

fn identify(folder: PathBuf, reader: &mut Reader) -> Chip {
    let driver = clean(&reader.attribute(&folder, "name").unwrap_or_default());
    let id = match folder.join("device").canonicalize() {
        Ok(device) => {
            let bus = device.parent().map(clean_file_name).unwrap_or_default();
            clean(&format!("{bus}_{}", clean_file_name(&device)))
        }
        Err(_) if driver.is_empty() => clean_file_name(&folder),
        Err(_) => driver.clone(),
    };
    Chip { folder, id, driver }
}

/// One device can have several chips, whose series must not collide.
fn unique_id(chip: &Chip, all: &[Chip]) -> String {
    let namesakes = || all.iter().filter(|other| other.id == chip.id);
    if namesakes().count() == 1 {
        chip.id.clone()
    } else if !chip.driver.is_empty()
        && namesakes().filter(|other| other.driver == chip.driver).count() == 1
    {
        format!("{}_{}", chip.id, chip.driver)
    } else {
        format!("{}_{}", chip.id, clean_file_name(&chip.folder))
    }
}

fn read_chip(chip: &Chip, id: &str, filter: &Filter, reader: &mut Reader, out: &mut Samples) {
    if !chip.driver.is_empty() {
        out.push(&CHIP_NAME, &[id, &chip.driver], 1.0);
    }
    let mut sensors = BTreeMap::<_, SensorFiles>::new();
    // Old drivers keep their files with the device.
    for folder in [chip.folder.clone(), chip.folder.join("device")] {
        for file in reader.list(&folder).unwrap_or_default() {
            let Some((kind, sensor, property)) = split_file_name(&file) else { continue };
            // The filter comes first, so that it can keep a slow sensor from being read.
            if filter.keeps(&format!("{id};{sensor}"))
                && let Some(text) = reader.attribute(&folder, &file)
            {
                sensors.entry((kind, sensor)).or_default().insert(property.to_owned(), text);
            }
        }
    }
    let mut seen = HashSet::new();
    for ((kind, sensor), properties) in &sensors {
        let label = properties.get("label");
        if let Some(label) = label {
            out.push(&SENSOR_LABEL, &[id, sensor, label], 1.0);
        }
        for (property, text) in properties.iter().filter(|(property, _)| *property != "label") {
            let Ok(value) = text.parse::<f64>() else { continue };
            let (family, key, per_unit) = series(kind, property, properties.contains_key(""));
            // A frequency is named by its label, and has no series without one.
            let sensor = if key == "freq_freq_mhz" {
                label.map(|label| clean(label))
            } else {
                Some(sensor.clone())
            };
            if let Some(sensor) = sensor
                && seen.insert((key.clone(), sensor.clone()))
            {
                out.push_keyed(family, &key, &[id, &sensor], value / per_unit);
            }
        }
    }
}

/// `temp1_crit` is the kind `temp`, the sensor `temp1` and the property `crit`.
fn split_file_name(name: &str) -> Option<(&'static str, String, &str)> {
    let (kind, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    let kind = SENSOR_KINDS.into_iter().find(|&known| known == kind)?;
    let (index, property) = rest.split_once('_').unwrap_or((rest, ""));
    let index: u32 = if index.is_empty() { 0 } else { index.parse().ok()? };
    Some((kind, format!("{kind}{index}"), property))
}

/// The family and key that node_exporter gives a file, and how many of the file's units make one.
fn series(kind: &str, property: &str, has_bare_file: bool) -> (&'static Family, String, f64) {
    let stem = match (kind, property) {
        ("beep_enable", _) => "beep_enabled".to_owned(),
        ("vrm", _) => "voltage_regulator_version".to_owned(),
        (_, "") => kind.to_owned(),
        (_, "input") if !has_bare_file => kind.to_owned(),
        _ => format!("{kind}_{}", clean(property)),
    };
    let (unit, per_unit) = match (kind, property) {
        (_, "fault" | "alarm") | ("temp", "type") => ("", 1.0),
        (_, "beep") => ("_enabled", 1.0),
        ("energy", _) => return (&ENERGY, stem, 1e6),
        ("in" | "cpu", _) => ("_volts", 1e3),
        ("temp", _) => ("_celsius", 1e3),
        ("curr", _) => ("_amps", 1e3),
        ("power", "accuracy") | ("humidity", _) => ("", 1e6),
        ("power", "average_interval" | "average_interval_min" | "average_interval_max")
        | ("update_interval", _) => ("_seconds", 1e3),
        ("power", _) => ("_watt", 1e6),
        ("fan", "input" | "min" | "max" | "target") => ("_rpm", 1.0),
        ("freq", "input") => ("_freq_mhz", 1e6),
        _ => ("", 1.0),
    };
    (&READING, stem + unit, per_unit)
}

fn clean(name: &str) -> String {
    let is_unfit = |c: char| !c.is_ascii_alphanumeric() && c != ':';
    name.to_lowercase().replace(is_unfit, "_").trim_matches('_').to_owned()
}

fn clean_file_name(path: &Path) -> String {
    clean(&path.file_name().unwrap_or_default().to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::host::collector::read_tree;

    #[test]
    fn chips_of_one_name_keep_their_series_apart() {
        let (out, _) = read_tree(
            open,
            &[
                ("class/hwmon/hwmon0/name", "acpitz\n"),
                ("class/hwmon/hwmon0/temp1_input", "30000\n"),
                ("class/hwmon/hwmon1/name", "acpitz\n"),
                ("class/hwmon/hwmon1/temp1_input", "-500\n"),
            ],
        );
        let celsius = ["acpitz_hwmon0", "acpitz_hwmon1"]
            .map(|chip| out.get("node_hwmon_temp_celsius", &[chip, "temp1"]));
        assert_eq!(celsius, [Some(30.0), Some(-0.5)]);
    }
}
