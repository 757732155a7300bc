//! Results go to stdout.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{Arg, ArgMatches};
use serde::Serialize;

use super::terminal;
use crate::app::Failure;
use crate::output::{Format, Screen, write_json};

pub fn format_arg() -> Arg {
    let formats = Arg::new("format").long("format").value_parser(["table", "csv", "json"]);
    formats.default_value("table").help("csv and json keep every digit")
}

pub fn print(text: &str) -> Result<(), Failure> {
    to_stdout(|out| out.write_all(text.as_bytes()))
}

/// Writes to buffered stdout. A broken pipe is not an error.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::Runtime(format!(
            "cannot write the result: {error}; check where the output goes"
        ))),
        _ => Ok(()),
    }
}

/// Prints an answer in the format that was asked for.
pub fn json_or_text(
    matches: &ArgMatches,
    answer: &impl Serialize,
    write_text: impl FnOnce(&mut dyn Write, Option<Screen>) -> io::Result<()>,
) -> Result<ExitCode, Failure> {
    to_stdout(|out| match format(matches) {
        Format::Json => write_json(out, answer),
        _ => write_text(out, terminal::screen()),
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn format(matches: &ArgMatches) -> Format {
    matches
        .get_one::<String>("format")
        .and_then(|name| Format::named(name))
        .unwrap_or(Format::Table)
}
