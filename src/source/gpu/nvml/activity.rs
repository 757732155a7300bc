//! How busy the SMs, tensor cores and memory were between two readings. Hopper and later.

use nvml_wrapper::Device;
use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};

use crate::source::gpu::reading::GpuReading;

const METRICS: [GpmMetricId; 5] = [
    GpmMetricId::GraphicsUtil,
    GpmMetricId::SmUtil,
    GpmMetricId::SmOccupancy,
    GpmMetricId::AnyTensorUtil,
    GpmMetricId::DramBwUtil,
];

/// Keeps the sample that the next reading is compared with.
pub struct ActivitySampler<'nvml> {
    is_supported: bool,
    latest: Option<GpmSample<'nvml>>,
}

impl<'nvml> ActivitySampler<'nvml> {
    pub fn open(device: &Device) -> Self {
        Self { is_supported: device.gpm_support().unwrap_or(false), latest: None }
    }

    pub fn interrupt(&mut self) {
        self.latest = None;
    }

    /// These are averages between two samples, so they begin with the second reading.
    pub fn read(&mut self, device: &Device<'nvml>, out: &mut GpuReading) {
        if !self.is_supported {
            return;
        }
        let previous = std::mem::replace(&mut self.latest, device.gpm_sample().ok());
        let (Some(previous), Some(newest)) = (&previous, &self.latest) else { return };
        let results = gpm_metrics_get(device.nvml(), previous, newest, &METRICS);
        let ratios = [
            &mut out.engine_activity_ratio,
            &mut out.sm_activity_ratio,
            &mut out.sm_occupancy_ratio,
            &mut out.tensor_activity_ratio,
            &mut out.dram_activity_ratio,
        ];
        for (ratio, result) in ratios.into_iter().zip(results.unwrap_or_default()) {
            *ratio = result.ok().map(|percent| percent.value / 100.0).filter(|own| own.is_finite());
        }
    }
}
