//! `swarmscope why`.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgMatches};

use super::{logging, stdout, terminal, watch};
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::io::Pulse;
use crate::metrics::Skips;
use crate::model::ranks::Judged;
use crate::model::runs::{Run, choose_runs};
use crate::output::Format;
use crate::source::ranks::{self, Catalog, JobReader, Reach};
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
    Job(Box<Judged>),
    Run(Box<Account>),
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
    let from_prometheus = |config: &Config| {
        let account =
            ask_prometheus(config, async |prometheus| Account::read(prometheus, wanted).await);
        account.map(|account| Answer::Run(account.into()))
    };
    if config.given.contains_key("prometheus.address") {
        return from_prometheus(&config);
    }
    let mut first_failure = None;
    if let Some(root) = config.ranks.folder.take() {
        match read_ranks(&root, wanted, config.ranks.hang_after.as_secs_f64()) {
            Ok(judged) => return Ok(Answer::Job(judged.into())),
            Err(why) => first_failure = Some(Failure::Runtime(why)),
        }
    }
    match ask_sources(config.clone(), wanted) {
        Ok(Some((own, run))) => {
            let has_unique_id = config.given.contains_key(&*format!("{}.address", run.source()));
            let known = ask_prometheus(&config, async |prometheus| {
                Account::read_same_run(prometheus, &run, has_unique_id).await
            });
            Ok(Answer::Run(known.ok().flatten().unwrap_or(own).into()))
        }
        Ok(None) => first_failure.map_or_else(|| from_prometheus(&config), Err),
        // A manager drops old runs, and its ids are unique. A file's id may be any other file's.
        Err(failure) => {
            let is_manager = ["manta.address", "flower.address"]
                .iter()
                .any(|flag| config.given.contains_key(*flag));
            let known = wanted.filter(|_| is_manager).and_then(|_| from_prometheus(&config).ok());
            known.ok_or(first_failure.unwrap_or(failure))
        }
    }
}

fn read_ranks(root: &Path, wanted: Option<&str>, hang_after: f64) -> Result<Judged, String> {
    let mut catalog = Catalog::new(root.to_owned());
    catalog.refresh(&Pulse::default()).map_err(|error| ranks::explain(root, &error))?;
    let mut runs: Vec<_> = catalog.runs().map(|run| (run.folder.run_id(), run)).collect();
    // Anybody can add a run to a shared folder, so a user's own come first. Root asks about all.
    let user = ranks::own_user();
    runs.sort_by_key(|(_, run)| (user != 0 && run.folder.owner != user, !run.is_locked));
    let mut runs: Vec<_> = runs.iter().collect();
    let denied = catalog.denied().map(|why| format!("; and this user {why}")).unwrap_or_default();
    if let Some(wanted) = wanted.filter(|_| !runs.is_empty()) {
        // A run's id begins with its script's name.
        runs = choose_runs(&runs, wanted.trim_end_matches(".py"), |(id, _)| (id, ""))
            .map_err(|why| why + &denied)?;
    }
    let nothing = |folder: &Path| {
        format!(
            "{} has no rank's file to read; run the job with `swarmscope exec --ranks.dir DIR -- COMMAND`{denied}",
            folder.display()
        )
    };
    let folder = &runs.first().ok_or_else(|| nothing(root))?.1.folder;
    let job = JobReader::new(folder.clone(), Reach::Everywhere).read_whole(&Skips::new("ranks"));
    let job = job.map_err(|error| ranks::explain(&folder.path, &error))?;
    job.map(|job| job.judge(hang_after)).ok_or_else(|| nothing(&folder.path))
}

/// `None` if no source is given.
fn ask_sources(
    config: Config,
    wanted: Option<&str>,
) -> Result<Option<(Account, Arc<Run>)>, Failure> {
    let Some(sources) = App::follow_any(config, Purpose::Rounds { watches: false })? else {
        return Ok(None);
    };
    watch::wait_for_first_reading(&sources);
    let all = sources.runs.snapshot();
    let mut runs: Vec<_> = all.runs.iter().collect();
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
    Ok(Some((Account::of_run(runs[0], &all), runs[0].clone())))
}

fn ask_prometheus<T>(
    config: &Config,
    ask: impl AsyncFn(&Prometheus) -> Result<T, String>,
) -> Result<T, Failure> {
    let endpoint = config.prometheus.resolve(Some("PROMETHEUS_TOKEN"), 9090);
    let endpoint = endpoint.map_err(Failure::Settings)?.expect("the address has a default");
    let prometheus = Prometheus::new(endpoint).map_err(Failure::Settings)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(ask(&prometheus)).map_err(Failure::Runtime)
}
