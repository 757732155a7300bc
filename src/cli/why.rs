//! `swarmscope why`.

use std::process::ExitCode;

use clap::{Arg, ArgMatches};

use super::{logging, stdout, terminal};
use crate::app::Failure;
use crate::config::Config;
use crate::output::Format;
use crate::why::{self, Account, Prometheus};

pub fn args() -> [Arg; 2] {
    let run = Arg::new("run").long("run").value_name("RUN");
    [
        run.help("In place of the newest run: an id, the start of one, or a name"),
        stdout::format_arg().value_parser(["table", "json"]).help("json keeps every digit"),
    ]
}

pub fn run(config: &Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    logging::start(config, &[]);
    let endpoint = config.prometheus.resolve(Some("PROMETHEUS_TOKEN"), 9090);
    let endpoint = endpoint.map_err(Failure::Settings)?.expect("the address has a default");
    let prometheus = Prometheus::new(endpoint).map_err(Failure::Settings)?;
    let wanted = matches.get_one::<String>("run").map(String::as_str);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let account = runtime.block_on(Account::read(&prometheus, wanted)).map_err(Failure::Runtime)?;
    stdout::to_stdout(|out| match stdout::format(matches) {
        Format::Json => writeln!(out, "{:#}", serde_json::json!(account)),
        _ => why::write(out, &account, terminal::screen()),
    })?;
    Ok(ExitCode::SUCCESS)
}
