//! One GPU, read on its own thread so that a hung one leaves the others fresh.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};
use nvml_wrapper::{Device, Nvml};
use parking_lot::Mutex;

use super::fault::Fault;
use super::inventory::{Identity, Inventory};
use super::reading::Reading;
use super::sensors::Constants;
use super::xid::XidQueue;
use super::{families as f, fields, mig, processes, sensors};
use crate::metrics::{Samples, Skips};
use crate::source::worker::Worker;

/// What every GPU's thread needs.
pub struct Shared {
    pub inventory: Mutex<Inventory>,
    pub procfs: PathBuf,
    pub skips: Skips,
}

pub struct Answer {
    pub identity: Arc<Identity>,
    pub samples: Arc<Samples>,
}

pub type CardWorker = Worker<(), Result<Answer, Fault>>;

pub fn spawn(nvml: Arc<Nvml>, index: u32, shared: Arc<Shared>) -> CardWorker {
    Worker::with_setup(&format!("gpu-{index}"), move |inbox| {
        let mut opened = None;
        inbox.serve(|()| match &mut opened {
            Some(card) => Card::read(card, &shared),
            None => opened.insert(Card::open(&nvml, index, &shared)?).read(&shared),
        });
    })
}

struct Card<'nvml> {
    device: Device<'nvml>,
    identity: Arc<Identity>,
    constants: Constants,
    xids: XidQueue<'nvml>,
    activity_sample: Option<GpmSample<'nvml>>,
    next_samples: Samples,
}

impl<'nvml> Card<'nvml> {
    fn open(nvml: &'nvml Nvml, index: u32, shared: &Shared) -> Result<Self, Fault> {
        let device = nvml.device_by_index(index)?;
        let uuid = match device.uuid() {
            Err(NvmlError::NotSupported) => String::new(),
            uuid => uuid?,
        };
        let details = [
            device.name(),
            nvml.sys_driver_version(),
            device.pci_info().map(|pci| pci.bus_id),
            minor_number(&device),
            device.serial(),
            device.vbios_version(),
        ]
        .map(Result::unwrap_or_default);
        let identity = Arc::new(Identity { index: index.to_string(), uuid, details });
        shared.inventory.lock().remember(&identity);
        Ok(Self {
            constants: Constants::read(&device),
            xids: XidQueue::open(&device),
            device,
            identity,
            activity_sample: None,
            next_samples: Samples::default(),
        })
    }

    fn read(&mut self, shared: &Shared) -> Result<Answer, Fault> {
        // First, and straight into the inventory: an Xid often explains why the rest then fails.
        self.xids.drain(|code| shared.inventory.lock().remember(&self.identity).count_xid(code));

        let identity = self.identity.clone();
        let mut reading = Reading::new(&identity, std::mem::take(&mut self.next_samples));
        if mig::read(&self.device, &mut reading) {
            self.activity_sample = None;
        } else {
            sensors::read_load(&self.device, &mut reading);
            self.read_activity(&mut reading);
        }
        sensors::read(&self.device, &self.constants, &mut reading);
        fields::read(&self.device, &mut reading);
        processes::read(&self.device, &shared.procfs, &shared.skips, &mut reading);
        let samples = reading.finish()?;
        self.next_samples = samples.with_same_room();
        shared.inventory.lock().remember(&identity).answered_at = Some(Instant::now());
        Ok(Answer { identity, samples: samples.into() })
    }

    /// These are averages between two samples, so they begin with the second reading.
    fn read_activity(&mut self, reading: &mut Reading) {
        let supported = self.device.gpm_support().unwrap_or(false);
        let newest = supported.then(|| self.device.gpm_sample().ok()).flatten();
        let previous = std::mem::replace(&mut self.activity_sample, newest);
        let (Some(previous), Some(newest)) = (&previous, &self.activity_sample) else { return };
        let ids = [
            GpmMetricId::SmUtil,
            GpmMetricId::SmOccupancy,
            GpmMetricId::AnyTensorUtil,
            GpmMetricId::DramBwUtil,
        ];
        let families = [&f::SM_ACTIVITY, &f::SM_OCCUPANCY, &f::TENSOR_ACTIVITY, &f::DRAM_ACTIVITY];
        let results = gpm_metrics_get(self.device.nvml(), previous, newest, &ids);
        for (family, result) in families.into_iter().zip(results.unwrap_or_default()) {
            if let Some(percent) = result.ok().map(|r| r.value).filter(|value| value.is_finite()) {
                reading.push(family, &[], percent / 100.0);
            }
        }
    }
}

#[cfg(target_os = "linux")]
fn minor_number(device: &Device) -> Result<String, NvmlError> {
    device.minor_number().map(|minor| minor.to_string())
}

#[cfg(not(target_os = "linux"))]
fn minor_number(_: &Device) -> Result<String, NvmlError> {
    Err(NvmlError::NotSupported)
}
