//! `swarmscope why`.

use std::path::Path;
use std::process::ExitCode;

use clap::{Arg, ArgMatches};

use super::{logging, stdout, terminal, watch};
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::io::Pulse;
use crate::metrics::Skips;
use crate::model::ranks::Judged;
use crate::model::runs::{Run, choose_runs};
use crate::output::Format;
use crate::source::ranks;
use crate::supervisor::HEALTH_LOG;
use crate::why::{self, Account, Prometheus};

pub fn args() -> [Arg; 2] {
    let run = Arg::new("run").long("run").value_name("RUN");
    [
        run.help("In place of the newest run: an id, the start of one, or a name"),
        stdout::format_arg().value_parser(["table", "json"]).help("json keeps every digit"),
    ]
}

enum Answer {
    Job(Judged),
    Run(Account),
}

pub fn run(config: Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    logging::start(&config, &[HEALTH_LOG]);
    let answer = find_answer(config, matches.get_one::<String>("run").map(String::as_str))?;
    stdout::to_stdout(|out| match (answer, stdout::format(matches)) {
        (Answer::Job(judged), Format::Json) => {
            writeln!(out, "{:#}", serde_json::json!(Account::of_job(&judged)))
        }
        (Answer::Run(account), Format::Json) => writeln!(out, "{:#}", serde_json::json!(account)),
        (Answer::Job(judged), _) => why::write_job(out, &judged, terminal::screen()),
        (Answer::Run(account), _) => why::write(out, &account, terminal::screen()),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// A Prometheus that is named is asked. Otherwise ranks come first, and then the other sources, whose
/// run the default Prometheus may know more of.
fn find_answer(mut config: Config, wanted: Option<&str>) -> Result<Answer, Failure> {
    if config.given.contains_key("prometheus.address") {
        return ask_prometheus(&config, wanted).map(Answer::Run);
    }
    let mut first_failure = None;
    if let Some(root) = config.ranks.folder.take() {
        match read_ranks(&root, wanted, config.ranks.hang_after.as_secs_f64()) {
            Ok(judged) => return Ok(Answer::Job(judged)),
            Err(why) => first_failure = Some(Failure::Runtime(why)),
        }
    }
    let account = match ask_sources(config.clone(), wanted) {
        Ok(Some(own)) => {
            let known = ask_prometheus(&config, Some(&own.run)).ok();
            Ok(known.filter(|known| known.run == own.run).unwrap_or(own))
        }
        Ok(None) => first_failure.map_or_else(|| ask_prometheus(&config, wanted), Err),
        // A run that its source has dropped, or a source that this user may not read.
        Err(failure) => {
            ask_prometheus(&config, wanted).map_err(|_| first_failure.unwrap_or(failure))
        }
    };
    account.map(Answer::Run)
}

fn read_ranks(root: &Path, wanted: Option<&str>, hang_after: f64) -> Result<Judged, String> {
    let listed =
        ranks::list_runs(root, &Pulse::default()).map_err(|error| ranks::explain(root, &error))?;
    let runs: Vec<_> =
        listed.into_iter().map(|(folder, _)| (ranks::run_id(&folder), folder)).collect();
    let mut runs: Vec<_> = runs.iter().collect();
    if let Some(wanted) = wanted.filter(|_| !runs.is_empty()) {
        // A run's id begins with its script's name.
        runs = choose_runs(&runs, wanted.trim_end_matches(".py"), |(id, _)| (id, ""))?;
    }
    let nothing = |folder: &Path| {
        format!(
            "{} has no rank's file to read; run the job with `swarmscope exec --ranks.dir DIR -- COMMAND`",
            folder.display()
        )
    };
    let (_, folder) = runs.first().ok_or_else(|| nothing(root))?;
    let job = ranks::read_job(folder, &Skips::new("ranks"))
        .map_err(|error| ranks::explain(folder, &error))?;
    job.map(|job| job.judge(hang_after)).ok_or_else(|| nothing(folder))
}

/// `None` if no source is given.
fn ask_sources(config: Config, wanted: Option<&str>) -> Result<Option<Account>, Failure> {
    let Some(sources) = App::follow_any(config, Purpose::Rounds { watches: false })? else {
        return Ok(None);
    };
    watch::wait_for_first_reading(&sources);
    let all = sources.runs.snapshot();
    let mut runs: Vec<&Run> = all.runs.iter().map(|run| &**run).collect();
    if runs.is_empty() {
        let nothing = || {
            "the sources have no run yet; start one, or check them with `swarmscope check`".into()
        };
        return Err(Failure::Runtime(sources.failure().unwrap_or_else(nothing)));
    }
    if let Some(wanted) = wanted {
        runs = choose_runs(&runs, wanted, |run| (&run.id, &run.status.name))
            .map_err(Failure::Runtime)?;
    }
    Ok(Some(Account::of_run(runs[0], &all)))
}

fn ask_prometheus(config: &Config, wanted: Option<&str>) -> Result<Account, Failure> {
    let endpoint = config.prometheus.resolve(Some("PROMETHEUS_TOKEN"), 9090);
    let endpoint = endpoint.map_err(Failure::Settings)?.expect("the address has a default");
    let prometheus = Prometheus::new(endpoint).map_err(Failure::Settings)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(Account::read(&prometheus, wanted)).map_err(Failure::Runtime)
}
