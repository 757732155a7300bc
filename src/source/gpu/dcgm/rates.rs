//! Turns NVML's byte counters into the rates that dcgm-exporter gives.

use std::time::Instant;

use crate::source::gpu::reading::{GpuReading, Traffic};

/// Bytes a second between a GPU's last two readings.
#[derive(Default)]
pub struct LinkRates {
    pub pcie: Traffic,
    pub nvlink: Option<f64>,
    latest: Option<TrafficSample>,
}

struct TrafficSample {
    uuid: String,
    time: Instant,
    bytes: [Option<f64>; 3],
}

impl LinkRates {
    pub fn advance(&mut self, uuid: &str, time: Instant, gpu: &GpuReading) {
        // Scrapes close together share a reading.
        if self.latest.as_ref().is_some_and(|latest| latest.time == time) {
            return;
        }
        let nvlink = gpu.nvlink_bytes.transmit.zip(gpu.nvlink_bytes.receive).map(|(a, b)| a + b);
        let bytes = [gpu.pcie_bytes.transmit, gpu.pcie_bytes.receive, nvlink];
        let before = self.latest.replace(TrafficSample { uuid: uuid.to_owned(), time, bytes });
        let [transmit, receive, nvlink] = [0, 1, 2].map(|at| {
            let before = before.as_ref().filter(|before| before.uuid == uuid)?;
            let rise = bytes[at]? - before.bytes[at]?;
            (rise >= 0.0).then(|| rise / (time - before.time).as_secs_f64())
        });
        (self.pcie, self.nvlink) = (Traffic { transmit, receive }, nvlink);
    }
}
