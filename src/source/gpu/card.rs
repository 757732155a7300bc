//! One GPU, read by a worker of its own so that a hung one leaves the others fresh.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use parking_lot::Mutex;

use super::activity::Activity;
use super::fault::Fault;
use super::fields::Fields;
use super::inventory::{Identity, Inventory};
use super::reading::Reading;
use super::sensors::Constants;
use super::xid::XidQueue;
use super::{families as f, mig, processes, sensors};
use crate::metrics::{Samples, Skips};
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;

/// What every GPU's worker needs.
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

self_cell::self_cell! {
    struct OpenCard {
        owner: Arc<Nvml>,
        #[not_covariant]
        dependent: Card,
    }
}

pub fn worker(pool: &Pool, nvml: Arc<Nvml>, index: u32, shared: Arc<Shared>) -> CardWorker {
    let mut opened = None;
    Worker::new(pool, move |()| {
        let card = match &mut opened {
            Some(card) => card,
            None => opened
                .insert(OpenCard::try_new(nvml.clone(), |nvml| Card::open(nvml, index, &shared))?),
        };
        card.with_dependent_mut(|_, card| card.read(&shared))
    })
}

struct Card<'nvml> {
    device: Device<'nvml>,
    identity: Arc<Identity>,
    constants: Constants,
    fields: Fields,
    activity: Activity<'nvml>,
    /// As last asked; `Some(None)` for a GPU without MIG.
    is_in_mig_mode: Option<Option<bool>>,
    xids: XidQueue<'nvml>,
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
            fields: Fields::default(),
            activity: Activity::open(&device),
            is_in_mig_mode: None,
            xids: XidQueue::open(&device),
            device,
            identity,
            next_samples: Samples::default(),
        })
    }

    fn read(&mut self, shared: &Shared) -> Result<Answer, Fault> {
        // First, and straight into the inventory: an Xid often explains why the rest then fails.
        self.xids.drain(|code| shared.inventory.lock().remember(&self.identity).count_xid(code));

        let identity = self.identity.clone();
        let mut reading = Reading::new(&identity, std::mem::take(&mut self.next_samples));
        self.read_load(&mut reading);
        sensors::read(&self.device, &self.constants, &mut reading);
        self.fields.read(&self.device, &mut reading);
        processes::read(&self.device, &shared.procfs, &shared.skips, &mut reading);
        let samples = reading.finish()?;
        self.next_samples = samples.with_same_room();
        shared.inventory.lock().remember(&identity).answered_at = Some(Instant::now());
        Ok(Answer { identity, samples: samples.into() })
    }

    /// A GPU in MIG mode has no utilisation, so while it has one its mode need not be asked again.
    fn read_load(&mut self, reading: &mut Reading) {
        let utilization = self.device.utilization_rates();
        if utilization.is_err() || self.is_in_mig_mode.is_none_or(|mode| mode == Some(true)) {
            self.is_in_mig_mode =
                Some(reading.get(self.device.mig_mode()).map(|mode| mode.current == 1));
        }
        let is_in_mig_mode = self.is_in_mig_mode.flatten();
        is_in_mig_mode.inspect(|&is_on| reading.push(&f::MIG_ENABLED, &[], is_on.into()));
        if is_in_mig_mode == Some(true) {
            self.activity.interrupt();
            mig::read(&self.device, reading);
        } else {
            sensors::read_load(&self.device, utilization, reading);
            self.activity.read(&self.device, reading);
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
