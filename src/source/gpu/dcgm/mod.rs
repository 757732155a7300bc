//! A reading under dcgm-exporter's names and in its units.

pub mod families;
mod rates;

use std::collections::BTreeMap;

use self::families as f;
use self::rates::LinkRates;
use super::card::CardReading;
use super::inventory::KnownGpu;
use super::reading::{GpuIdentity, GpuReading, MigMemory};
use crate::metrics::{Family, Samples};
use crate::model::hardware::GpuContainer;

/// Writes the `DCGM_FI_` series.
pub struct DcgmView {
    hostname: String,
    /// By the GPU's index.
    rates: BTreeMap<u32, LinkRates>,
}

type DcgmValue = (&'static Family, Option<f64>);

impl DcgmView {
    pub fn new() -> Self {
        Self { hostname: crate::hostname::own(), rates: BTreeMap::new() }
    }

    /// A GPU that is down keeps its last Xid, which often tells why.
    pub fn push(
        &mut self,
        gpu: &KnownGpu,
        answer: Option<&CardReading>,
        containers: &[GpuContainer],
        out: &mut Samples,
    ) {
        let (index, host) = (gpu.indexed.index, &*self.hostname);
        let GpuIdentity { uuid, pci_bus_id, name, driver_version, .. } = &gpu.indexed.identity;
        let (number, device) = (index.to_string(), format!("nvidia{index}"));
        let whole = [&number, uuid, pci_bus_id, &device, name, host, host, driver_version];
        // Like dcgm-exporter, this names one of the containers that share a GPU. One series each
        // would break sums.
        let holder = |gpu_instance| {
            let found = containers.iter().find(|one| one.gpu_instance == gpu_instance);
            found.map_or([""; 3], |one| [&*one.container, &one.namespace, &one.pod])
        };
        if let Some(code) = gpu.xids.last_code().or(answer.map(|_| 0)) {
            let labels = [&whole[..], &["", ""], &holder(None), &[&code.to_string()]];
            out.push(&f::XID, &labels.concat(), code as f64);
        }
        let Some((answer, read_at)) = answer.zip(gpu.answered_at) else { return };
        let (reading, rates) = (&answer.reading, self.rates.entry(index).or_default());
        rates.advance(uuid, read_at, reading);
        let mut push = |profile: &str, instance: Option<u32>, memory: [DcgmValue; 3]| {
            let id = instance.map(|id| id.to_string()).unwrap_or_default();
            let labels = [&whole[..], &[profile, &id], &holder(instance)].concat();
            for (family, value) in card_values(answer, rates).into_iter().chain(memory) {
                out.push_some(family, &labels, value);
            }
        };
        if reading.mig_memory.is_empty() {
            let GpuReading { memory_used_bytes, memory_free_bytes, memory_total_bytes, .. } =
                *reading;
            push("", None, memory(memory_used_bytes, memory_free_bytes, memory_total_bytes));
        }
        // dcgm-exporter repeats the card's values for each GPU instance.
        for &MigMemory { gpu_instance, used_bytes, total_bytes } in &reading.mig_memory {
            let device = reading.mig_devices.iter().find(|one| one.gpu_instance == gpu_instance);
            push(
                device.map_or("", |device| &device.profile),
                Some(gpu_instance),
                memory(Some(used_bytes), total_bytes.checked_sub(used_bytes), None),
            );
        }
    }
}

fn memory(used: Option<u64>, free: Option<u64>, total: Option<u64>) -> [DcgmValue; 3] {
    // Old drivers count reserved memory as used, so the remainder is 0 and is left out.
    let reserved = || total?.checked_sub(used?)?.checked_sub(free?).filter(|&bytes| bytes > 0);
    [(&f::MEMORY_USED, used), (&f::MEMORY_FREE, free), (&f::MEMORY_RESERVED, reserved())]
        .map(|(family, bytes)| (family, bytes.map(|bytes| (bytes >> 20) as f64)))
}

fn card_values(
    CardReading { reading: gpu, energy, .. }: &CardReading,
    rates: &LinkRates,
) -> [DcgmValue; 20] {
    let whole = |value: Option<f64>, factor: f64| value.map(|value| (value * factor).round());
    [
        (&f::SM_CLOCK, whole(gpu.clock_hertz.sm, 1e-6)),
        (&f::MEMORY_CLOCK, whole(gpu.clock_hertz.memory, 1e-6)),
        (&f::MEMORY_TEMPERATURE, gpu.memory_temperature_celsius),
        (&f::TEMPERATURE, gpu.temperature_celsius),
        (&f::POWER, gpu.power_watts),
        (&f::ENERGY, whole(energy.counted, 1e3)),
        (&f::PCIE_REPLAYS, gpu.pcie_replays),
        (&f::UTILIZATION, whole(gpu.utilization_ratio, 100.0)),
        (&f::MEMORY_UTILIZATION, whole(gpu.memory_utilization_ratio, 100.0)),
        (&f::ENCODER, whole(gpu.encoder_ratio, 100.0)),
        (&f::DECODER, whole(gpu.decoder_ratio, 100.0)),
        (&f::NVLINK_RATE, whole(rates.nvlink, 1.0 / 1_024_000.0)),
        (&f::UNCORRECTED_ROWS, gpu.remapped_rows.uncorrected),
        (&f::CORRECTED_ROWS, gpu.remapped_rows.corrected),
        (&f::REMAP_FAILED, gpu.remap_failed.map(f64::from)),
        (&f::ENGINE_ACTIVITY, gpu.engine_activity_ratio),
        (&f::TENSOR_ACTIVITY, gpu.tensor_activity_ratio),
        (&f::DRAM_ACTIVITY, gpu.dram_activity_ratio),
        (&f::PCIE_TRANSMIT, whole(gpu.pcie_bytes_per_second.transmit.or(rates.pcie.transmit), 1.0)),
        (&f::PCIE_RECEIVE, whole(gpu.pcie_bytes_per_second.receive.or(rates.pcie.receive), 1.0)),
    ]
}
