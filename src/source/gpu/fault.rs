//! NVML's errors as label values and remedies.

use nvml_wrapper::error::NvmlError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    NoLibrary,
    DriverNotLoaded,
    VersionMismatch,
    NoPermission,
    Lost,
    ResetRequired,
    Hung,
    Unknown,
}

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

impl Fault {
    pub fn label(self) -> &'static str {
        match self {
            Self::NoLibrary => "no_library",
            Self::DriverNotLoaded => "driver_not_loaded",
            Self::VersionMismatch => "version_mismatch",
            Self::NoPermission => "no_permission",
            Self::Lost => "gpu_lost",
            Self::ResetRequired => "reset_required",
            Self::Hung => "hung",
            Self::Unknown => "unknown",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoLibrary => "the NVIDIA driver's library is not installed",
            Self::DriverNotLoaded => {
                "the NVIDIA driver is not loaded; load it, or pass --no-collector.gpu on a machine \
                 without GPUs"
            }
            Self::VersionMismatch => {
                "the NVIDIA library and kernel module have different versions; reload the driver or \
                 reboot"
            }
            Self::NoPermission => "access was denied; let this user open /dev/nvidia*",
            Self::Lost => "the GPU has left the bus; look for Xid 79 in dmesg, then reboot",
            Self::ResetRequired => "the GPU needs a reset; see nvidia-smi --gpu-reset",
            Self::Hung => {
                "a call into the NVIDIA driver does not return; check nvidia-smi and dmesg"
            }
            Self::Unknown => {
                "NVML reports an unknown error; check nvidia-smi and dmesg, and in a container \
                 restart it"
            }
        }
    }
}
