//! `swarmscope probe`, for jobs that `exec` cannot wrap.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::stdout::print;
use crate::app::Failure;
use crate::config::{self, Config};
use crate::exec::probe;

pub fn command() -> Command {
    Command::new("probe")
        .about("Put the PyTorch probe in a folder, and print the shell lines that turn it on")
        .args(config::flags().filter(|flag| flag.get_id() == "ranks.dir"))
        .arg(
            Arg::new("into")
                .long("into")
                .value_name("DIR")
                .value_parser(value_parser!(PathBuf))
                .help("Only copy the probe's code into this empty folder, which a pod then names in PYTHONPATH"),
        )
}

pub fn run(config: &Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    if let Some(folder) = matches.get_one::<PathBuf>("into") {
        return probe::copy_into(folder).map(|()| ExitCode::SUCCESS).map_err(Failure::Runtime);
    }
    let missing = || {
        Failure::Settings(
            "--ranks.dir is missing; give the folder for the probe and its files".into(),
        )
    };
    let probe = probe::install(config.ranks.folder.as_ref().ok_or_else(missing)?, false)
        .map_err(Failure::Runtime)?;
    for (name, value) in probe.variables {
        print(&format!(
            "export {}='{}'\n",
            name.display(),
            value.to_string_lossy().replace('\'', r"'\''")
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
