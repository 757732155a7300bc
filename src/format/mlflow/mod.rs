//! MLflow's two stores: a folder of files for each run, or one SQLite database for all.

mod database;
#[cfg(unix)]
mod lending;
mod metric_file;
mod record;
mod run_folder;
mod sqlite;
#[cfg(test)]
mod tests;

pub use database::Database;
pub use metric_file::MetricFile;
#[cfg(any(test, fuzzing))]
pub use metric_file::fuzz;
pub use run_folder::{META_FILE, RunFolder, is_run_id};
