//! One adapter for each system that swarmscope reads. Sources never import each other.

pub mod condor;
pub mod dask;
pub mod files;
pub mod flower;
pub mod gpu;
pub mod host;
#[cfg(unix)]
pub mod jobs;
pub mod machine;
pub mod manta;
pub mod ranks;
pub mod ray;
#[cfg(target_os = "linux")]
pub mod relay;
pub mod target_file;
