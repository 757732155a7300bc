//! Readers of files that several sources share. Those of trainers' files fill draft runs, which a
//! source then publishes.

pub mod cgroup;
pub mod events;
pub mod hyperparameters;
pub mod mlflow;
pub mod nvflare;
pub mod table;
pub mod trainer_state;
