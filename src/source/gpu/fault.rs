//! Why a GPU or its driver cannot be read.

/// A cause of failure that any maker's driver can have. The maker words the remedy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The maker's software is not here, which is normal unless one of its GPUs has been seen.
    NoLibrary,
    DriverNotLoaded,
    VersionMismatch,
    NoPermission,
    Lost,
    ResetRequired,
    Hung,
    Unknown,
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
}
