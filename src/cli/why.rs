//! `swarmscope why`.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgMatches};

use super::exporter::{Exporter, PrintoutError};
use super::{logging, stdout, terminal, watch};
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::http::WhyRequest;
use crate::io::Heartbeat;
use crate::metrics::Skips;
use crate::model::ranks::JobDiagnosis;
use crate::model::runs::{Run, choose_runs};
use crate::source::ranks::{self, Catalog, JobReader, Reach};
use crate::supervisor::HEALTH_LOG;
use crate::why::{Account, ComparedRun, Explanation, Prometheus, RunDifference};

pub fn args() -> Vec<Arg> {
    let option = |name, value| Arg::new(name).long(name).value_name(value);
    vec![
        option("run", "RUN").help("In place of the newest run: an id, the start of one, or a name"),
        option("against", "RUN").help("Say what has changed since this run"),
        #[cfg(target_os = "linux")]
        option("pid", "PID")
            .help("Explain a running Python job that has no probe, by its launcher or any rank")
            .value_parser(clap::value_parser!(u32))
            .conflicts_with_all(["run", "against"]),
        format_arg(),
    ]
}

pub fn format_arg() -> Arg {
    stdout::format_arg().value_parser(["table", "json"]).help("json keeps every digit")
}

/// The run that was asked about.
enum FoundRun {
    Job(Arc<JobDiagnosis>),
    /// The account, and the run from its source unless only Prometheus was asked.
    Run(Box<Account>, Option<Arc<Run>>),
}

/// Why there is no answer.
enum NoAnswer {
    /// No source was given, and the default Prometheus gave no answer.
    NothingToAsk(String),
    Failed(Failure),
}

impl From<Failure> for NoAnswer {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<NoAnswer> for Failure {
    fn from(none: NoAnswer) -> Self {
        match none {
            NoAnswer::NothingToAsk(why) => Self::Runtime(why),
            NoAnswer::Failed(failure) => failure,
        }
    }
}

impl FoundRun {
    fn into_compared(self) -> ComparedRun {
        match self {
            Self::Job(judged) => ComparedRun::of_job(judged),
            Self::Run(account, run) => ComparedRun::of_run(*account, run.as_deref()),
        }
    }
}

pub fn run(config: Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    logging::start(&config, &[HEALTH_LOG]);
    #[cfg(target_os = "linux")]
    if let Some(&pid) = matches.get_one("pid") {
        return super::attach::explain(&config, pid, matches);
    }
    let [wanted, against] =
        ["run", "against"].map(|name| matches.get_one::<String>(name).map(String::as_str));
    let answer = match find_answer(config.clone(), wanted) {
        Err(NoAnswer::NothingToAsk(why)) if against.is_none() => {
            return explain_without_prometheus(&config, wanted, why, matches);
        }
        answer => answer?,
    };
    if against.is_some() {
        let old = find_answer(config, against)?;
        let comparison = RunDifference::new(answer.into_compared(), old.into_compared())
            .map_err(Failure::Settings)?;
        return stdout::json_or_text(matches, &comparison, |out, screen| {
            comparison.write(out, screen)
        });
    }
    let explanation = match answer {
        FoundRun::Job(ref judged) => Explanation::of_job(judged),
        FoundRun::Run(account, _) => Explanation { account: *account, job: None },
    };
    stdout::to_stdout(|out| explanation.write(out, stdout::format(matches), terminal::screen()))?;
    Ok(ExitCode::SUCCESS)
}

/// Tries the user's own jobs on this machine, and then a running exporter. `refusal` is Prometheus's.
fn explain_without_prometheus(
    config: &Config,
    wanted: Option<&str>,
    mut refusal: String,
    matches: &ArgMatches,
) -> Result<ExitCode, Failure> {
    #[cfg(target_os = "linux")]
    if wanted.is_none() {
        if let Some(status) = super::attach::explain_own_jobs(config, matches)? {
            return Ok(status);
        }
        refusal = format!(
            "no training job of yours runs on this machine, and {refusal}. `why --pid PID` explains any Python process"
        );
    }
    let exporter = Exporter::new(config)?;
    let request = WhyRequest {
        format: stdout::format(matches),
        run: wanted.map(str::to_owned),
        width: terminal::screen().map(|screen| screen.width),
    };
    let mut reply = exporter.ask_why(&request).map_err(|error| match error {
        PrintoutError::Unavailable(_) => Failure::Runtime(refusal),
        PrintoutError::BadRequest(why) => Failure::Runtime(why),
    })?;
    let mut error = reply.error.take();
    stdout::to_stdout(|out| {
        exporter.copy(reply, out).unwrap_or_else(|why| {
            error = Some(why);
            Ok(())
        })
    })?;
    error.map_or(Ok(ExitCode::SUCCESS), |why| Err(Failure::Runtime(why)))
}

/// Uses only Prometheus if its address is given. Otherwise tries the ranks folder, then the other sources,
/// and prefers the default Prometheus's account of the same run.
fn find_answer(mut config: Config, wanted: Option<&str>) -> Result<FoundRun, NoAnswer> {
    let from_prometheus = |config: &Config| {
        let account =
            ask_prometheus(config, async |prometheus| Account::read(prometheus, wanted).await);
        account.map(|account| FoundRun::Run(account.into(), None))
    };
    if config.given.contains_key("prometheus.address") {
        return Ok(from_prometheus(&config)?);
    }
    let names_prometheus = config.given.keys().any(|name| name.starts_with("prometheus."));
    let mut first_failure = None;
    if let Some(root) = config.ranks.folder.take() {
        match read_ranks(&root, wanted, config.ranks.hang_after.as_secs_f64()) {
            Ok(judged) => return Ok(FoundRun::Job(judged.into())),
            Err(why) => first_failure = Some(Failure::Runtime(why)),
        }
    }
    match ask_sources(config.clone(), wanted) {
        Ok(Some((own, run))) => {
            let has_unique_id = config.given.contains_key(&*format!("{}.address", run.source()));
            let known = ask_prometheus(&config, async |prometheus| {
                Account::read_same_run(prometheus, &run, has_unique_id).await
            });
            Ok(FoundRun::Run(known.ok().flatten().unwrap_or(own).into(), Some(run)))
        }
        Ok(None) => match first_failure {
            Some(failure) => Err(failure.into()),
            None => from_prometheus(&config).map_err(|failure| match failure {
                Failure::Runtime(why) if !names_prometheus => NoAnswer::NothingToAsk(why),
                failure => failure.into(),
            }),
        },
        // A manager drops old runs but has unique ids, so Prometheus can be asked by id. File run ids may
        // collide.
        Err(failure) => {
            let is_manager = ["manta.address", "flower.address"]
                .iter()
                .any(|flag| config.given.contains_key(*flag));
            let known = wanted.filter(|_| is_manager).and_then(|_| from_prometheus(&config).ok());
            Ok(known.ok_or(first_failure.unwrap_or(failure))?)
        }
    }
}

fn read_ranks(root: &Path, wanted: Option<&str>, hang_after: f64) -> Result<JobDiagnosis, String> {
    let mut catalog = Catalog::new(root.to_owned());
    catalog.refresh(&Heartbeat::default()).map_err(|error| ranks::explain(root, &error))?;
    let mut runs: Vec<_> = catalog.runs().map(|run| (run.folder.run_id(), run)).collect();
    // Anybody can add a run to a shared folder, so the user's own runs come first, except for root.
    let user = ranks::own_user();
    runs.sort_by_key(|(_, run)| (user != 0 && run.folder.owner != user, !run.is_locked));
    let mut runs: Vec<_> = runs.iter().collect();
    let denied = catalog.denied().map(|why| format!("; also, this user {why}")).unwrap_or_default();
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

pub fn ask_prometheus<T>(
    config: &Config,
    ask: impl AsyncFn(&Prometheus) -> Result<T, String>,
) -> Result<T, Failure> {
    let endpoint = config.prometheus.resolve(Some("PROMETHEUS_TOKEN"), 9090);
    let endpoint = endpoint.map_err(Failure::Settings)?.expect("the address has a default");
    let prometheus = Prometheus::new(endpoint).map_err(Failure::Settings)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(ask(&prometheus)).map_err(Failure::Runtime)
}
