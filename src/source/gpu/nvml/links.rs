//! The states and errors of a GPU's NVLinks.

use nvml_wrapper::Device;
use nvml_wrapper_sys::bindings::field_id as id;

use super::raw;
use crate::source::gpu::reading::{GpuReading, LinkErrors};

const MAX_NVLINKS: u32 = 36;

pub fn read(device: &Device, count: u32, out: &mut GpuReading) {
    if count == 0 {
        return;
    }
    let of_links = |field, links: u32| {
        let values = raw::fields(device, (0..links.min(MAX_NVLINKS)).map(|link| (field, link)));
        values.unwrap_or_default().into_iter().flatten().map(|link| link.value)
    };
    let states: Vec<_> = of_links(id::NVML_FI_DEV_NVLINK_GET_STATE, count).collect();
    if !states.is_empty() {
        let up = states.iter().filter(|&&state| state != 0.0).count();
        out.nvlinks_up = Some(up as f64);
        out.nvlinks_down = Some((states.len() - up) as f64);
    }

    let summed = |field| of_links(field, count).reduce(|a, b| a + b);
    // The last resort, for old drivers. nvml.h says that a total is one link's, but DCGM asks once,
    // with scope 0, for the whole GPU. Asking once can miss errors, but cannot multiply them.
    let total = |field| of_links(field, 1).next();
    // Blackwell counts only recoveries, in fields of its own.
    let recovery = summed(id::NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY);
    let on_blackwell = |field| recovery.is_none().then(|| summed(field)).flatten();
    out.nvlink_errors = LinkErrors {
        replay: summed(id::NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY)
            .or_else(|| total(id::NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL)),
        crc: summed(id::NVML_FI_DEV_NVLINK_ERROR_DL_CRC)
            .or_else(|| total(id::NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL)),
        recovery: recovery
            .or_else(|| on_blackwell(id::NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS))
            .or_else(|| total(id::NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL)),
        failed_recovery: on_blackwell(id::NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS),
    };
}
