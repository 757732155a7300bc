//! MLflow's two stores: a folder of files for each run, or one SQLite database for all.

mod database;
#[cfg(unix)]
mod lending;
mod metric_file;
mod record;
mod run_folder;
mod sqlite;
#[cfg(test)]
pub mod tests;

use self::database::Database;
use self::metric_file::MetricFile;
#[cfg(any(test, fuzzing))]
pub use self::metric_file::fuzz;
use self::run_folder::{META_FILE, MlflowRunFolder};
use super::reader::{Claim, FileSample, Fit, LogFormat, Origin, Unclaimed};

/// Folders beside an experiment's runs that are skipped. A logged model only repeats its run's metrics.
const EXPERIMENT_FOLDERS: [&str; 4] = ["models", "traces", "datasets", "tags"];
const MAX_DATABASES: usize = 1_000;

pub static RUN_FOLDER: LogFormat = LogFormat {
    wants: |name| name == META_FILE,
    claim: claim_run,
    ..LogFormat::new("MLflow's mlruns", Origin::Mlflow, |input| {
        Box::new(MlflowRunFolder::new(input.path, input.skips))
    })
};

pub static DATABASE: LogFormat = LogFormat {
    wants: Database::wants,
    claim: claim_databases,
    ..LogFormat::new("mlflow.db", Origin::Mlflow, |input| {
        Box::new(Database::new(input.path, input.skips))
    })
};

pub static METRIC_FILE: LogFormat = LogFormat {
    recognise: recognise_metric,
    ..LogFormat::new("", Origin::Whole, |input| Box::new(MetricFile::new(input.path, input.skips)))
};

fn claim_run(listing: &mut Unclaimed) -> Vec<Claim> {
    let name = listing.path.name();
    let has_runs_name = name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let has_meta = listing.files.remove(META_FILE).is_some();
    let is_run = has_meta
        && listing.has_folder("metrics")
        && (has_runs_name || listing.has_folder("params") || listing.has_folder("tags"));
    if is_run {
        listing.files.clear();
        listing.folders.clear();
    }
    if has_runs_name {
        listing.keep_out_of(&["artifacts"]);
    }
    if has_meta {
        listing.keep_out_of(&EXPERIMENT_FOLDERS);
    }
    // A registry of models lies beside the experiments.
    if name == "mlruns" {
        listing.keep_out_of(&["models"]);
    }
    Claim::of_folder(is_run, Vec::new())
}

fn claim_databases(listing: &mut Unclaimed) -> Vec<Claim> {
    let mut files = listing.take_files(Database::wants);
    files.sort_by_key(|path| !Database::is_surely(&path.name()));
    if files.len() > MAX_DATABASES {
        let problem = format!("has over {MAX_DATABASES} databases; the rest are not read");
        listing
            .path
            .skips()
            .add("file_limit", format_args!("{} {problem}", listing.path.display()));
    }
    files
        .into_iter()
        .take(MAX_DATABASES)
        .map(|path| Claim { name: path.name().into(), files: vec![path] })
        .collect()
}

/// Accepts only a file that the user named. In a folder, a metric file is read as part of its run.
fn recognise_metric(sample: &FileSample) -> Fit {
    let first_line = sample.text.trim_start().lines().next().unwrap_or("");
    if sample.input.is_named && MetricFile::begins_with(first_line) { Fit::Yes } else { Fit::No }
}
