//! NVML's errors as faults, and their remedies.

use nvml_wrapper::error::NvmlError;

use crate::source::gpu::fault::{DriverError, STARVED};

impl From<&NvmlError> for DriverError {
    fn from(error: &NvmlError) -> Self {
        match error {
            NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound => Self::NoLibrary,
            NvmlError::DriverNotLoaded => Self::DriverNotLoaded,
            NvmlError::LibRmVersionMismatch => Self::VersionMismatch,
            NvmlError::NoPermission | NvmlError::OperatingSystem => Self::NoPermission,
            NvmlError::GpuLost => Self::Lost,
            NvmlError::ResetRequired => Self::ResetRequired,
            NvmlError::Timeout => Self::Hung,
            _ => Self::Unknown,
        }
    }
}

impl From<NvmlError> for DriverError {
    fn from(error: NvmlError) -> Self {
        Self::from(&error)
    }
}

pub fn explain(fault: DriverError) -> &'static str {
    match fault {
        DriverError::NoLibrary => "the NVIDIA driver's library is not installed",
        DriverError::DriverNotLoaded => {
            "the NVIDIA driver is not loaded; load it, or pass --no-collector.gpu on a machine \
             without GPUs"
        }
        DriverError::VersionMismatch => {
            "the NVIDIA library and kernel module have different versions; reload the driver or \
             reboot"
        }
        DriverError::NoPermission => "access was denied; let this user open /dev/nvidia*",
        DriverError::Lost => "the GPU has left the bus; look for Xid 79 in dmesg, then reboot",
        DriverError::ResetRequired => "the GPU needs a reset; see nvidia-smi --gpu-reset",
        DriverError::Hung => {
            "a call into the NVIDIA driver does not return; check nvidia-smi and dmesg"
        }
        DriverError::Starved => STARVED,
        DriverError::Unknown => {
            "NVML reports an unknown error; check nvidia-smi and dmesg, and in a container \
             restart it"
        }
    }
}
