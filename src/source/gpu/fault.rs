//! Why a GPU or its driver cannot be read.

use std::fmt;

pub const STARVED: DriverAdvice = DriverAdvice {
    cause: "swarmscope waited too long for a CPU to read the GPUs in time",
    remedy: "give it a CPU request and no CPU limit",
};

/// A [`DriverError`] in words, with the maker's own tools in the remedy.
#[derive(Clone, Copy)]
pub struct DriverAdvice {
    pub cause: &'static str,
    /// Empty if there is nothing to do.
    pub remedy: &'static str,
}

impl fmt::Display for DriverAdvice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.remedy {
            "" => out.write_str(self.cause),
            remedy => write!(out, "{}; {remedy}", self.cause),
        }
    }
}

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
