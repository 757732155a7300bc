//! The GPUs of all makers as one source, with one health state and one limit on the rate of readings.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::dcgm::DcgmView;
use super::driver::Maker;
use super::fault::DriverError;
use super::fleet::{DriverStatus, Fleet};
use super::summary::GpuSummary;
use super::{MAKERS, families as f};
use crate::config::{GpuConfig, Paths};
use crate::metrics::{Samples, Skips};
use crate::model::faults::{HardwareFault, table};
use crate::model::hardware::Hardware;
use crate::supervisor::{FailedPart, LocalSource, SourceError};

/// Rate limit for calls to drivers: scrapes closer together than this share a reading.
pub const MIN_INTERVAL: Duration = Duration::from_millis(500);

/// This machine's GPUs, read at the scrape.
pub struct GpuSource {
    fleets: Vec<Fleet>,
    /// Set by `SIGUSR1`, which makes swarmscope release the GPUs.
    released: Arc<AtomicBool>,
    read_at: Option<Instant>,
    dcgm: Option<DcgmView>,
    expected: usize,
    summary: GpuSummary,
}

impl GpuSource {
    pub fn new(paths: &Paths, config: &GpuConfig, released: Arc<AtomicBool>, skips: Skips) -> Self {
        Self::of_makers(MAKERS, paths, config, released, skips)
    }

    pub(super) fn of_makers(
        makers: &[Maker],
        paths: &Paths,
        config: &GpuConfig,
        released: Arc<AtomicBool>,
        skips: Skips,
    ) -> Self {
        let fleet = |&maker| Fleet::new(maker, paths.clone(), skips.clone());
        Self {
            fleets: makers.iter().map(fleet).collect(),
            released,
            read_at: None,
            dcgm: config.dcgm_names.then(DcgmView::new),
            expected: config.expected.unwrap_or(0),
            summary: GpuSummary::default(),
        }
    }

    fn refresh(&mut self) {
        if self.released.load(Ordering::Relaxed) {
            self.fleets.iter_mut().for_each(Fleet::release);
        } else if self.read_at.is_none_or(|time| time.elapsed() >= MIN_INTERVAL) {
            self.read_at = Some(Instant::now());
            self.fleets.iter_mut().fold(0, |first_number, fleet| fleet.refresh(first_number));
        }
    }

    fn seen(&self) -> usize {
        self.fleets.iter().map(Fleet::seen).sum()
    }

    /// Adds the faults that belong to no single GPU.
    fn find_node_faults(&self, faults: &mut Vec<HardwareFault>) {
        let is_any = |status| self.fleets.iter().any(|fleet| fleet.status == status);
        let (seen, expected, before) = (self.seen(), self.expected, faults.len());
        faults.extend(self.fleets.iter().filter_map(|fleet| fleet.driver_fault(seen < expected)));
        if is_any(DriverStatus::Released) {
            faults.push(table::GPUS_RELEASED.found("swarmscope released them on `SIGUSR1`"));
        } else if seen < expected && faults.len() == before && !is_any(DriverStatus::Loading) {
            faults.push(table::GPUS_MISSING.found(format!("{seen} of {expected} are there")));
        }
    }

    /// The maker with the worst status. The source reports that, so a healthy maker hides no other's fault.
    fn worst_present(&self) -> Option<&Fleet> {
        let present = self.fleets.iter().filter(|fleet| fleet.absence().is_none());
        present.min_by_key(|fleet| match fleet.status {
            DriverStatus::Failed(_) | DriverStatus::NoGpus => 0,
            DriverStatus::Loading | DriverStatus::Released => 1,
            DriverStatus::Ok => 2,
        })
    }
}

impl LocalSource for GpuSource {
    fn read(
        &mut self,
        out: &mut Vec<Arc<Samples>>,
        hardware: &mut Hardware,
    ) -> Result<(), SourceError> {
        self.refresh();
        self.find_node_faults(&mut hardware.faults);
        let Some(&Fleet { status, maker, .. }) = self.worst_present() else {
            let reasons: Vec<_> = self.fleets.iter().filter_map(Fleet::absence).collect();
            return Err(SourceError::Absent(reasons.join("; ")));
        };
        let failed = |fault: DriverError| {
            (fault.label(), Err(SourceError::Failed((maker.explain)(fault).to_string())))
        };
        let released = || {
            SourceError::Absent(
                "the GPUs were released on SIGUSR1; send SIGUSR2 to read them again".into(),
            )
        };
        let (label, outcome) = match status {
            DriverStatus::Ok => ("ok", Ok(())),
            DriverStatus::Loading => ("loading", Err(SourceError::Starting)),
            DriverStatus::Released => ("released", Err(released())),
            DriverStatus::NoGpus => failed(DriverError::Lost),
            DriverStatus::Failed(fault) => failed(fault),
        };

        let mut summary = Samples::default();
        for fleet in &mut self.fleets {
            fleet.export_inventory(&mut summary, hardware);
        }
        let working = || self.fleets.iter().flat_map(Fleet::working);
        summary.push(&f::DRIVER_STATUS, &[label], 1.0);
        if !matches!(status, DriverStatus::Loading | DriverStatus::Released) {
            summary.push(&f::SEEN, &[], self.seen() as f64);
            if !self.fleets.iter().any(Fleet::is_starved) {
                summary.push(&f::WORKING, &[], working().count() as f64);
            }
        }
        let numbered = Vec::from_iter(self.fleets.iter().flat_map(Fleet::numbered));
        self.summary.export(&numbered, &mut summary);
        out.push(summary.into());
        out.extend(working().map(|answer| answer.samples.clone()));
        outcome
    }

    /// Adds dcgm-exporter's series last, because they name each GPU's pod, which the jobs source
    /// finds later.
    fn complete(&mut self, hardware: &Hardware) -> Option<Arc<Samples>> {
        let (view, mut out) = (self.dcgm.as_mut()?, Samples::default());
        for fleet in self.fleets.iter().filter(|fleet| fleet.maker.is_nvml) {
            fleet.export_dcgm_names(view, hardware, &mut out);
        }
        Some(out.into())
    }

    fn failed_parts(&self) -> Vec<FailedPart> {
        let blind_spots = self.fleets.iter().flat_map(Fleet::blind_spots);
        blind_spots.map(|why| FailedPart { why, fails_check: false }).collect()
    }
}
