//! `swarmscope exec`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use crate::app::{App, Failure, Purpose};
use crate::config::{self, Config, TokenSource, parse_duration};
use crate::exec::{self, Plan, ReportFile, URL_VARIABLE, Webhook, choose_cpus, choose_gpus};
use crate::views::resources::Resources;
use crate::views::visible_gpus::confining_to;

pub fn command() -> Command {
    let option = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help)
    };
    let duration =
        |text: &str| parse_duration(text).ok_or("use a duration such as 500ms, 5s or 1m");
    Command::new("exec")
        .about("Run a command on chosen cores or GPUs, and report what it used")
        .args(config::flags().filter(|flag| {
            ["ranks.dir", "ranks.hang-after", "notify.url-file"].contains(&flag.get_id().as_str())
        }))
        .args([
            Arg::new("why")
                .long("why")
                .action(ArgAction::SetTrue)
                .help("Explain a PyTorch job when it hangs and when it ends"),
            option(
                "on-hang",
                "ACTION",
                "`end` ends an attempt that hangs for certain, which then counts as failed",
            )
            .value_parser(["report", "end"])
            .default_value("report"),
            option("cpus", "LIST", "Run on these CPUs, such as 0-3,8").conflicts_with("cores"),
            option("cores", "N", "Run on this many CPUs, the least busy ones")
                .value_parser(value_parser!(usize)),
            option(
                "gpus",
                "LIST",
                "GPU indexes or UUIDs, or `best` for the one with the most free memory",
            ),
            option("retries", "N", "Run again after a failure, up to this often")
                .value_parser(value_parser!(u32))
                .default_value("0"),
            option(
                "retry-delay",
                "DURATION",
                "The wait before the first retry; it doubles each time",
            )
            .value_parser(duration)
            .default_value("1s"),
            option("report", "FILE", "Also write the figures here, as JSON")
                .value_parser(value_parser!(PathBuf)),
            Arg::new("CMD")
                .required(true)
                .num_args(1..)
                .trailing_var_arg(true)
                .value_parser(value_parser!(OsString)),
        ])
}

pub fn run(mut config: Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let (ranks, explains) = (config.ranks.clone(), matches.get_flag("why"));
    let ends_hangs = matches.get_one::<String>("on-hang").is_some_and(|action| action == "end");
    let url = TokenSource::file_or_variable(config.notify_url_file.as_deref(), URL_VARIABLE);
    let webhook = Webhook::new(&url.unwrap_or(TokenSource::None)).map_err(Failure::Settings)?;
    let probes = explains || ends_hangs || ranks.folder.is_some() || webhook.is_some();
    // The command is measured by process. Host metrics are needed only as evidence for the probe's findings.
    config.host.disabled |= !probes;
    let mut gatherer = App::new(config, Purpose::Hardware)?.gatherer();
    let reading = gatherer.read_hardware_once_started();
    let resources = Resources::of(&reading);
    let text = |name| matches.get_one::<String>(name).map(String::as_str);
    let gpus = text("gpus")
        .map(|list| choose_gpus(list, &resources))
        .transpose()
        .map_err(Failure::Settings)?;
    let is_set = |name: &str| std::env::var_os(name).is_some();
    let variables = gpus.iter().flat_map(|uuids| confining_to(uuids, &resources.gpus, is_set));
    let plan = Plan {
        command: matches.get_many("CMD").into_iter().flatten().cloned().collect(),
        cpus: choose_cpus(text("cpus"), matches.get_one("cores").copied(), &resources.cpus)
            .map_err(Failure::Settings)?,
        environment: variables.map(|(name, value)| (name.into(), value.into())).collect(),
        gpus,
        retries: matches.get_one("retries").copied().unwrap_or_default(),
        retry_delay: matches.get_one("retry-delay").copied().unwrap_or_default(),
        ranks,
        explains,
        ends_hangs,
        webhook: webhook.map(Arc::new),
    };
    let unwritable =
        |path: &PathBuf, error| format!("cannot write {}: {error}; check --report", path.display());
    // Opened first, so that a bad path does not surface after hours of work.
    let open = |path: &PathBuf| {
        ReportFile::open(path)
            .map(|file| (path.clone(), file))
            .map_err(|error| Failure::Settings(unwritable(path, error)))
    };
    let report_file = matches.get_one::<PathBuf>("report").map(open).transpose()?;

    let report = exec::run(&plan, resources.gpus, gatherer, &reading.faults)?;
    exec::say(&report.summary());
    if let Some((path, file)) = report_file
        && let Err(error) = file.write(&report)
    {
        exec::say(&unwritable(&path, error));
    }
    Ok(report.pass_on_exit())
}
