//! `swarmscope rounds`.

use std::process::ExitCode;

use clap::{Arg, ArgMatches};

use super::{logging, stdout, watch};
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::model::runs::{Run, choose_runs};
use crate::supervisor::HEALTH_LOG;
use crate::views::rounds;

pub fn args() -> [Arg; 3] {
    let run = Arg::new("run").long("run").value_name("RUN");
    [
        run.help("Only this run: its id, the start of its id, or its name"),
        stdout::format_arg(),
        watch::arg(),
    ]
}

pub fn run(config: Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let watches = matches.get_flag("watch");
    logging::start(&config, if watches { &[] } else { &[HEALTH_LOG] });
    let sources = App::follow(config, Purpose::Rounds { watches })?;
    watch::show(&sources, watches, |out, screen, has_failed| {
        let all = sources.runs.snapshot();
        let mut runs: Vec<&Run> = all.runs.iter().map(|run| &**run).collect();
        if let Some(wanted) = matches.get_one::<String>("run") {
            runs = choose_runs(&runs, wanted, |run| (&run.id, &run.status.name))?;
        }
        // A screen that is redrawn has room for only so many, and active runs come first.
        screen.filter(|_| watches).inspect(|screen| runs.truncate((screen.height / 7).max(1)));
        Ok(if has_failed && runs.is_empty() {
            Ok(())
        } else {
            rounds::write(out, &runs, &rounds::Part::all(), stdout::format(matches), screen)
        })
    })
}
