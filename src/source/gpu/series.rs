//! A reading as `swarmscope_gpu_` series.

use super::families as f;
use super::reading::{Fabric, GpuReading};
use crate::metrics::{Family, Samples};

/// Writes the series of one GPU, which all begin with the same two labels.
pub struct GpuSeries<'a> {
    pub gpu: &'a str,
    pub uuid: &'a str,
    pub out: &'a mut Samples,
}

impl GpuSeries<'_> {
    /// `labels` are those after `gpu` and `uuid`.
    pub fn push(&mut self, family: &'static Family, labels: &[&str], value: f64) {
        let mut all = [self.gpu, self.uuid, "", "", "", "", "", ""];
        all[2..2 + labels.len()].copy_from_slice(labels);
        self.out.push(family, &all[..2 + labels.len()], value);
    }

    pub fn push_some(&mut self, family: &'static Family, value: Option<impl Into<f64>>) {
        if let Some(value) = value {
            self.out.push(family, &[self.gpu, self.uuid], value.into());
        }
    }

    fn push_bytes(&mut self, family: &'static Family, bytes: Option<u64>) {
        self.push_some(family, bytes.map(|bytes| bytes as f64));
    }

    /// Pushes one series for each known value, in a family with one more label.
    fn push_each<T: Copy + Into<f64>>(
        &mut self,
        family: &'static Family,
        all: &[(&str, Option<T>)],
    ) {
        for &(label, value) in all {
            if let Some(value) = value {
                self.out.push(family, &[self.gpu, self.uuid, label], value.into());
            }
        }
    }

    pub fn push_reading(&mut self, gpu: &GpuReading) {
        self.push_load(gpu);
        self.push_heat_and_power(gpu);
        self.push_clocks(gpu);
        self.push_memory_health(gpu);
        self.push_links(gpu);
        self.push_mig(gpu);
    }

    fn push_load(&mut self, gpu: &GpuReading) {
        self.push_some(&f::UTILIZATION, gpu.utilization_ratio);
        self.push_some(&f::MEMORY_UTILIZATION, gpu.memory_utilization_ratio);
        self.push_some(&f::ENCODER, gpu.encoder_ratio);
        self.push_some(&f::DECODER, gpu.decoder_ratio);
        self.push_some(&f::SM_ACTIVITY, gpu.sm_activity_ratio);
        self.push_some(&f::SM_OCCUPANCY, gpu.sm_occupancy_ratio);
        self.push_some(&f::TENSOR_ACTIVITY, gpu.tensor_activity_ratio);
        self.push_some(&f::DRAM_ACTIVITY, gpu.dram_activity_ratio);
        self.push_bytes(&f::MEMORY_USED, gpu.memory_used_bytes);
        self.push_bytes(&f::MEMORY_FREE, gpu.memory_free_bytes);
        self.push_bytes(&f::MEMORY_TOTAL, gpu.memory_total_bytes);
        self.push_bytes(&f::BAR1_USED, gpu.bar1_used_bytes);
        self.push_bytes(&f::BAR1_TOTAL, gpu.bar1_total_bytes);
        self.push_some(&f::PROCESSES, gpu.processes.as_ref().map(|all| all.len() as f64));
    }

    fn push_heat_and_power(&mut self, gpu: &GpuReading) {
        self.push_some(&f::TEMPERATURE, gpu.temperature_celsius);
        self.push_some(&f::MEMORY_TEMPERATURE, gpu.memory_temperature_celsius);
        let limits = [("slowdown", gpu.slowdown_celsius), ("shutdown", gpu.shutdown_celsius)];
        self.push_each(&f::TEMPERATURE_LIMIT, &limits);
        self.push_some(&f::MEMORY_TEMPERATURE_LIMIT, gpu.memory_limit_celsius);
        for (fan, &speed) in gpu.fan_speed_ratios.iter().enumerate() {
            self.push_each(&f::FAN_SPEED, &[(&fan.to_string(), speed)]);
        }
        self.push_some(&f::POWER, gpu.power_watts);
        self.push_some(&f::POWER_LIMIT, gpu.power_limit_watts);
        for (rail, watts) in &gpu.rail_watts {
            self.push(&f::RAIL_POWER, &[rail], *watts);
        }
    }

    fn push_clocks(&mut self, gpu: &GpuReading) {
        for (family, of) in [(&f::CLOCK, gpu.clock_hertz), (&f::CLOCK_MAX, gpu.clock_max_hertz)] {
            self.push_each(
                family,
                &[("graphics", of.graphics), ("sm", of.sm), ("memory", of.memory)],
            );
        }
        self.push_some(&f::PERFORMANCE_STATE, gpu.performance_state);
        let (now, seconds) = (gpu.throttled, gpu.throttled_seconds);
        let reasons = [
            ("clock_setting", now.clock_setting),
            ("sw_power_cap", now.sw_power_cap),
            ("hw_slowdown", now.hw_slowdown),
            ("sync_boost", now.sync_boost),
            ("sw_thermal", now.sw_thermal),
            ("hw_thermal", now.hw_thermal),
            ("hw_power_brake", now.hw_power_brake),
        ];
        self.push_each(&f::THROTTLED, &reasons);
        let times = [
            ("power", seconds.power),
            ("thermal", seconds.thermal),
            ("sync_boost", seconds.sync_boost),
            ("board_limit", seconds.board_limit),
        ];
        self.push_each(&f::THROTTLED_TIME, &times);
    }

    fn push_memory_health(&mut self, gpu: &GpuReading) {
        self.push_some(&f::ECC_ENABLED, gpu.ecc_enabled);
        for (family, of) in [
            (&f::ECC_ERRORS, gpu.ecc_errors),
            (&f::ECC_LIFETIME_ERRORS, gpu.ecc_lifetime_errors),
            (&f::RETIRED_PAGES, gpu.retired_pages),
            (&f::REMAPPED_ROWS, gpu.remapped_rows),
        ] {
            self.push_each(family, &[("corrected", of.corrected), ("uncorrected", of.uncorrected)]);
        }
        self.push_each(&f::ECC_ERRORS, &[("deferred", gpu.deferred_ecc_errors)]);
        self.push_some(&f::RETIREMENT_PENDING, gpu.retirement_pending);
        self.push_some(&f::REMAP_PENDING, gpu.remap_pending);
        self.push_some(&f::REMAP_FAILED, gpu.remap_failed);
        self.push_some(&f::RECOVERY_ACTION, gpu.recovery_action);
    }

    fn push_links(&mut self, gpu: &GpuReading) {
        self.push_some(&f::PCIE_GENERATION, gpu.pcie_generation);
        self.push_some(&f::PCIE_WIDTH, gpu.pcie_width);
        self.push_some(&f::PCIE_MAX_WIDTH, gpu.pcie_max_width);
        self.push_some(&f::PCIE_REPLAYS, gpu.pcie_replays);
        for (family, of) in [
            (&f::PCIE_BYTES, gpu.pcie_bytes),
            (&f::PCIE_RATE, gpu.pcie_bytes_per_second),
            (&f::NVLINK_BYTES, gpu.nvlink_bytes),
        ] {
            self.push_each(family, &[("transmit", of.transmit), ("receive", of.receive)]);
        }
        self.push_each(&f::NVLINKS, &[("up", gpu.nvlinks_up), ("down", gpu.nvlinks_down)]);
        self.push_some(&f::FABRIC_REGISTERED, gpu.fabric.map(|state| state == Fabric::Registered));
        let errors = gpu.nvlink_errors;
        let kinds = [
            ("replay", errors.replay),
            ("recovery", errors.recovery),
            ("crc", errors.crc),
            ("failed_recovery", errors.failed_recovery),
        ];
        self.push_each(&f::NVLINK_ERRORS, &kinds);
    }

    fn push_mig(&mut self, gpu: &GpuReading) {
        self.push_some(&f::MIG_ENABLED, gpu.mig_enabled);
        for device in &gpu.mig_devices {
            let ids = [device.gpu_instance, device.compute_instance].map(|id| id.to_string());
            self.push(&f::MIG_INFO, &[&ids[0], &ids[1], &device.profile, &device.uuid], 1.0);
        }
        for memory in &gpu.mig_memory {
            let instance = memory.gpu_instance.to_string();
            self.push(&f::MIG_MEMORY_USED, &[&instance], memory.used_bytes as f64);
            self.push(&f::MIG_MEMORY_TOTAL, &[&instance], memory.total_bytes as f64);
        }
    }
}
