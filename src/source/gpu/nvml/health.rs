//! The calls on a GPU's health that nvml-wrapper lacks. Older drivers and GPUs give `None`.
#![allow(unsafe_code)]

use nvml_wrapper::Device;
use nvml_wrapper_sys::bindings::{self as sys, field_id};

use super::raw;
use crate::source::gpu::reading::Fabric;

const SUCCESS: sys::nvmlReturn_t = sys::nvmlReturn_enum_NVML_SUCCESS;

type Getter<T> = unsafe extern "C" fn(sys::nvmlDevice_t, *mut T) -> sys::nvmlReturn_t;

/// NVML's `version` field holds the struct's size, and the version's number in its top byte.
const fn version<T>(number: u32) -> u32 {
    size_of::<T>() as u32 | number << 24
}

fn get<T, E>(device: &Device, call: &Result<Getter<T>, E>, mut answer: T) -> Option<T> {
    let call = call.as_ref().ok()?;
    // SAFETY: the handle lives as long as `device`, and the struct is the one that the call fills.
    (unsafe { call(device.handle(), &mut answer) } == SUCCESS).then_some(answer)
}

pub fn fabric(device: &Device) -> Option<Fabric> {
    let library = device.nvml().lib();
    // Version 2 of the struct is a prefix of version 3, and more drivers support it.
    let versions =
        [version::<sys::nvmlGpuFabricInfo_v2_t>(2), version::<sys::nvmlGpuFabricInfo_v3_t>(3)];
    let versioned = versions.into_iter().find_map(|version| {
        // SAFETY: the struct holds only integers.
        let empty = sys::nvmlGpuFabricInfoV_t { version, ..unsafe { std::mem::zeroed() } };
        get(device, &library.nvmlDeviceGetGpuFabricInfoV, empty)
    });
    let (state, status) = versioned.map(|info| (info.state, info.status)).or_else(|| {
        let empty =
            sys::nvmlGpuFabricInfo_t { clusterUuid: [0; 16], status: 0, cliqueId: 0, state: 0 };
        get(device, &library.nvmlDeviceGetGpuFabricInfo, empty)
            .map(|info| (info.state, info.status))
    })?;
    match (u32::from(state), status) {
        (sys::NVML_GPU_FABRIC_STATE_IN_PROGRESS, _) => Some(Fabric::Waiting),
        (sys::NVML_GPU_FABRIC_STATE_COMPLETED, SUCCESS) => Some(Fabric::Registered),
        (_, sys::nvmlReturn_enum_NVML_ERROR_NOT_SUPPORTED) => None,
        (sys::NVML_GPU_FABRIC_STATE_COMPLETED, _) => Some(Fabric::Failed),
        _ => None,
    }
}

pub fn is_sram_worn_out(device: &Device) -> Option<bool> {
    let version = version::<sys::nvmlEccSramErrorStatus_t>(1);
    // SAFETY: the struct holds only integers.
    let empty = sys::nvmlEccSramErrorStatus_t { version, ..unsafe { std::mem::zeroed() } };
    let status = get(device, &device.nvml().lib().nvmlDeviceGetSramEccErrorStatus, empty)?;
    Some(status.bThresholdExceeded != 0)
}

pub fn is_repair_pending(device: &Device) -> Option<bool> {
    let version = version::<sys::nvmlRepairStatus_t>(1);
    let empty = sys::nvmlRepairStatus_t { version, bChannelRepairPending: 0, bTpcRepairPending: 0 };
    let status = get(device, &device.nvml().lib().nvmlDeviceGetRepairStatus, empty)?;
    Some(status.bChannelRepairPending != 0 || status.bTpcRepairPending != 0)
}

/// Degrees Celsius left until the GPU slows down. The driver gives the margin to the highest
/// working temperature, and the (negative) margin at which the GPU slows down.
pub fn heat_margin(device: &Device) -> Option<f64> {
    let version = version::<sys::nvmlMarginTemperature_t>(1);
    let empty = sys::nvmlMarginTemperature_t { version, marginTemperature: 0 };
    let now = get(device, &device.nvml().lib().nvmlDeviceGetMarginTemperature, empty)?;
    let wanted = [(field_id::NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT, 0)];
    let slowdown = raw::fields(device, wanted.into_iter()).ok().and_then(|values| values[0]);
    Some(f64::from(now.marginTemperature) - slowdown.map_or(0.0, |field| field.value))
}
