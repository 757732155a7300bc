//! The faults that a GPU's reading shows.

use std::path::Path;

use super::card::CardReading;
use super::reading::{Fabric, GpuIdentity, GpuReading};
use crate::model::faults::{HardwareFault, table};
use crate::model::hardware::Runtime;

const HEAT_MARGIN_CELSIUS: f64 = 3.0;
/// The temperature limit for a GPU that reports none.
const HOT_CELSIUS: f64 = 85.0;
/// The HBM temperature limit, for an NVIDIA GPU that reports none.
const HOT_MEMORY_CELSIUS: f64 = 95.0;
const BUSY_RATIO: f64 = 0.5;
/// In slower states than this, a GPU may narrow its link to save power.
const SLOWEST_WORKING_STATE: f64 = 2.0;
/// Desktop and workstation cards that have ECC come with it off.
const SOLD_WITHOUT_ECC: [&str; 4] = ["GeForce", "RTX", "Quadro", "TITAN"];

/// GPUs that share a package or a module with the CPU. Their PCIe figures are placeholders.
const INTEGRATED_WITH_CPU: [&str; 4] = ["GB10", "GH200", "GB200", "GB300"];
/// Words in the names of GPUs that come on a baseboard, where NVLink connects them all.
const ON_A_BOARD: [&str; 12] = [
    "SXM2", "SXM3", "SXM4", "SXM5", "HBM3", "H20", "H200", "H800", "B200", "B300", "GB200", "GB300",
];
/// Words in the names of PCIe cards, which have NVLinks only through bridges.
const ON_A_CARD: [&str; 3] = ["PCIe", "PCIE", "NVL"];
const MAX_LINKS_OF_BRIDGES: f64 = 12.0;
/// The fewest GPUs of a whole baseboard. A virtual machine with fewer may have their NVLinks turned off.
const SMALLEST_BOARD: usize = 4;

/// The history of a GPU's links since it was opened.
#[derive(Clone, Copy, Default)]
pub struct LinkHistory {
    /// Whether the GPU was busy when its PCIe width was last read. An idle GPU may narrow its link.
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

/// The lanes of the slot that the card is plugged into, which NVML's maximum width may ignore.
pub fn slot_width(sysfs: &Path, identity: &GpuIdentity) -> Option<f64> {
    let file =
        sysfs.join("bus/pci/devices").join(identity.pci_address()?).join("../max_link_width");
    std::fs::read_to_string(file).ok()?.trim().parse().ok().filter(|&lanes| lanes > 0.0)
}

/// Lists the faults of `gpu`. `all` are the GPUs that answer, this one included.
pub fn diagnose<'a>(
    gpu: &CardReading,
    all: impl Iterator<Item = &'a CardReading>,
) -> impl Iterator<Item = HardwareFault> {
    let reading = &gpu.reading;
    let is_set = |flag: Option<bool>| flag == Some(true);
    let name = &gpu.indexed.identity.name;
    let lacks_ecc = reading.ecc_enabled == Some(false)
        && !SOLD_WITHOUT_ECC.iter().any(|brand| name.contains(brand));
    let uncorrected = reading.ecc_errors.uncorrected.filter(|&count| count > 0.0);
    [
        uncorrected.map(|n| table::UNCORRECTED_ECC.found(format!("{n} since the driver loaded"))),
        is_set(reading.remap_failed).then(|| table::REMAP_FAILED.found("a remapping failed")),
        pending_repair(reading),
        is_set(reading.sram_worn_out)
            .then(|| table::MEMORY_WORN_OUT.found("its SRAM errors are past their threshold")),
        recovery(reading),
        lacks_ecc.then(|| table::ECC_OFF.found("this model has ECC on by default")),
        heat(reading),
        memory_heat(gpu),
        is_set(reading.throttled.hw_power_brake)
            .then(|| table::POWER_BRAKE.found("its clocks are held down")),
        nvlinks(gpu, all),
        pcie(gpu),
    ]
    .into_iter()
    .flatten()
}

/// One fault for the node, since one fabric manager serves all its GPUs.
pub fn fabric<'a>(all: impl Iterator<Item = &'a CardReading>) -> Option<HardwareFault> {
    let states = Vec::from_iter(all.filter_map(|gpu| gpu.reading.fabric));
    let missing = states.iter().filter(|&&state| state != Fabric::Registered).count();
    let what = if states.contains(&Fabric::Failed) { "failed" } else { "still wait" };
    (missing > 0).then(|| {
        table::FABRIC_DOWN.found(format!("{missing} of {} {what} to register", states.len()))
    })
}

fn pending_repair(reading: &GpuReading) -> Option<HardwareFault> {
    let kinds = [
        (reading.remap_pending, "a remapping is pending"),
        (reading.retirement_pending, "a page's retirement is pending"),
        (reading.repair_pending, "the repair of a channel or of a group of cores is pending"),
    ];
    let (_, detail) = kinds.into_iter().find(|(is_pending, _)| *is_pending == Some(true))?;
    Some(table::REMAP_PENDING.found(detail))
}

fn recovery(reading: &GpuReading) -> Option<HardwareFault> {
    Some(table::RECOVERY_ACTION.found(match reading.recovery_action? as u32 {
        0 => return None,
        1 => "reset the GPU",
        2 => "reboot the node",
        3 => "stop all traffic between GPUs",
        4 => "let the jobs end, then reset the GPU",
        _ => "`nvidia-smi -q` names the action",
    }))
}

fn heat(reading: &GpuReading) -> Option<HardwareFault> {
    let celsius = reading.temperature_celsius?;
    let is_slowed =
        [reading.throttled.sw_thermal, reading.throttled.hw_thermal].contains(&Some(true));
    let detail = match reading.slowdown_celsius.filter(|&limit| limit > 0.0) {
        Some(limit) if celsius >= limit - HEAT_MARGIN_CELSIUS => {
            format!("{celsius:.0} °C, and it slows down at {limit:.0} °C")
        }
        _ if is_slowed => format!("heat holds its clocks down at {celsius:.0} °C"),
        Some(_) => return None,
        None => match reading.heat_margin_celsius {
            Some(margin) if margin <= HEAT_MARGIN_CELSIUS => {
                format!("{celsius:.0} °C, which is {margin:.0} °C short of slowing down")
            }
            None if celsius > HOT_CELSIUS => format!("{celsius:.0} °C"),
            _ => return None,
        },
    };
    Some(table::GPU_HOT.found(detail))
}

fn memory_heat(CardReading { reading, indexed, .. }: &CardReading) -> Option<HardwareFault> {
    // NVML's thermal margin covers the memory too, so the default limit applies only without a margin.
    let is_unjudged =
        indexed.identity.runtime == Runtime::Cuda && reading.heat_margin_celsius.is_none();
    let limit = reading.memory_limit_celsius.or(is_unjudged.then_some(HOT_MEMORY_CELSIUS))?;
    let celsius = reading.memory_temperature_celsius?;
    (celsius >= limit).then(|| {
        table::MEMORY_HOT.found(format!("{celsius:.0} °C, and its limit is {limit:.0} °C"))
    })
}

fn is_named(gpu: &CardReading, words: &[&str]) -> bool {
    gpu.indexed.identity.name.split([' ', '-']).any(|word| words.contains(&word))
}

fn pcie(gpu: &CardReading) -> Option<HardwareFault> {
    // A GPU without memory of its own is integrated too, whatever its name.
    if gpu.reading.memory_total_bytes.is_none() || is_named(gpu, &INTEGRATED_WITH_CPU) {
        return None;
    }
    let (lanes, most) = (gpu.reading.pcie_width?, gpu.reading.pcie_max_width?);
    (gpu.links.was_busy_at_width && 0.0 < lanes && lanes < most)
        .then(|| table::PCIE_NARROW.found(format!("{lanes} of {most} lanes")))
}

/// MIG mode turns the links off.
fn nvlinks_up(reading: &GpuReading) -> Option<f64> {
    if reading.mig_enabled == Some(true) { None } else { reading.nvlinks_up }
}

/// Many cards leave links unconnected, so a link is down only if it was up, or is up on another GPU
/// of the model. A whole board without any link is broken too.
fn nvlinks<'a>(
    gpu: &CardReading,
    all: impl Iterator<Item = &'a CardReading>,
) -> Option<HardwareFault> {
    let (up, before) = (nvlinks_up(&gpu.reading)?, gpu.links.most_nvlinks_up);
    let found = |detail| Some(table::NVLINKS_DOWN.found(detail));
    if up < before {
        return found(format!("{up} are up, down from {before}"));
    }
    gpu.reading.nvlinks_down.filter(|&down| down > 0.0)?;
    let same_model = all.filter(|other| other.indexed.identity.name == gpu.indexed.identity.name);
    let counts: Vec<_> = same_model.filter_map(|other| nvlinks_up(&other.reading)).collect();
    let best = counts.iter().copied().fold(0.0, f64::max);
    let is_on_board =
        !is_named(gpu, &ON_A_CARD) && (is_named(gpu, &ON_A_BOARD) || best > MAX_LINKS_OF_BRIDGES);
    // Bridges join pairs, so they cannot leave exactly one of an even number of cards out.
    let unlinked = counts.iter().filter(|&&count| count == 0.0).count();
    let may_lack_bridge = !is_on_board && up == 0.0 && (unlinked > 1 || counts.len() % 2 == 1);
    if up < best && !may_lack_bridge {
        return found(format!("{up} are up, and {best} on a GPU like it"));
    }
    // Where the fabric manager is down, that fault names the cause.
    let has_other_cause = gpu.reading.fabric.is_some_and(|state| state != Fabric::Registered);
    (best == 0.0 && is_on_board && counts.len() >= SMALLEST_BOARD && !has_other_cause)
        .then(|| found(format!("none is up on any of the board's {} GPUs", counts.len())))?
}
