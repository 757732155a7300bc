//! NVML's errors as faults, and their remedies.

use nvml_wrapper::error::NvmlError;

use crate::source::gpu::fault::{DriverAdvice, DriverError, STARVED};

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

pub fn explain(fault: DriverError) -> DriverAdvice {
    match fault {
        DriverError::NoLibrary => {
            DriverAdvice { cause: "the NVIDIA driver's library is not installed", remedy: "" }
        }
        DriverError::DriverNotLoaded => DriverAdvice {
            cause: "the NVIDIA driver is not loaded",
            remedy: "load it, or pass --no-collector.gpu on a machine without GPUs",
        },
        DriverError::VersionMismatch => DriverAdvice {
            cause: "the NVIDIA library and kernel module have different versions",
            remedy: "reload the driver or reboot",
        },
        DriverError::NoPermission => {
            DriverAdvice { cause: "access was denied", remedy: "let this user open /dev/nvidia*" }
        }
        DriverError::Lost => DriverAdvice {
            cause: "the GPU has fallen off the bus",
            remedy: "look for Xid 79 in dmesg, then reboot",
        },
        DriverError::ResetRequired => {
            DriverAdvice { cause: "the GPU needs a reset", remedy: "see nvidia-smi --gpu-reset" }
        }
        DriverError::Hung => DriverAdvice {
            cause: "a call into the NVIDIA driver does not return",
            remedy: "check nvidia-smi and dmesg",
        },
        DriverError::Starved => STARVED,
        DriverError::Unknown => DriverAdvice {
            cause: "NVML reports an unknown error",
            remedy: "check nvidia-smi and dmesg, and in a container restart it",
        },
    }
}
