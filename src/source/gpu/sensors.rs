//! Load, memory, heat, power and clocks.

use nvml_wrapper::Device;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor, TemperatureThreshold};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::struct_wrappers::device::Utilization;

use super::reading::Reading;
use super::{families as f, raw};
use crate::metrics::Family;

const PERCENT: f64 = 100.0;
const MILLI: f64 = 1e3;
const MAX_FANS: u32 = 16;
const SLOWEST_PERFORMANCE_STATE: u32 = 15;

const CLOCKS: [(Clock, &str); 3] =
    [(Clock::Graphics, "graphics"), (Clock::SM, "sm"), (Clock::Memory, "memory")];

/// Being idle also lowers the clocks, but holds nothing back.
const THROTTLE_REASONS: [(ThrottleReasons, &str); 7] = [
    (ThrottleReasons::APPLICATIONS_CLOCKS_SETTING, "clock_setting"),
    (ThrottleReasons::SW_POWER_CAP, "sw_power_cap"),
    (ThrottleReasons::HW_SLOWDOWN, "hw_slowdown"),
    (ThrottleReasons::SYNC_BOOST, "sync_boost"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "sw_thermal"),
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "hw_thermal"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "hw_power_brake"),
];

/// What changes only with a reset of the GPU.
pub struct Constants {
    /// With their label if they have one.
    values: Vec<(&'static Family, Option<&'static str>, f64)>,
    fans: Option<u32>,
}

impl Constants {
    pub fn read(device: &Device) -> Self {
        let mut values = Vec::new();
        for (clock, name) in CLOCKS {
            values.extend(
                hertz(device.max_clock_info(clock)).map(|hz| (&f::CLOCK_MAX, Some(name), hz)),
            );
        }
        for (threshold, name) in [
            (TemperatureThreshold::Slowdown, "slowdown"),
            (TemperatureThreshold::Shutdown, "shutdown"),
        ] {
            let celsius = device.temperature_threshold(threshold);
            values.extend(celsius.map(|value| (&f::TEMPERATURE_LIMIT, Some(name), value.into())));
        }
        let ecc = device.is_ecc_enabled();
        values.extend(ecc.map(|mode| (&f::ECC_ENABLED, None, mode.currently_enabled.into())));
        Self { values, fans: device.num_fans().ok() }
    }
}

fn hertz(megahertz: Result<u32, NvmlError>) -> Result<f64, NvmlError> {
    megahertz.map(|value| f64::from(value) * 1e6)
}

pub fn read_load(device: &Device, busy: Result<Utilization, NvmlError>, reading: &mut Reading) {
    if let Some(busy) = reading.get(busy) {
        reading.push(&f::UTILIZATION, &[], f64::from(busy.gpu) / PERCENT);
        reading.push(&f::MEMORY_UTILIZATION, &[], f64::from(busy.memory) / PERCENT);
    }
    let (encoder, decoder) = (device.encoder_utilization(), device.decoder_utilization());
    reading.push_result(&f::ENCODER, &[], encoder.map(|load| load.utilization), PERCENT);
    reading.push_result(&f::DECODER, &[], decoder.map(|load| load.utilization), PERCENT);
}

pub fn read(device: &Device, constants: &Constants, reading: &mut Reading) {
    for (family, label, value) in &constants.values {
        reading.push(family, label.as_slice(), *value);
    }
    read_memory(device, reading);
    read_fans(device, constants.fans, reading);
    read_clocks(device, reading);
    reading.push_result(&f::TEMPERATURE, &[], device.temperature(TemperatureSensor::Gpu), 1.0);
    reading.push_result(&f::POWER, &[], device.power_usage(), MILLI);
    reading.push_result(&f::POWER_LIMIT, &[], device.enforced_power_limit(), MILLI);
    if let Some(millijoules) = reading.get(device.total_energy_consumption()) {
        reading.push(&f::ENERGY, &[], millijoules as f64 / MILLI);
    }
    reading.push_result(&f::PCIE_GENERATION, &[], device.current_pcie_link_gen(), 1.0);
    reading.push_result(&f::PCIE_WIDTH, &[], device.current_pcie_link_width(), 1.0);
}

/// A total of zero is a GPU with no memory of its own.
fn read_memory(device: &Device, reading: &mut Reading) {
    if let Some(memory) = reading.get(raw::memory(device)).filter(|memory| memory.total > 0) {
        reading.push(&f::MEMORY_USED, &[], memory.used as f64);
        reading.push(&f::MEMORY_FREE, &[], memory.free as f64);
        reading.push(&f::MEMORY_TOTAL, &[], memory.total as f64);
    }
    if let Some(bar1) = reading.get(device.bar1_memory_info()).filter(|bar1| bar1.total > 0) {
        reading.push(&f::BAR1_USED, &[], bar1.used as f64);
        reading.push(&f::BAR1_TOTAL, &[], bar1.total as f64);
    }
}

fn read_fans(device: &Device, count: Option<u32>, reading: &mut Reading) {
    match count {
        Some(fans) => (0..fans.min(MAX_FANS)).for_each(|fan| {
            reading.push_result(&f::FAN_SPEED, &[&fan.to_string()], device.fan_speed(fan), PERCENT);
        }),
        None => reading.push_result(&f::FAN_SPEED, &["0"], raw::only_fan_speed(device), PERCENT),
    }
}

fn read_clocks(device: &Device, reading: &mut Reading) {
    for (clock, name) in CLOCKS {
        if let Some(value) = reading.get(hertz(device.clock_info(clock))) {
            reading.push(&f::CLOCK, &[name], value);
        }
    }
    let state = reading.get(device.performance_state()).map(|state| state.as_c());
    if let Some(state @ ..=SLOWEST_PERFORMANCE_STATE) = state {
        reading.push(&f::PERFORMANCE_STATE, &[], state.into());
    }
    if let Some(active) = reading.get(device.current_throttle_reasons()) {
        for (reason, name) in THROTTLE_REASONS {
            reading.push(&f::THROTTLED, &[name], active.contains(reason).into());
        }
    }
}
