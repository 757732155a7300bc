//! The NVML calls that nvml-wrapper lacks or cannot make correctly.
#![allow(unsafe_code)]

use nvml_wrapper::error::{NvmlError, nvml_sym, nvml_try};
use nvml_wrapper::{Device, EventSet, Nvml};
use nvml_wrapper_sys::bindings as sys;

/// As a field's scope: the sum over all NVLinks.
pub const ALL_LINKS: u32 = u32::MAX;

/// A numbered field's value, in NVML's unit.
#[derive(Clone, Copy)]
pub struct FieldValue {
    pub value: f64,
    pub is_32_bit: bool,
}

/// Reads `(id, scope)` pairs in one call. The wrapper cannot set a scope, so it would report only
/// the first NVLink. Ids from 251 to 273 differ between drivers and must not be passed.
pub fn fields(
    device: &Device,
    wanted: impl Iterator<Item = (u32, u32)>,
) -> Result<Vec<Option<FieldValue>>, NvmlError> {
    let call = nvml_sym(device.nvml().lib().nvmlDeviceGetFieldValues.as_ref())?;
    let request = |(id, scope)| sys::nvmlFieldValue_t {
        fieldId: id,
        scopeId: scope,
        timestamp: 0,
        latencyUsec: 0,
        valueType: 0,
        nvmlReturn: sys::nvmlReturn_enum_NVML_ERROR_NOT_SUPPORTED,
        value: sys::nvmlValue_t { ullVal: 0 },
    };
    let mut fields: Vec<_> = wanted.map(request).collect();
    // SAFETY: the handle lives as long as `device`, and the count is the array's length.
    nvml_try(unsafe { call(device.handle(), fields.len() as i32, fields.as_mut_ptr()) })?;
    Ok(fields.iter().map(field_value).collect())
}

fn field_value(field: &sys::nvmlFieldValue_t) -> Option<FieldValue> {
    nvml_try(field.nvmlReturn).ok()?;
    // SAFETY: all eight bytes were initialised, and every bit pattern is a valid number.
    let value = unsafe {
        match field.valueType {
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_DOUBLE => field.value.dVal,
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_INT => field.value.uiVal.into(),
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_LONG => field.value.ulVal as f64,
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_LONG_LONG => field.value.ullVal as f64,
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_SIGNED_LONG_LONG => field.value.sllVal as f64,
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_SIGNED_INT => field.value.siVal.into(),
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_SHORT => field.value.usVal.into(),
            _ => return None,
        }
    };
    let is_32_bit = field.valueType == sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_INT;
    Some(FieldValue { value, is_32_bit })
}

/// The memory of a GPU or a MIG device, in bytes.
pub struct GpuMemory {
    pub used: u64,
    pub free: u64,
    pub total: u64,
}

/// Falls back to the first version of the call, which counts reserved memory as used.
pub fn memory(device: &Device) -> Result<GpuMemory, NvmlError> {
    match device.memory_info() {
        Err(NvmlError::FailedToLoadSymbol(_) | NvmlError::FunctionNotFound) => {}
        newer => return newer.map(|m| GpuMemory { used: m.used, free: m.free, total: m.total }),
    }
    let call = nvml_sym(device.nvml().lib().nvmlDeviceGetMemoryInfo.as_ref())?;
    let mut memory = sys::nvmlMemory_t { total: 0, free: 0, used: 0 };
    // SAFETY: the handle lives as long as `device`, and the struct is the one that the call fills.
    nvml_try(unsafe { call(device.handle(), &mut memory) })?;
    Ok(GpuMemory { used: memory.used, free: memory.free, total: memory.total })
}

/// The first fan's speed in percent, for drivers that cannot count fans.
pub fn only_fan_speed(device: &Device) -> Result<u32, NvmlError> {
    read_u32(device, nvml_sym(device.nvml().lib().nvmlDeviceGetFanSpeed.as_ref())?)
}

/// A MIG device's GPU instance and compute instance.
pub fn instance_ids(device: &Device) -> Result<[u32; 2], NvmlError> {
    let library = device.nvml().lib();
    Ok([
        read_u32(device, nvml_sym(library.nvmlDeviceGetGpuInstanceId.as_ref())?)?,
        read_u32(device, nvml_sym(library.nvmlDeviceGetComputeInstanceId.as_ref())?)?,
    ])
}

/// The data of the next event that waits in the set. The wrapper drops it for all types but one.
pub fn next_event_data(nvml: &Nvml, set: &EventSet) -> Option<u64> {
    let call = nvml.lib().nvmlEventSetWait_v2.as_ref().ok()?;
    let mut event = sys::nvmlEventData_t {
        device: std::ptr::null_mut(),
        eventType: 0,
        eventData: 0,
        gpuInstanceId: 0,
        computeInstanceId: 0,
    };
    // SAFETY: the handle lives as long as `set`, and the struct is the one that the call fills.
    nvml_try(unsafe { call(set.handle(), &mut event, 0) }).ok()?;
    Some(event.eventData)
}

type ReadU32 = unsafe extern "C" fn(sys::nvmlDevice_t, *mut u32) -> sys::nvmlReturn_t;

fn read_u32(device: &Device, call: &ReadU32) -> Result<u32, NvmlError> {
    let mut value = 0;
    // SAFETY: the handle lives as long as `device`, and these calls write one integer.
    nvml_try(unsafe { call(device.handle(), &mut value) })?;
    Ok(value)
}

/// Drivers 535.43 to 535.86 write larger entries in the `_v3` process lists than the header says,
/// which corrupts the caller's heap. They have the first of these two symbols but not the second.
pub fn has_safe_v3_process_lists(nvml: &Nvml) -> bool {
    let library = nvml.lib();
    let oversized = library.nvmlDeviceGetConfComputeMemSizeInfo.is_ok()
        && library.nvmlDeviceGetRunningProcessDetailList.is_err();
    library.nvmlDeviceGetComputeRunningProcesses_v3.is_ok() && !oversized
}
