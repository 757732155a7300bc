//! The board's power rails, as its INA3221 chips measure them.

use crate::source::gpu::sysfs::SysfsFolder;

/// Rails that feed only the GPU. Orin has none: its GPU shares a rail with other parts.
const GPU_RAILS: [&str; 4] = ["VDD_GPU", "VDD_SYS_GPU", "POM_5V_GPU", "GPU"];

/// One measured supply.
pub struct Rail {
    pub name: String,
    chip: SysfsFolder,
    /// Files in milli-units (mV and mA, or mW), whose product is the power.
    factors: Vec<String>,
}

impl Rail {
    pub fn watts(&self) -> Option<f64> {
        let product: Option<f64> =
            self.factors.iter().map(|file| self.chip.scaled(file, 1.0)).product();
        Some(product? / 1e3_f64.powi(self.factors.len() as i32))
    }

    pub fn feeds_only_the_gpu(&self) -> bool {
        GPU_RAILS.contains(&&*self.name)
    }
}

pub fn find(sysfs: &SysfsFolder) -> Vec<Rail> {
    let mut rails = Vec::new();
    let mut add = |chip: &SysfsFolder, label: String, factors| {
        let name = chip.text(&label).filter(|name| name != "NC");
        rails.extend(name.map(|name| Rail { name, chip: chip.clone(), factors }));
    };
    // From JetPack 5 on. Channels above 3 are shunt voltages and sums.
    for chip in sysfs.below("class/hwmon").children("hwmon") {
        if chip.text("name").as_deref() == Some("ina3221") {
            for at in 1..=3 {
                let factors = vec![format!("in{at}_input"), format!("curr{at}_input")];
                add(&chip, format!("in{at}_label"), factors);
            }
        }
    }
    // JetPack 4.
    for chip in sysfs.below("bus/iio/devices").children("iio:device") {
        for at in 0..3 {
            add(&chip, format!("rail_name_{at}"), vec![format!("in_power{at}_input")]);
        }
    }
    // Two series with one name would fail the whole scrape.
    rails.sort_by(|a, b| a.name.cmp(&b.name));
    rails.dedup_by(|a, b| a.name == b.name);
    rails
}
