//! Health and traffic counters, which NVML serves in batches of numbered fields.

use std::time::{Duration, Instant};

use nvml_wrapper::Device;
use nvml_wrapper_sys::bindings::field_id as id;

use super::calls::Calls;
use super::links;
use super::raw::{self, ALL_LINKS, FieldValue};
use crate::source::gpu::reading::{GpuReading, Traffic};

/// The time over which PCIe traffic is sampled, the same as in nvidia-smi.
const PCIE_WINDOW: Duration = Duration::from_millis(20);
/// A longer sample is discarded: at 64 GB/s, a 32-bit counter wraps in 67 ms.
const PCIE_LONGEST_WINDOW: Duration = Duration::from_millis(60);

/// Id, scope, and how the value goes into the reading.
type NvmlField = (u32, u32, fn(&mut GpuReading, f64));

#[rustfmt::skip]
static LIVE: [NvmlField; 7] = [
    (id::NVML_FI_DEV_MEMORY_TEMP, 0, |out, celsius| out.memory_temperature_celsius = Some(celsius)),
    (id::NVML_FI_DEV_PERF_POLICY_POWER, 0, |out, ns| out.throttled_seconds.power = Some(ns / 1e9)),
    (id::NVML_FI_DEV_PERF_POLICY_THERMAL, 0, |out, ns| out.throttled_seconds.thermal = Some(ns / 1e9)),
    (id::NVML_FI_DEV_PERF_POLICY_SYNC_BOOST, 0, |out, ns| out.throttled_seconds.sync_boost = Some(ns / 1e9)),
    (id::NVML_FI_DEV_PERF_POLICY_BOARD_LIMIT, 0, |out, ns| out.throttled_seconds.board_limit = Some(ns / 1e9)),
    (id::NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, ALL_LINKS, |out, kib| out.nvlink_bytes.transmit = Some(kib * 1024.0)),
    (id::NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, ALL_LINKS, |out, kib| out.nvlink_bytes.receive = Some(kib * 1024.0)),
];

#[rustfmt::skip]
static STEADY: [NvmlField; 13] = [
    (id::NVML_FI_DEV_ECC_SBE_VOL_TOTAL, 0, |out, count| out.ecc_errors.corrected = Some(count)),
    (id::NVML_FI_DEV_ECC_DBE_VOL_TOTAL, 0, |out, count| out.ecc_errors.uncorrected = Some(count)),
    (id::NVML_FI_DEV_ECC_SBE_AGG_TOTAL, 0, |out, count| out.ecc_lifetime_errors.corrected = Some(count)),
    (id::NVML_FI_DEV_ECC_DBE_AGG_TOTAL, 0, |out, count| out.ecc_lifetime_errors.uncorrected = Some(count)),
    (id::NVML_FI_DEV_RETIRED_SBE, 0, |out, count| out.retired_pages.corrected = Some(count)),
    (id::NVML_FI_DEV_RETIRED_DBE, 0, |out, count| out.retired_pages.uncorrected = Some(count)),
    (id::NVML_FI_DEV_RETIRED_PENDING, 0, |out, flag| out.retirement_pending = Some(flag != 0.0)),
    (id::NVML_FI_DEV_REMAPPED_COR, 0, |out, count| out.remapped_rows.corrected = Some(count)),
    (id::NVML_FI_DEV_REMAPPED_UNC, 0, |out, count| out.remapped_rows.uncorrected = Some(count)),
    (id::NVML_FI_DEV_REMAPPED_PENDING, 0, |out, flag| out.remap_pending = Some(flag != 0.0)),
    (id::NVML_FI_DEV_REMAPPED_FAILURE, 0, |out, flag| out.remap_failed = Some(flag != 0.0)),
    (id::NVML_FI_DEV_GET_GPU_RECOVERY_ACTION, 0, |out, code| out.recovery_action = Some(code)),
    (id::NVML_FI_DEV_PCIE_REPLAY_COUNTER, 0, |out, count| out.pcie_replays = Some(count)),
];

/// Transmitted and received.
const PCIE: [u32; 2] = [id::NVML_FI_DEV_PCIE_COUNT_TX_BYTES, id::NVML_FI_DEV_PCIE_COUNT_RX_BYTES];

/// Reads the live fields. Remembers whether the PCIe counters are 32-bit and so must be sampled.
#[derive(Default)]
pub struct Fields {
    pcie_wraps: bool,
}

impl Fields {
    pub fn read(&mut self, device: &Device, calls: &mut Calls, out: &mut GpuReading) {
        let pcie = PCIE.iter().map(|&id| (id, 0)).filter(|_| !self.pcie_wraps);
        let Some(values) = calls.get(raw::fields(device, ids(&LIVE).chain(pcie))) else { return };
        let pcie = store(&LIVE, &values, out);
        self.pcie_wraps |= pcie.iter().flatten().any(|field| field.is_32_bit);
        if self.pcie_wraps {
            out.pcie_bytes_per_second = sample_pcie(device);
        } else {
            let [transmit, receive] = [0, 1].map(|at| pcie[at].map(|field| field.value));
            out.pcie_bytes = Traffic { transmit, receive };
        }
    }
}

pub fn read_steady(device: &Device, out: &mut GpuReading) {
    let wanted = ids(&STEADY).chain([(id::NVML_FI_DEV_NVLINK_LINK_COUNT, 0)]);
    if let Ok(values) = raw::fields(device, wanted)
        && let [Some(count)] = store(&STEADY, &values, out)
    {
        links::read(device, count.value as u32, out);
    }
}

fn ids(table: &[NvmlField]) -> impl Iterator<Item = (u32, u32)> {
    table.iter().map(|&(id, scope, _)| (id, scope))
}

/// Stores the table's values in `out`, and returns the values after them.
fn store<'a>(
    table: &[NvmlField],
    values: &'a [Option<FieldValue>],
    out: &mut GpuReading,
) -> &'a [Option<FieldValue>] {
    for ((_, _, store), field) in table.iter().zip(values) {
        field.inspect(|field| store(out, field.value));
    }
    &values[table.len()..]
}

/// A 32-bit counter wraps many times between scrapes, so it can only give a short sample.
fn sample_pcie(device: &Device) -> Traffic {
    let sample = || {
        let before = Instant::now();
        let values = raw::fields(device, PCIE.iter().map(|&id| (id, 0))).unwrap_or_default();
        (values, before + before.elapsed() / 2)
    };
    let (first, started) = sample();
    std::thread::sleep(PCIE_WINDOW);
    let (second, ended) = sample();
    let window = ended - started;
    let [transmit, receive] = [0, 1].map(|at| {
        let (first, second) = ((*first.get(at)?)?, (*second.get(at)?)?);
        let bytes = (second.value as u32).wrapping_sub(first.value as u32);
        (window < PCIE_LONGEST_WINDOW).then(|| (f64::from(bytes) / window.as_secs_f64()).round())
    });
    Traffic { transmit, receive }
}
