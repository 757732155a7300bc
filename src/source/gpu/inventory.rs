//! The state kept for each GPU, which outlives the GPU's loss and reloads of its driver.

use std::sync::Arc;
use std::time::Instant;

use super::families as f;
use super::reading::GpuIdentity;
use super::series::GpuSeries;
use super::xids::Xids;

const MAX_REMEMBERED_GPUS: usize = 256;

/// A GPU's identity, and its index in its driver's list.
#[derive(Default)]
pub struct IndexedGpu {
    pub index: u32,
    /// Empty for a GPU that has never answered.
    pub identity: GpuIdentity,
}

impl IndexedGpu {
    /// Indexes shift when a GPU disappears, so the UUID decides.
    pub fn has_same_gpu(&self, other: &Self) -> bool {
        let uuid = &self.identity.uuid;
        *uuid == other.identity.uuid && (!uuid.is_empty() || self.index == other.index)
    }
}

/// A GPU that has been seen, whether or not it still answers.
#[derive(Default)]
pub struct KnownGpu {
    pub indexed: Arc<IndexedGpu>,
    pub answered_at: Option<Instant>,
    pub xids: Xids,
}

/// All the GPUs of one maker that have been seen.
#[derive(Default)]
pub struct Inventory(pub Vec<KnownGpu>);

impl Inventory {
    pub fn remember(&mut self, indexed: &Arc<IndexedGpu>) -> &mut KnownGpu {
        let is_own = |gpu: &KnownGpu| gpu.indexed.has_same_gpu(indexed);
        let is_nameless_duplicate =
            |gpu: &IndexedGpu| gpu.identity.uuid.is_empty() && gpu.index == indexed.index;
        self.0.retain(|gpu| is_own(gpu) || !is_nameless_duplicate(&gpu.indexed));
        let at = self.0.iter().position(is_own).unwrap_or_else(|| {
            if self.0.len() == MAX_REMEMBERED_GPUS {
                self.0.remove(0);
            }
            self.0.push(KnownGpu::default());
            self.0.len() - 1
        });
        self.0[at].indexed = indexed.clone();
        &mut self.0[at]
    }

    /// Adds a placeholder for a GPU that was lost before swarmscope started, so that it is reported
    /// as down.
    pub fn expect_gpu_at(&mut self, index: u32) {
        if !self.0.iter().any(|gpu| gpu.indexed.index == index) {
            // The placeholder keeps its index in lists such as `CUDA_VISIBLE_DEVICES=0,1,2`.
            let identity = GpuIdentity { runtime_indexes: vec![index], ..GpuIdentity::default() };
            self.remember(&Arc::new(IndexedGpu { index, identity }));
        }
    }

    /// One more than the highest index.
    pub fn span(&self) -> u32 {
        self.0.iter().map(|gpu| gpu.indexed.index + 1).max().unwrap_or(0)
    }
}

impl KnownGpu {
    pub fn export(&self, series: &mut GpuSeries) {
        let GpuIdentity { uuid, name, driver_version, pci_bus_id, minor, serial, vbios, .. } =
            &self.indexed.identity;
        if !driver_version.is_empty() || !uuid.is_empty() {
            series.push(&f::INFO, &[name, driver_version, pci_bus_id, minor, serial, vbios], 1.0);
        }
        let age = self.answered_at.map(|time| time.elapsed().as_millis() as f64 / 1e3);
        series.push_some(&f::READING_AGE, age);
        for (code, tally) in &self.xids.by_code {
            let code = code.to_string();
            series.push(&f::XID_ERRORS, &[&code], tally.count() as f64);
            series.push(&f::XID_TIME, &[&code], tally.last_time);
        }
    }
}
