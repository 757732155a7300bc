//! NVML's errors as faults, and their remedies.

use nvml_wrapper::error::NvmlError;

use crate::source::gpu::fault::{Fault, STARVED};

impl From<&NvmlError> for Fault {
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

impl From<NvmlError> for Fault {
    fn from(error: NvmlError) -> Self {
        Self::from(&error)
    }
}

pub fn explain(fault: Fault) -> &'static str {
    match fault {
        Fault::NoLibrary => "the NVIDIA driver's library is not installed",
        Fault::DriverNotLoaded => {
            "the NVIDIA driver is not loaded; load it, or pass --no-collector.gpu on a machine \
             without GPUs"
        }
        Fault::VersionMismatch => {
            "the NVIDIA library and kernel module have different versions; reload the driver or \
             reboot"
        }
        Fault::NoPermission => "access was denied; let this user open /dev/nvidia*",
        Fault::Lost => "the GPU has left the bus; look for Xid 79 in dmesg, then reboot",
        Fault::ResetRequired => "the GPU needs a reset; see nvidia-smi --gpu-reset",
        Fault::Hung => "a call into the NVIDIA driver does not return; check nvidia-smi and dmesg",
        Fault::Starved => STARVED,
        Fault::Unknown => {
            "NVML reports an unknown error; check nvidia-smi and dmesg, and in a container \
             restart it"
        }
    }
}
