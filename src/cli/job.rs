//! `swarmscope job`.

use std::process::ExitCode;

use clap::{Arg, ArgMatches};

use super::{stdout, why};
use crate::app::Failure;
use crate::config::Config;
use crate::why::Receipt;

pub fn args() -> [Arg; 2] {
    let id = Arg::new("id").value_name("ID").required(true);
    [id.help("Slurm's job id, a pod's name or UID, or a container's id"), why::format_arg()]
}

pub fn run(config: &Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let wanted = matches.get_one::<String>("id").expect("it is required");
    let receipt =
        why::ask_prometheus(config, async |prometheus| Receipt::read(prometheus, wanted).await)?;
    stdout::json_or_text(matches, &receipt, |out, screen| receipt.write(out, screen))
}
