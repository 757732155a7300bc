//! Why a GPU or its driver cannot be read.

pub const STARVED: &str = "swarmscope waited too long for a CPU to read the GPUs in time; give it a CPU \
    request and no CPU limit";

/// A cause of failure that any maker's driver can have. The maker words the remedy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DriverError {
    /// The maker's software is not here, which is normal unless one of its GPUs has been seen.
    NoLibrary,
    DriverNotLoaded,
    VersionMismatch,
    NoPermission,
    Lost,
    ResetRequired,
    Hung,
    /// The answer is late because swarmscope gets no CPU, which says nothing about the GPU.
    Starved,
    Unknown,
}

impl DriverError {
    pub fn label(self) -> &'static str {
        match self {
            Self::NoLibrary => "no_library",
            Self::DriverNotLoaded => "driver_not_loaded",
            Self::VersionMismatch => "version_mismatch",
            Self::NoPermission => "no_permission",
            Self::Lost => "gpu_lost",
            Self::ResetRequired => "reset_required",
            Self::Hung => "hung",
            Self::Starved => "cpu_starved",
            Self::Unknown => "unknown",
        }
    }
}
