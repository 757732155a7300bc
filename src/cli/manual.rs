//! `swarmscope completions` and `swarmscope man`.

use std::io::{self, Write};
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
            match matches.get_one::<Shell>("SHELL")? {
                Shell::Fish => to_stdout(|out| for_fish(&command, out)),
                shell => to_stdout(|out| shell.try_generate(&command, out)),
            }
        }
        "man" => to_stdout(|out| clap_mangen::Man::new(command()).render(out)),
        _ => return None,
    };
    Some(written.map(|()| ExitCode::SUCCESS))
}

/// clap's script finds the command with fish's `argparse`, which refuses flags that have a dot. The
/// function that follows it here replaces that one.
fn for_fish(command: &Command, out: &mut dyn Write) -> io::Result<()> {
    Shell::Fish.try_generate(command, out)?;
    let names = Vec::from_iter(command.get_subcommands().map(Command::get_name)).join("|");
    writeln!(
        out,
        "
function __fish_swarmscope_needs_command
    not string match --regex -- '^(?:{names})$' (commandline -opc)
end"
    )
}
