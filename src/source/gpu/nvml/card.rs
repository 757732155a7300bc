//! One NVIDIA GPU: its identity, and the order of the calls in a reading.

use std::sync::Arc;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::activity::ActivitySampler;
use super::calls::Calls;
use super::fields::{self, Fields};
use super::xid::XidQueue;
use super::{mig, processes, sensors};
use crate::model::hardware::Runtime;
use crate::source::gpu::driver::Card;
use crate::source::gpu::fault::DriverError;
use crate::source::gpu::reading::{GpuIdentity, GpuReading};

self_cell::self_cell! {
    struct NvidiaCard {
        owner: Arc<Nvml>,
        #[not_covariant]
        dependent: Handles,
    }
}

/// The handles that borrow from the library, and the state kept between readings.
struct Handles<'nvml> {
    device: Device<'nvml>,
    /// The number of fans. `None` if the driver cannot count them.
    fans: Option<u32>,
    fields: Fields,
    activity: ActivitySampler<'nvml>,
    /// The cached MIG mode. `Some(None)` for a GPU without MIG.
    is_in_mig_mode: Option<Option<bool>>,
    xids: XidQueue<'nvml>,
}

pub fn open(nvml: Arc<Nvml>, index: u32) -> Result<(GpuIdentity, Box<dyn Card>), DriverError> {
    let mut identity = GpuIdentity::default();
    let card = NvidiaCard::try_new(nvml, |nvml| {
        let device = nvml.device_by_index(index)?;
        identity = identify(&device, index)?;
        Ok::<_, NvmlError>(Handles {
            fans: device.num_fans().ok(),
            fields: Fields::default(),
            activity: ActivitySampler::open(&device),
            is_in_mig_mode: None,
            xids: XidQueue::open(&device),
            device,
        })
    })?;
    Ok((identity, Box::new(card)))
}

impl Card for NvidiaCard {
    fn read_steady(&mut self) -> GpuReading {
        self.with_dependent(|_, handles| {
            let mut steady = sensors::read_steady(&handles.device);
            fields::read_steady(&handles.device, &mut steady);
            steady
        })
    }

    fn read(&mut self, mut reading: GpuReading) -> Result<GpuReading, DriverError> {
        let mut calls = Calls::default();
        self.with_dependent_mut(|_, handles| handles.read(&mut calls, &mut reading));
        calls.verdict().map(|()| reading)
    }

    fn take_xids(&mut self) -> Vec<u64> {
        self.with_dependent(|nvml, handles| handles.xids.take(nvml))
    }
}

impl Handles<'_> {
    fn read(&mut self, calls: &mut Calls, out: &mut GpuReading) {
        self.read_load(calls, out);
        sensors::read(&self.device, self.fans, calls, out);
        self.fields.read(&self.device, calls, out);
        out.processes = processes::read(&self.device, calls);
    }

    /// A GPU in MIG mode reports no utilisation, so the mode is not queried again while utilisation works.
    fn read_load(&mut self, calls: &mut Calls, out: &mut GpuReading) {
        let utilization = self.device.utilization_rates();
        if utilization.is_err() || self.is_in_mig_mode.is_none_or(|mode| mode == Some(true)) {
            self.is_in_mig_mode =
                Some(calls.get(self.device.mig_mode()).map(|mode| mode.current == 1));
        }
        out.mig_enabled = self.is_in_mig_mode.flatten();
        if out.mig_enabled == Some(true) {
            self.activity.interrupt();
            mig::read(&self.device, out);
        } else {
            sensors::read_load(&self.device, utilization, calls, out);
            self.activity.read(&self.device, out);
        }
    }
}

fn identify(device: &Device, index: u32) -> Result<GpuIdentity, NvmlError> {
    Ok(GpuIdentity {
        uuid: match device.uuid() {
            Err(NvmlError::NotSupported) => String::new(),
            uuid => uuid?,
        },
        name: device.name().unwrap_or_default(),
        driver_version: device.nvml().sys_driver_version().unwrap_or_default(),
        pci_bus_id: device.pci_info().map(|pci| pci.bus_id).unwrap_or_default(),
        minor: minor_number(device).unwrap_or_default(),
        serial: device.serial().unwrap_or_default(),
        vbios: device.vbios_version().unwrap_or_default(),
        runtime: Runtime::Cuda,
        runtime_indexes: vec![index],
    })
}

#[cfg(target_os = "linux")]
fn minor_number(device: &Device) -> Result<String, NvmlError> {
    device.minor_number().map(|minor| minor.to_string())
}

#[cfg(not(target_os = "linux"))]
fn minor_number(_: &Device) -> Result<String, NvmlError> {
    Err(NvmlError::NotSupported)
}
