//! `swarmscope serve` and `swarmscope demo`.

use std::process::ExitCode;

use super::logging;
use crate::app::{App, Failure, Purpose};
use crate::config::Config;

pub fn run(config: Config) -> Result<ExitCode, Failure> {
    logging::start(&config, &[]);
    App::new(config, Purpose::Serve)?.serve().map(|()| ExitCode::SUCCESS)
}

pub fn demo(config: Config) -> Result<ExitCode, Failure> {
    logging::start(&config, &[]);
    let app = App::demo(config)?;
    tracing::info!("demo: four nodes in this process are training a small model on generated data");
    app.serve().map(|()| ExitCode::SUCCESS)
}
