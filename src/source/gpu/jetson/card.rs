//! A Jetson's GPU. It shares the host's memory, so it has no memory figures.

use super::rails::{self, Rail};
use crate::source::gpu::driver::Card;
use crate::source::gpu::fault::DriverError;
use crate::source::gpu::reading::GpuReading;
use crate::source::gpu::sysfs::SysfsFolder;

const MILLI: f64 = 1e3;
/// The value of a thermal zone whose part of the chip is switched off.
const OFFLINE_CELSIUS: f64 = -256.0;

/// The GPU's folder, and the board's sensors.
pub struct JetsonCard {
    sysfs: SysfsFolder,
    devfreq: SysfsFolder,
    zone: Option<SysfsFolder>,
    rails: Vec<Rail>,
}

impl JetsonCard {
    pub fn new(sysfs: SysfsFolder, devfreq: SysfsFolder) -> Self {
        Self { sysfs, devfreq, zone: None, rails: Vec::new() }
    }

    /// The highest trip point of this kind, because lower ones only warn of a hot surface.
    fn trip_celsius(&self, kind: &str) -> Option<f64> {
        let zone = self.zone.as_ref()?;
        let trips = (0..).map_while(|at| Some((at, zone.text(&format!("trip_point_{at}_type"))?)));
        let own = trips.filter(|(_, its_kind)| its_kind == kind);
        own.filter_map(|(at, _)| zone.scaled(&format!("trip_point_{at}_temp"), MILLI))
            .reduce(f64::max)
    }
}

impl Card for JetsonCard {
    /// Also searches for the sensors again, because their drivers can load after the GPU's.
    fn read_steady(&mut self) -> GpuReading {
        self.rails = rails::find(&self.sysfs);
        self.zone = (self.sysfs.below("class/thermal").children("thermal_zone").into_iter())
            .find(|zone| matches!(zone.text("type").as_deref(), Some("gpu-thermal" | "GPU-therm")));
        let mut out = GpuReading {
            slowdown_celsius: self.trip_celsius("passive"),
            shutdown_celsius: self.trip_celsius("critical"),
            ..GpuReading::default()
        };
        out.clock_max_hertz.graphics = self.devfreq.scaled("max_freq", 1.0);
        out
    }

    fn read(&mut self, mut out: GpuReading) -> Result<GpuReading, DriverError> {
        if !self.devfreq.has("device/load") {
            return Err(DriverError::Lost);
        }
        out.utilization_ratio = self.devfreq.scaled("device/load", MILLI);
        out.clock_hertz.graphics = self.devfreq.scaled("cur_freq", 1.0);
        let celsius = self.zone.as_ref().and_then(|zone| zone.scaled("temp", MILLI));
        out.temperature_celsius = celsius.filter(|&celsius| celsius > OFFLINE_CELSIUS);
        // The kernel lowers the clocks at and above the passive trip point.
        out.throttled.sw_thermal =
            out.temperature_celsius.zip(out.slowdown_celsius).map(|(now, limit)| now >= limit);
        for rail in &self.rails {
            let Some(watts) = rail.watts() else { continue };
            out.rail_watts.push((rail.name.clone(), watts));
            if rail.feeds_only_the_gpu() {
                out.power_watts = Some(watts);
            }
        }
        Ok(out)
    }
}
