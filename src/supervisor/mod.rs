//! Isolates each source's failures: deadlines, back-off, health, and threads for calls that can hang.

pub mod backoff;
mod contract;
pub mod deadline_batch;
mod follow;
pub mod health;
pub mod pace;
pub mod pool;
pub mod worker;

pub use contract::{FailedPart, Follower, LocalSource, Polled, READ_DEADLINE, SourceError};
pub use follow::FollowedSource;
pub use health::{HEALTH_LOG, Health, Healths};
