//! `swarmscope relay`, the one part of the chart's pod that runs as root.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::logging;
use crate::app::Failure;
use crate::config::{self, Config};
use crate::source::relay;

pub fn command() -> Command {
    let is_used =
        |flag: &Arg| ["path.pod-resources", "log.format"].contains(&flag.get_id().as_str());
    Command::new("relay")
        .about("Keep copying which pod has which GPU into a folder, for an exporter without root")
        .args([
            Arg::new("folder")
                .value_name("DIR")
                .required(true)
                .value_parser(value_parser!(PathBuf))
                .help("Gets the files `pod-resources` and `kmsg`"),
            Arg::new("kernel-log")
                .long("kernel-log")
                .action(ArgAction::SetTrue)
                .help("Also copy NVIDIA's errors from the kernel's log, which needs CAP_SYSLOG"),
        ])
        .args(config::flags().filter(is_used))
}

pub fn run(config: &Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    logging::start(config, &[]);
    let folder: &PathBuf = matches.get_one("folder").expect("clap requires it");
    let Err(error) =
        relay::run(folder, &config.host.paths.pod_resources(), matches.get_flag("kernel-log"));
    Err(Failure::Runtime(format!(
        "cannot write in {}: {error}; give a writable folder",
        folder.display()
    )))
}
