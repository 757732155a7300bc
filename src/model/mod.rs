//! The data that the sources have read. Nothing here does I/O.

pub mod batch;
pub mod faults;
pub mod finding;
pub mod hardware;
pub mod ranks;
pub mod runs;
pub mod targets;
