//! Health and traffic counters, which NVML serves in batches of numbered fields.

use std::time::{Duration, Instant};

use nvml_wrapper::Device;
use nvml_wrapper_sys::bindings::field_id as id;

use super::families as f;
use super::raw::{self, ALL_LINKS, FieldValue};
use super::reading::Reading;
use crate::metrics::Family;

const NANOSECONDS: f64 = 1e9;
const KIBIBYTES: f64 = 1.0 / 1024.0;
const MAX_NVLINKS: u32 = 36;

/// As long as nvidia-smi samples for.
const PCIE_WINDOW: Duration = Duration::from_millis(20);
/// At 64 GB/s, a 32-bit counter goes right round in 67 ms.
const PCIE_LONGEST_WINDOW: Duration = Duration::from_millis(60);

/// Id and scope, family and label, and the field's units per base unit.
type Field = (u32, u32, &'static Family, &'static [&'static str], f64);

#[rustfmt::skip]
static FIELDS: [Field; 19] = [
    (id::NVML_FI_DEV_MEMORY_TEMP, 0, &f::MEMORY_TEMPERATURE, &[], 1.0),
    (id::NVML_FI_DEV_ECC_SBE_VOL_TOTAL, 0, &f::ECC_ERRORS, &["corrected"], 1.0),
    (id::NVML_FI_DEV_ECC_DBE_VOL_TOTAL, 0, &f::ECC_ERRORS, &["uncorrected"], 1.0),
    (id::NVML_FI_DEV_ECC_SBE_AGG_TOTAL, 0, &f::ECC_LIFETIME_ERRORS, &["corrected"], 1.0),
    (id::NVML_FI_DEV_ECC_DBE_AGG_TOTAL, 0, &f::ECC_LIFETIME_ERRORS, &["uncorrected"], 1.0),
    (id::NVML_FI_DEV_RETIRED_SBE, 0, &f::RETIRED_PAGES, &["corrected"], 1.0),
    (id::NVML_FI_DEV_RETIRED_DBE, 0, &f::RETIRED_PAGES, &["uncorrected"], 1.0),
    (id::NVML_FI_DEV_REMAPPED_COR, 0, &f::REMAPPED_ROWS, &["corrected"], 1.0),
    (id::NVML_FI_DEV_REMAPPED_UNC, 0, &f::REMAPPED_ROWS, &["uncorrected"], 1.0),
    (id::NVML_FI_DEV_REMAPPED_PENDING, 0, &f::REMAP_PENDING, &[], 1.0),
    (id::NVML_FI_DEV_REMAPPED_FAILURE, 0, &f::REMAP_FAILED, &[], 1.0),
    (id::NVML_FI_DEV_GET_GPU_RECOVERY_ACTION, 0, &f::RECOVERY_ACTION, &[], 1.0),
    (id::NVML_FI_DEV_PERF_POLICY_POWER, 0, &f::THROTTLED_TIME, &["power"], NANOSECONDS),
    (id::NVML_FI_DEV_PERF_POLICY_THERMAL, 0, &f::THROTTLED_TIME, &["thermal"], NANOSECONDS),
    (id::NVML_FI_DEV_PERF_POLICY_SYNC_BOOST, 0, &f::THROTTLED_TIME, &["sync_boost"], NANOSECONDS),
    (id::NVML_FI_DEV_PERF_POLICY_BOARD_LIMIT, 0, &f::THROTTLED_TIME, &["board_limit"], NANOSECONDS),
    (id::NVML_FI_DEV_PCIE_REPLAY_COUNTER, 0, &f::PCIE_REPLAYS, &[], 1.0),
    (id::NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, ALL_LINKS, &f::NVLINK_BYTES, &["transmit"], KIBIBYTES),
    (id::NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, ALL_LINKS, &f::NVLINK_BYTES, &["receive"], KIBIBYTES),
];

const PCIE: [(u32, &str); 2] = [
    (id::NVML_FI_DEV_PCIE_COUNT_TX_BYTES, "transmit"),
    (id::NVML_FI_DEV_PCIE_COUNT_RX_BYTES, "receive"),
];

/// The field for all links, and the one per link that newer GPUs have in its place.
#[rustfmt::skip]
const NVLINK_ERRORS: [(&str, u32, u32); 3] = [
    ("replay", id::NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL, id::NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY),
    ("recovery", id::NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL, id::NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY),
    ("crc", id::NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL, id::NVML_FI_DEV_NVLINK_ERROR_DL_CRC),
];

/// Remembers what the GPU has, so that a reading is usually one call.
#[derive(Default)]
pub struct Fields {
    links: u32,
    pcie_wraps: bool,
}

impl Fields {
    pub fn read(&mut self, device: &Device, reading: &mut Reading) {
        let Some(mut values) = self.ask(device, reading) else { return };
        let links = values[0].map_or(0, |links| (links.value as u32).min(MAX_NVLINKS));
        if std::mem::replace(&mut self.links, links) != links {
            let Some(again) = self.ask(device, reading) else { return };
            values = again;
        }
        let (plain, rest) = values[1..].split_at(FIELDS.len());
        for ((_, _, family, labels, per_unit), field) in FIELDS.iter().zip(plain) {
            field.inspect(|field| reading.push(family, labels, field.value / per_unit));
        }
        let (pcie, nvlink) = rest.split_at(if self.pcie_wraps { 0 } else { PCIE.len() });
        if let Some((errors, states)) = nvlink.split_at_checked(NVLINK_ERRORS.len()) {
            push_nvlinks(device, errors, states, reading);
        }
        self.pcie_wraps |= pcie.iter().flatten().any(|field| field.is_32_bit);
        if self.pcie_wraps {
            return sample_pcie(device, reading);
        }
        for ((_, direction), field) in PCIE.into_iter().zip(pcie) {
            field.inspect(|field| reading.push(&f::PCIE_BYTES, &[direction], field.value));
        }
    }

    fn ask(&self, device: &Device, reading: &mut Reading) -> Option<Vec<Option<FieldValue>>> {
        let plain = FIELDS.iter().map(|&(id, scope, ..)| (id, scope));
        let pcie = PCIE.iter().map(|&(id, _)| (id, 0)).filter(|_| !self.pcie_wraps);
        let errors =
            NVLINK_ERRORS.iter().map(|&(_, total, _)| (total, 0)).filter(|_| self.links > 0);
        let states = (0..self.links).map(|link| (id::NVML_FI_DEV_NVLINK_GET_STATE, link));
        let count = [(id::NVML_FI_DEV_NVLINK_LINK_COUNT, 0)].into_iter();
        reading.get(raw::fields(device, count.chain(plain).chain(pcie).chain(errors).chain(states)))
    }
}

fn push_nvlinks(
    device: &Device,
    totals: &[Option<FieldValue>],
    states: &[Option<FieldValue>],
    reading: &mut Reading,
) {
    let known = states.iter().flatten().count();
    if known > 0 {
        let up = states.iter().flatten().filter(|state| state.value != 0.0).count();
        reading.push(&f::NVLINKS, &["up"], up as f64);
        reading.push(&f::NVLINKS, &["down"], (known - up) as f64);
    }
    for ((kind, _, field), total) in NVLINK_ERRORS.into_iter().zip(totals) {
        let summed = || {
            let each =
                raw::fields(device, (0..states.len() as u32).map(|link| (field, link))).ok()?;
            each.into_iter().flatten().map(|link| link.value).reduce(|a, b| a + b)
        };
        if let Some(errors) = total.map(|total| total.value).or_else(summed) {
            reading.push(&f::NVLINK_ERRORS, &[kind], errors);
        }
    }
}

/// A 32-bit counter wraps many times between scrapes, so it can only give a short sample.
fn sample_pcie(device: &Device, reading: &mut Reading) {
    let sample = || {
        let before = Instant::now();
        let values = raw::fields(device, PCIE.iter().map(|&(id, _)| (id, 0))).unwrap_or_default();
        (values, before + before.elapsed() / 2)
    };
    let (first, started) = sample();
    std::thread::sleep(PCIE_WINDOW);
    let (second, ended) = sample();
    let window = ended - started;
    for ((_, direction), pair) in PCIE.into_iter().zip(first.into_iter().zip(second)) {
        if let ((Some(first), Some(second)), true) = (pair, window < PCIE_LONGEST_WINDOW) {
            let bytes = (second.value as u32).wrapping_sub(first.value as u32);
            let rate = f64::from(bytes) / window.as_secs_f64();
            reading.push(&f::PCIE_RATE, &[direction], rate.round());
        }
    }
}
