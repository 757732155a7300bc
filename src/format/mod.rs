//! Readers of files that several sources share. Those of trainers' files fill draft runs, which a
//! source then publishes.

#[cfg(test)]
mod balance_tests;
pub mod cgroup;
pub mod console;
pub mod document;
mod dvclive;
pub mod events;
pub mod hyperparameters;
pub mod kernel_log;
#[cfg(unix)]
pub mod kubelet;
pub mod mlflow;
pub mod nvflare;
pub mod reader;
mod rereading;
mod sacred;
mod series;
pub mod table;
pub mod trainer_state;
pub mod wandb;
mod words;

use self::reader::LogFormat;

/// Every training log format, in the order in which they are tried on a folder or a file.
pub static FORMATS: [&LogFormat; 12] = [
    &nvflare::FORMAT,
    &mlflow::RUN_FOLDER,
    &mlflow::DATABASE,
    &mlflow::METRIC_FILE,
    &wandb::FORMAT,
    &sacred::FORMAT,
    &dvclive::FORMAT,
    &trainer_state::FORMAT,
    &events::FORMAT,
    &document::FORMAT,
    &table::FORMAT,
    &console::FORMAT,
];
