//! One AMD GPU. Its sensors are not read while it is suspended.

use std::io::ErrorKind;

use super::kfd;
use super::sensors::Sensors;
use crate::source::gpu::driver::Card;
use crate::source::gpu::fault::DriverError;
use crate::source::gpu::reading::{GpuReading, MemoryErrors};
use crate::source::gpu::sysfs::{SysfsFolder, value_of};

const PERCENT: f64 = 100.0;
/// In GT/s, from the first generation on.
const PCIE_SPEEDS: [f64; 6] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0];

/// A card's PCI folder in sysfs, with its sensors and compute nodes.
pub struct AmdCard {
    device: SysfsFolder,
    /// The PCI device at the card's end of the link to the mainboard.
    uplink: SysfsFolder,
    sensors: Sensors,
    compute: Option<kfd::Nodes>,
}

impl AmdCard {
    pub fn new(device: SysfsFolder, compute: Option<kfd::Nodes>) -> Self {
        // Many cards have internal PCIe bridges, whose links always report full speed and width.
        let folders = device.0.ancestors().map(|path| SysfsFolder(path.into()));
        let on_card = folders.take_while(|at| at.text("vendor").as_deref() == Some(super::VENDOR));
        let uplink = on_card.last().unwrap_or_else(|| device.clone());
        Self { sensors: Sensors::of(&device), device, uplink, compute }
    }

    /// Reading a sensor wakes a sleeping card under older kernels, and fails under newer ones.
    fn is_asleep(&self) -> bool {
        let status = self.device.text("power/runtime_status");
        matches!(status.as_deref(), Some("suspended" | "suspending" | "resuming"))
    }

    /// The kernel keeps these figures itself, so they wake no card.
    fn read_memory(&self, out: &mut GpuReading) {
        let bytes = |what: &str| {
            let own = self.device.count(&format!("mem_info_vram_{what}"))?;
            // An APU has little dedicated memory, and its programs take the rest from the host (GTT).
            let shared = || self.device.count(&format!("mem_info_gtt_{what}"));
            if self.sensors.is_apu { own.checked_add(shared()?) } else { Some(own) }
        };
        let (used, total) = (bytes("used"), bytes("total").filter(|&total| total > 0));
        (out.memory_used_bytes, out.memory_total_bytes) = (used, total);
        out.memory_free_bytes = total.zip(used).and_then(|(total, used)| total.checked_sub(used));
        out.processes = self.compute.as_ref().and_then(kfd::Nodes::processes);
    }

    /// The highest clock level in `file`, from lines such as `1: 2100Mhz *`.
    fn highest_hertz(&self, file: &str) -> Option<f64> {
        let levels = self.device.text(file)?.to_lowercase();
        let megahertz =
            |line: &str| line.split_once(':')?.1.split_once("mhz")?.0.trim().parse().ok();
        levels.lines().filter_map(megahertz).max().map(|highest: u32| f64::from(highest) * 1e6)
    }

    /// From a text such as `16.0 GT/s PCIe`.
    fn pcie_generation(&self) -> Option<f64> {
        let speed: f64 = self.uplink.text("current_link_speed")?.split(' ').next()?.parse().ok()?;
        PCIE_SPEEDS.iter().position(|&known| known == speed).map(|at| at as f64 + 1.0)
    }

    /// Reads the ECC counts. The MI300 has `aca_umc` in place of `umc_err_count`.
    fn read_memory_errors(&self, out: &mut GpuReading) {
        let files = ["ras/umc_err_count", "ras/aca_umc"];
        let counts = files.into_iter().find_map(|file| self.device.text(file)).unwrap_or_default();
        let [corrected, uncorrected, deferred] = ["ce:", "ue:", "de:"]
            .map(|key| value_of(&counts, key)?.parse::<u64>().ok().map(|count| count as f64));
        out.ecc_errors = MemoryErrors { corrected, uncorrected };
        out.deferred_ecc_errors = deferred;
    }
}

impl Card for AmdCard {
    fn read_steady(&mut self) -> GpuReading {
        let mut out = GpuReading::default();
        if !self.is_asleep() {
            self.sensors.read_limits(&mut out);
            out.clock_max_hertz.graphics = self.highest_hertz("pp_dpm_sclk");
            out.clock_max_hertz.memory = self.highest_hertz("pp_dpm_mclk");
            self.read_memory_errors(&mut out);
            out.pcie_generation = self.pcie_generation();
            out.pcie_width = self.uplink.scaled("current_link_width", 1.0);
            out.pcie_replays = self.device.scaled("pcie_replay_count", 1.0);
        }
        out
    }

    fn read(&mut self, mut out: GpuReading) -> Result<GpuReading, DriverError> {
        if !self.device.has("vendor") {
            return Err(DriverError::Lost);
        }
        if self.is_asleep() {
            out = GpuReading::default();
        } else {
            out.utilization_ratio = self.device.scaled("gpu_busy_percent", PERCENT);
            out.memory_utilization_ratio = self.device.scaled("mem_busy_percent", PERCENT);
            self.sensors.read(&mut out);
            let is_silent = out.utilization_ratio.or(out.temperature_celsius).is_none();
            // Missing sensors are not a fault on a virtual function, or on a card that has just suspended.
            let is_fault = |error: std::io::Error| {
                use ErrorKind::{InvalidInput, NotFound, Unsupported};
                !matches!(error.kind(), InvalidInput | NotFound | Unsupported) && !self.is_asleep()
            };
            if is_silent && self.device.read("gpu_busy_percent").is_err_and(is_fault) {
                return Err(DriverError::Unknown);
            }
        }
        self.read_memory(&mut out);
        Ok(out)
    }
}
