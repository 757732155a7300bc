//! The command line: parses the arguments, runs a subcommand and returns the exit status.

#[cfg(target_os = "linux")]
mod attach;
mod check;
#[cfg(unix)]
mod exec;
mod exporter;
mod health;
mod init;
mod job;
mod lists;
mod logging;
mod manual;
#[cfg(unix)]
mod probe;
#[cfg(target_os = "linux")]
mod relay;
mod resources;
mod serve;
mod stdout;
mod terminal;
mod usage;
mod watch;
mod why;

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgMatches, Command};

use crate::app::Failure;
use crate::config::{self, Config};
use crate::secrets::redact;
use crate::text::printable;
use crate::views::printout::ListKind;

const SETTINGS_RULE: &str = "Flag --a.b-c is also the key `a: {b-c: }` in the config file and the \
    variable SWARMSCOPE_A_B_C. A flag beats the environment, which beats the file.";

fn command() -> Command {
    let (typed, notes) = (
        config::typed_collector_flags(),
        format!("{}\n\n{SETTINGS_RULE}", config::collector_summary()),
    );
    let with_settings =
        |command: Command| command.args(config::flags()).args(&typed).after_help(&notes);
    let subcommand = |name, about| with_settings(Command::new(name).about(about));
    let root = with_settings(clap::command!()).subcommands([
        subcommand("serve", "Run the exporter (the default)"),
        subcommand("demo", "Run the exporter with a built-in manager that trains a small model"),
        subcommand("check", "Validate the settings and try each source once"),
        subcommand("runs", "List runs with their progress, best value and hyperparameters")
            .args(lists::runs_args()),
        subcommand("rounds", "Print every round of the chosen sources").args(lists::rounds_args()),
        subcommand("nodes", "List participants, workers and waiting jobs")
            .args(lists::nodes_args()),
        subcommand("why", "Explain why a run is slow or stuck, and what it cost").args(why::args()),
        subcommand("job", "Show what a Slurm job, a pod or a container asked for and used")
            .args(job::args()),
        subcommand("resources", "Show the CPUs, memory and GPUs that this process may use")
            .args(resources::args()),
        subcommand("init", "Write the Prometheus, Grafana, systemd and Compose files")
            .args(init::args()),
        subcommand("health", "Exit with status 0 if the exporter with these settings is answering"),
    ]);
    #[cfg(unix)]
    let root = root.subcommands([exec::command(), probe::command()]);
    #[cfg(target_os = "linux")]
    let root = root.subcommand(relay::command());
    root.subcommands(manual::commands())
}

/// Runs the program.
pub fn main() -> ExitCode {
    let (message, status) = match run() {
        Ok(status) => return status,
        Err(Failure::Runtime(message)) => (message, 1),
        Err(Failure::Settings(message)) => (message, 2),
    };
    if !logging::log_fatal_as_json(&message) {
        writeln!(std::io::stderr(), "swarmscope: {}", printable(&redact(&message))).ok();
    }
    ExitCode::from(status)
}

fn run() -> Result<ExitCode, Failure> {
    let root = command().try_get_matches().map_err(usage_failure)?;
    let (name, own) = root.subcommand().map_or(("serve", None), |(name, own)| (name, Some(own)));
    let levels: Vec<&ArgMatches> = [&root].into_iter().chain(own).collect();
    let matches = own.unwrap_or(&root);
    if let Some(done) = manual::run(name, matches, command) {
        return done;
    }
    let config: Config = config::load(&levels, None).map_err(Failure::Settings)?;
    // `exec` keeps the host name, since it runs in the job's pod and its ranks report the pod's name.
    if name != "exec"
        && let Some(node) = &config.node_name
    {
        crate::hostname::set(node);
    }
    match name {
        "check" => check::run(config),
        "health" => health::run(&config),
        "init" => init::run(config, &levels, matches),
        "runs" => lists::run(config, ListKind::Runs, matches),
        "rounds" => lists::run(config, ListKind::Rounds, matches),
        "nodes" => lists::run(config, ListKind::Nodes, matches),
        #[cfg(unix)]
        "exec" => exec::run(config, matches),
        #[cfg(unix)]
        "probe" => probe::run(&config, matches),
        #[cfg(target_os = "linux")]
        "relay" => relay::run(&config, matches),
        "resources" => resources::run(config, matches),
        "why" => why::run(config, matches),
        "job" => job::run(&config, matches),
        "demo" => serve::demo(config),
        _ => serve::run(config),
    }
}

/// Prints help or the version and exits, or puts a usage error on one line.
fn usage_failure(error: clap::Error) -> Failure {
    if !error.use_stderr() {
        error.exit();
    }
    Failure::Settings(usage::explain(&error))
}

#[cfg(test)]
mod reference;
