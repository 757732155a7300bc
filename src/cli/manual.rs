//! `swarmscope completions` and `swarmscope man`.

use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::{Generator, Shell};

use super::stdout::to_stdout;
use crate::app::Failure;

pub fn commands() -> [Command; 2] {
    let shell = Arg::new("SHELL").required(true).value_parser(value_parser!(Shell));
    [
        Command::new("completions").about("Print a shell's completion script").arg(shell),
        Command::new("man").about("Print the man page"),
    ]
}

/// `None` if `name` is neither of these commands.
pub fn run(
    name: &str,
    matches: &ArgMatches,
    command: fn() -> Command,
) -> Option<Result<ExitCode, Failure>> {
    let written = match name {
        "completions" => {
            let mut command = command().bin_name("swarmscope");
            command.build();
            let shell = matches.get_one::<Shell>("SHELL")?;
            to_stdout(|out| shell.try_generate(&command, out))
        }
        "man" => to_stdout(|out| clap_mangen::Man::new(command()).render(out)),
        _ => return None,
    };
    Some(written.map(|()| ExitCode::SUCCESS))
}
