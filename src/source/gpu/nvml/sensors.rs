//! Load, memory, heat, power and clocks.

use nvml_wrapper::Device;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor, TemperatureThreshold};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::struct_wrappers::device::Utilization;

use super::calls::Calls;
use super::{health, raw};
use crate::source::gpu::reading::{Clocks, GpuReading, Throttles};

const PERCENT: f64 = 100.0;
const MILLI: f64 = 1e3;
const MAX_FANS: u32 = 16;
const SLOWEST_PERFORMANCE_STATE: u32 = 15;

/// Limits, settings and the state of the PCIe link.
pub fn read_steady(device: &Device) -> GpuReading {
    let celsius = |threshold| device.temperature_threshold(threshold).ok().map(f64::from);
    let slowdown_celsius = celsius(TemperatureThreshold::Slowdown);
    GpuReading {
        heat_margin_celsius: slowdown_celsius
            .is_none()
            .then(|| health::heat_margin(device))
            .flatten(),
        sram_worn_out: health::is_sram_worn_out(device),
        repair_pending: health::is_repair_pending(device),
        fabric: health::fabric(device),
        clock_max_hertz: in_hertz(|clock| device.max_clock_info(clock).ok()),
        slowdown_celsius,
        shutdown_celsius: celsius(TemperatureThreshold::Shutdown),
        memory_limit_celsius: celsius(TemperatureThreshold::MemoryMax).filter(|&limit| limit > 0.0),
        ecc_enabled: device.is_ecc_enabled().ok().map(|mode| mode.currently_enabled),
        power_limit_watts: device.enforced_power_limit().ok().map(|limit| f64::from(limit) / MILLI),
        pcie_generation: device.current_pcie_link_gen().ok().map(f64::from),
        pcie_width: device.current_pcie_link_width().ok().map(f64::from),
        pcie_max_width: device.max_pcie_link_width().ok().map(f64::from),
        ..GpuReading::default()
    }
}

fn in_hertz(mut megahertz: impl FnMut(Clock) -> Option<u32>) -> Clocks {
    let [graphics, sm, memory] = [Clock::Graphics, Clock::SM, Clock::Memory]
        .map(|clock| megahertz(clock).map(|value| f64::from(value) * 1e6));
    Clocks { graphics, sm, memory }
}

pub fn read_load(
    device: &Device,
    busy: Result<Utilization, NvmlError>,
    calls: &mut Calls,
    out: &mut GpuReading,
) {
    if let Some(busy) = calls.get(busy) {
        out.utilization_ratio = Some(f64::from(busy.gpu) / PERCENT);
        out.memory_utilization_ratio = Some(f64::from(busy.memory) / PERCENT);
    }
    let (encoder, decoder) = (device.encoder_utilization(), device.decoder_utilization());
    out.encoder_ratio = calls.scaled(encoder.map(|load| load.utilization), PERCENT);
    out.decoder_ratio = calls.scaled(decoder.map(|load| load.utilization), PERCENT);
}

pub fn read(device: &Device, fans: Option<u32>, calls: &mut Calls, out: &mut GpuReading) {
    read_memory(device, calls, out);
    out.fan_speed_ratios = match fans {
        Some(fans) => (0..fans.min(MAX_FANS))
            .map(|fan| calls.scaled(device.fan_speed(fan), PERCENT))
            .collect(),
        None => vec![calls.scaled(raw::only_fan_speed(device), PERCENT)],
    };
    read_clocks(device, calls, out);
    out.temperature_celsius = calls.scaled(device.temperature(TemperatureSensor::Gpu), 1.0);
    out.power_watts = calls.scaled(device.power_usage(), MILLI);
}

/// A total of zero is a GPU with no memory of its own.
fn read_memory(device: &Device, calls: &mut Calls, out: &mut GpuReading) {
    if let Some(memory) = calls.get(raw::memory(device)).filter(|memory| memory.total > 0) {
        out.memory_used_bytes = Some(memory.used);
        out.memory_free_bytes = Some(memory.free);
        out.memory_total_bytes = Some(memory.total);
    }
    if let Some(bar1) = calls.get(device.bar1_memory_info()).filter(|bar1| bar1.total > 0) {
        out.bar1_used_bytes = Some(bar1.used);
        out.bar1_total_bytes = Some(bar1.total);
    }
}

fn read_clocks(device: &Device, calls: &mut Calls, out: &mut GpuReading) {
    out.clock_hertz = in_hertz(|clock| calls.get(device.clock_info(clock)));
    let state = calls.get(device.performance_state()).map(|state| state.as_c());
    out.performance_state =
        state.filter(|&state| state <= SLOWEST_PERFORMANCE_STATE).map(f64::from);
    let active = calls.get(device.current_throttle_reasons());
    let holds = |reason| active.as_ref().map(|active| active.contains(reason));
    // The idle reason is left out: it lowers the clocks, but slows no work.
    out.throttled = Throttles {
        clock_setting: holds(ThrottleReasons::APPLICATIONS_CLOCKS_SETTING),
        sw_power_cap: holds(ThrottleReasons::SW_POWER_CAP),
        hw_slowdown: holds(ThrottleReasons::HW_SLOWDOWN),
        sync_boost: holds(ThrottleReasons::SYNC_BOOST),
        sw_thermal: holds(ThrottleReasons::SW_THERMAL_SLOWDOWN),
        hw_thermal: holds(ThrottleReasons::HW_THERMAL_SLOWDOWN),
        hw_power_brake: holds(ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN),
    };
}
