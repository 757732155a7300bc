//! How busy the SMs, tensor cores and memory were between two readings. Hopper and later.

use nvml_wrapper::Device;
use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};

use super::families as f;
use super::reading::Reading;
use crate::metrics::Family;

const METRICS: [(GpmMetricId, &Family); 4] = [
    (GpmMetricId::SmUtil, &f::SM_ACTIVITY),
    (GpmMetricId::SmOccupancy, &f::SM_OCCUPANCY),
    (GpmMetricId::AnyTensorUtil, &f::TENSOR_ACTIVITY),
    (GpmMetricId::DramBwUtil, &f::DRAM_ACTIVITY),
];

pub struct Activity<'nvml> {
    is_supported: bool,
    latest: Option<GpmSample<'nvml>>,
}

impl<'nvml> Activity<'nvml> {
    pub fn open(device: &Device) -> Self {
        Self { is_supported: device.gpm_support().unwrap_or(false), latest: None }
    }

    pub fn interrupt(&mut self) {
        self.latest = None;
    }

    /// These are averages between two samples, so they begin with the second reading.
    pub fn read(&mut self, device: &Device<'nvml>, reading: &mut Reading) {
        if !self.is_supported {
            return;
        }
        let previous = std::mem::replace(&mut self.latest, device.gpm_sample().ok());
        let (Some(previous), Some(newest)) = (&previous, &self.latest) else { return };
        let results = gpm_metrics_get(device.nvml(), previous, newest, &METRICS.map(|(id, _)| id));
        for ((_, family), result) in METRICS.into_iter().zip(results.unwrap_or_default()) {
            if let Some(percent) = result.ok().map(|r| r.value).filter(|value| value.is_finite()) {
                reading.push(family, &[], percent / 100.0);
            }
        }
    }
}
