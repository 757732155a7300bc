//! A driver's values for one GPU, in base units. `None` is a value that the GPU does not give.

use crate::model::hardware::{GpuProcess, Runtime};

/// The fields that identify a GPU. An unknown field is empty.
#[derive(Clone, Default)]
pub struct GpuIdentity {
    /// Stable across reboots. For a maker without UUIDs, another lasting id stands in.
    pub uuid: String,
    pub name: String,
    pub driver_version: String,
    pub pci_bus_id: String,
    /// The minor number of the GPU's device file.
    pub minor: String,
    pub serial: String,
    pub vbios: String,
    pub runtime: Runtime,
    pub runtime_indexes: Vec<u32>,
}

impl GpuIdentity {
    /// The PCI address as the kernel writes it, such as `0000:3b:00.0`. NVML's has a longer domain.
    pub fn pci_address(&self) -> Option<String> {
        let (domain, rest) = self.pci_bus_id.split_once(':')?;
        Some(format!("{:04x}:{}", u32::from_str_radix(domain, 16).ok()?, rest.to_lowercase()))
    }
}

/// One GPU at one moment. `families.rs` says what each value means.
#[derive(Clone, Default)]
pub struct GpuReading {
    pub utilization_ratio: Option<f64>,
    pub memory_utilization_ratio: Option<f64>,
    pub encoder_ratio: Option<f64>,
    pub decoder_ratio: Option<f64>,
    pub engine_activity_ratio: Option<f64>,
    pub sm_activity_ratio: Option<f64>,
    pub sm_occupancy_ratio: Option<f64>,
    pub tensor_activity_ratio: Option<f64>,
    pub dram_activity_ratio: Option<f64>,

    pub memory_used_bytes: Option<u64>,
    pub memory_free_bytes: Option<u64>,
    pub memory_total_bytes: Option<u64>,
    pub bar1_used_bytes: Option<u64>,
    pub bar1_total_bytes: Option<u64>,

    pub temperature_celsius: Option<f64>,
    pub memory_temperature_celsius: Option<f64>,
    pub slowdown_celsius: Option<f64>,
    pub shutdown_celsius: Option<f64>,
    pub memory_limit_celsius: Option<f64>,
    /// Degrees left until the hottest sensor slows the GPU down. Newer GPUs give this in place of limits.
    pub heat_margin_celsius: Option<f64>,
    /// Indexed by the fan's number.
    pub fan_speed_ratios: Vec<Option<f64>>,
    pub power_watts: Option<f64>,
    pub power_limit_watts: Option<f64>,
    /// The power of each measured supply rail, by name. A rail may feed more than the GPU.
    pub rail_watts: Vec<(String, f64)>,
    pub clock_hertz: Clocks,
    pub clock_max_hertz: Clocks,
    pub performance_state: Option<f64>,
    pub throttled: Throttles,
    pub throttled_seconds: ThrottleTimes,

    pub ecc_enabled: Option<bool>,
    pub ecc_errors: MemoryErrors,
    pub ecc_lifetime_errors: MemoryErrors,
    /// Errors that cannot be corrected, in memory that nothing has read yet.
    pub deferred_ecc_errors: Option<f64>,
    pub retired_pages: MemoryErrors,
    pub retirement_pending: Option<bool>,
    /// A memory channel or a group of cores waits to be swapped for a spare.
    pub repair_pending: Option<bool>,
    pub sram_worn_out: Option<bool>,
    pub remapped_rows: MemoryErrors,
    pub remap_pending: Option<bool>,
    pub remap_failed: Option<bool>,
    pub recovery_action: Option<f64>,

    pub pcie_generation: Option<f64>,
    pub pcie_width: Option<f64>,
    pub pcie_max_width: Option<f64>,
    pub pcie_replays: Option<f64>,
    pub pcie_bytes: Traffic,
    pub pcie_bytes_per_second: Traffic,
    pub nvlinks_up: Option<f64>,
    pub nvlinks_down: Option<f64>,
    pub nvlink_bytes: Traffic,
    pub nvlink_errors: LinkErrors,
    /// `None` for a GPU that is on no NVSwitch.
    pub fabric: Option<Fabric>,

    pub mig_enabled: Option<bool>,
    pub mig_devices: Vec<MigDevice>,
    pub mig_memory: Vec<MigMemory>,

    /// All processes that use the GPU, each listed once.
    pub processes: Option<Vec<GpuProcess>>,
}

impl GpuReading {
    /// Removes values that are out of range, such as a utilisation of 808334905% from a failing
    /// GPU. Returns whether there were any.
    pub fn drop_impossible_values(&mut self) -> bool {
        let ratios = [
            &mut self.utilization_ratio,
            &mut self.memory_utilization_ratio,
            &mut self.encoder_ratio,
            &mut self.decoder_ratio,
            &mut self.engine_activity_ratio,
            &mut self.sm_activity_ratio,
            &mut self.sm_occupancy_ratio,
            &mut self.tensor_activity_ratio,
            &mut self.dram_activity_ratio,
        ];
        let temperatures = [&mut self.temperature_celsius, &mut self.memory_temperature_celsius];
        let powers = [&mut self.power_watts, &mut self.power_limit_watts];
        // An average between two samples can come out a little above 1.
        let dropped = (ratios.into_iter().map(|value| (value, 0.0..=1.005)))
            .chain(temperatures.into_iter().map(|value| (value, -100.0..=200.0)))
            .chain(powers.into_iter().map(|value| (value, 0.0..=10_000.0)))
            .filter_map(|(value, possible)| value.take_if(|value| !possible.contains(value)));
        dropped.count() > 0
    }
}

/// How far a GPU has come in registering with the fabric manager.
#[derive(Clone, Copy, PartialEq)]
pub enum Fabric {
    Waiting,
    Registered,
    Failed,
}

/// A value for each of a GPU's clocks.
#[derive(Clone, Copy, Default)]
pub struct Clocks {
    pub graphics: Option<f64>,
    pub sm: Option<f64>,
    pub memory: Option<f64>,
}

/// Whether each reason holds the clocks down now.
#[derive(Clone, Copy, Default)]
pub struct Throttles {
    pub clock_setting: Option<bool>,
    pub sw_power_cap: Option<bool>,
    pub hw_slowdown: Option<bool>,
    pub sync_boost: Option<bool>,
    pub sw_thermal: Option<bool>,
    pub hw_thermal: Option<bool>,
    pub hw_power_brake: Option<bool>,
}

/// How long each reason has held the clocks down.
#[derive(Clone, Copy, Default)]
pub struct ThrottleTimes {
    pub power: Option<f64>,
    pub thermal: Option<f64>,
    pub sync_boost: Option<f64>,
    pub board_limit: Option<f64>,
}

/// A count for each kind of memory error.
#[derive(Clone, Copy, Default)]
pub struct MemoryErrors {
    pub corrected: Option<f64>,
    pub uncorrected: Option<f64>,
}

/// A value for each direction of a link, as the GPU sees it.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub transmit: Option<f64>,
    pub receive: Option<f64>,
}

/// Errors, summed over the links to other GPUs.
#[derive(Clone, Copy, Default)]
pub struct LinkErrors {
    pub replay: Option<f64>,
    pub recovery: Option<f64>,
    pub crc: Option<f64>,
    pub failed_recovery: Option<f64>,
}

/// A part of a GPU that a job can be given on its own.
#[derive(Clone)]
pub struct MigDevice {
    pub gpu_instance: u32,
    pub compute_instance: u32,
    pub profile: String,
    pub uuid: String,
}

/// The memory that the MIG devices of one GPU instance share.
#[derive(Clone, Copy)]
pub struct MigMemory {
    pub gpu_instance: u32,
    pub used_bytes: u64,
    pub total_bytes: u64,
}
