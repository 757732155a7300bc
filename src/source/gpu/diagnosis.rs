//! The faults that a GPU's reading shows.

use std::path::Path;

use super::card::Answer;
use super::reading::{GpuReading, Identity};
use crate::model::faults::{Finding, table};

const HEAT_MARGIN_CELSIUS: f64 = 3.0;
/// For a GPU that states no limit.
const HOT_CELSIUS: f64 = 85.0;
const BUSY_RATIO: f64 = 0.5;
/// In slower states than this, a GPU may narrow its link to save power.
const SLOWEST_WORKING_STATE: f64 = 2.0;
/// Desktop and workstation cards that have ECC come with it off.
const SOLD_WITHOUT_ECC: [&str; 4] = ["GeForce", "RTX", "Quadro", "TITAN"];

/// What a GPU's links have shown since it was opened.
#[derive(Clone, Copy, Default)]
pub struct LinkHistory {
    /// The width is read seldom, so it is judged by the load of that moment.
    was_busy_at_width: bool,
    most_nvlinks_up: f64,
}

impl LinkHistory {
    pub fn add(&mut self, reading: &GpuReading, has_new_width: bool) {
        if has_new_width {
            self.was_busy_at_width = reading.utilization_ratio >= Some(BUSY_RATIO)
                && reading.performance_state.is_none_or(|state| state <= SLOWEST_WORKING_STATE);
        }
        self.most_nvlinks_up = nvlinks_up(reading).map_or(0.0, |up| up.max(self.most_nvlinks_up));
    }
}

/// The lanes of the port that the card is plugged into, which NVML's maximum may not heed.
pub fn slot_width(sysfs: &Path, identity: &Identity) -> Option<f64> {
    let (domain, rest) = identity.pci_bus_id.split_once(':')?;
    let address = format!("{:04x}:{}", u32::from_str_radix(domain, 16).ok()?, rest.to_lowercase());
    let file = sysfs.join("bus/pci/devices").join(address).join("../max_link_width");
    std::fs::read_to_string(file).ok()?.trim().parse().ok().filter(|&lanes| lanes > 0.0)
}

/// `all` are the GPUs that answer, this one included.
pub fn diagnose<'a>(
    gpu: &Answer,
    all: impl Iterator<Item = &'a Answer>,
) -> impl Iterator<Item = Finding> {
    let reading = &gpu.reading;
    let is_set = |flag: Option<bool>| flag == Some(true);
    let name = &gpu.seat.identity.name;
    let lacks_ecc = reading.ecc_enabled == Some(false)
        && !SOLD_WITHOUT_ECC.iter().any(|brand| name.contains(brand));
    let uncorrected = reading.ecc_errors.uncorrected.filter(|&count| count > 0.0);
    [
        uncorrected.map(|n| table::UNCORRECTED_ECC.found(format!("{n} since the driver loaded"))),
        is_set(reading.remap_failed).then(|| table::REMAP_FAILED.found("a remapping failed")),
        is_set(reading.remap_pending).then(|| table::REMAP_PENDING.found("a remapping is pending")),
        recovery(reading),
        lacks_ecc.then(|| table::ECC_OFF.found("this model comes with it on")),
        heat(reading),
        memory_heat(reading),
        is_set(reading.throttled.hw_power_brake)
            .then(|| table::POWER_BRAKE.found("its clocks are held down")),
        nvlinks(gpu, all),
        pcie(gpu),
    ]
    .into_iter()
    .flatten()
}

fn recovery(reading: &GpuReading) -> Option<Finding> {
    Some(table::RECOVERY_ACTION.found(match reading.recovery_action? as u32 {
        0 => return None,
        1 => "reset the GPU",
        2 => "reboot the node",
        3 => "stop all traffic between GPUs",
        4 => "let the jobs end, then reset the GPU",
        _ => "`nvidia-smi -q` names the action",
    }))
}

fn heat(reading: &GpuReading) -> Option<Finding> {
    let celsius = reading.temperature_celsius?;
    let is_slowed =
        [reading.throttled.sw_thermal, reading.throttled.hw_thermal].contains(&Some(true));
    let detail = match reading.slowdown_celsius.filter(|&limit| limit > 0.0) {
        Some(limit) if celsius >= limit - HEAT_MARGIN_CELSIUS => {
            format!("{celsius:.0} °C, and it slows down at {limit:.0} °C")
        }
        _ if is_slowed => format!("heat holds its clocks down at {celsius:.0} °C"),
        None if celsius > HOT_CELSIUS => format!("{celsius:.0} °C"),
        _ => return None,
    };
    Some(table::GPU_HOT.found(detail))
}

fn memory_heat(reading: &GpuReading) -> Option<Finding> {
    let (celsius, limit) = (reading.memory_temperature_celsius?, reading.memory_limit_celsius?);
    (celsius >= limit).then(|| {
        table::MEMORY_HOT.found(format!("{celsius:.0} °C, and its limit is {limit:.0} °C"))
    })
}

fn pcie(gpu: &Answer) -> Option<Finding> {
    let (lanes, most) = (gpu.reading.pcie_width?, gpu.reading.pcie_max_width?);
    (gpu.links.was_busy_at_width && 0.0 < lanes && lanes < most)
        .then(|| table::PCIE_NARROW.found(format!("{lanes} of {most} lanes")))
}

/// MIG mode turns the links off.
fn nvlinks_up(reading: &GpuReading) -> Option<f64> {
    reading.nvlinks_up.filter(|_| reading.mig_enabled != Some(true))
}

/// Many boards leave links unconnected, so a link is down only if it was up, or is on a twin.
fn nvlinks<'a>(gpu: &Answer, all: impl Iterator<Item = &'a Answer>) -> Option<Finding> {
    let (up, before) = (nvlinks_up(&gpu.reading)?, gpu.links.most_nvlinks_up);
    if up < before {
        return Some(table::NVLINKS_DOWN.found(format!("{up} are up, and {before} were")));
    }
    gpu.reading.nvlinks_down.filter(|&down| down > 0.0)?;
    let twins = all.filter(|other| other.seat.identity.name == gpu.seat.identity.name);
    let counts: Vec<_> = twins.filter_map(|twin| twin.reading.nvlinks_up).collect();
    let best = counts.iter().copied().fold(0.0, f64::max);
    // Bridges join pairs, so they cannot leave exactly one of an even number of cards out.
    let unlinked = counts.iter().filter(|&&count| count == 0.0).count();
    let may_lack_bridge = up == 0.0 && (unlinked > 1 || counts.len() % 2 == 1);
    (up < best && !may_lack_bridge)
        .then(|| table::NVLINKS_DOWN.found(format!("{up} are up, and {best} on a GPU like it")))
}
