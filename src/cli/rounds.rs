//! `swarmscope rounds`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches};

use super::{logging, stdout, watch};
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::model::runs::{Run, choose_runs};
use crate::supervisor::HEALTH_LOG;
use crate::text::printable;
use crate::views::rounds;

pub fn args() -> [Arg; 4] {
    let run = Arg::new("run").long("run").value_name("RUN");
    [
        run.help("Only this run: its id, the start of its id, or its name"),
        Arg::new("partial")
            .long("partial")
            .action(ArgAction::SetTrue)
            .help("Also print runs that a limit has thinned or cut, in place of failing"),
        stdout::format_arg(),
        watch::arg(),
    ]
}

pub fn run(config: Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let watches = matches.get_flag("watch");
    logging::start(&config, if watches { &[] } else { &[HEALTH_LOG] });
    let sources = App::follow(config, Purpose::Rounds { watches })?;
    let (part, takes_partial) = (rounds::Part::all(), watches || matches.get_flag("partial"));
    // Why runs are incomplete. Each reason is told once, however often the view is drawn.
    let reasons = RefCell::new(BTreeSet::new());
    let status = watch::show(&sources, watches, |out, mut screen, has_failed| {
        let all = sources.runs.snapshot();
        let mut runs: Vec<&Run> = all.runs.iter().map(|run| &**run).collect();
        if let Some(wanted) = matches.get_one::<String>("run") {
            runs = choose_runs(&runs, wanted, |run| (&run.id, &run.status.name))?;
        }
        // A screen that is redrawn has room for only so many, and active runs come first.
        screen.filter(|_| watches).inspect(|screen| runs.truncate((screen.height / 7).max(1)));
        let incomplete = Vec::from_iter(runs.iter().filter_map(|run| part.why_incomplete(run)));
        if !takes_partial {
            runs.retain(|run| part.why_incomplete(run).is_none());
        }
        let is_empty_failure = runs.is_empty() && (has_failed || !incomplete.is_empty());
        for why in incomplete {
            if let Some(screen) = screen.as_mut().filter(|_| watches) {
                // On a screen that is redrawn, the log's lines would be drawn over.
                screen.height = screen.height.saturating_sub(1);
                if let Err(error) = writeln!(out, "{}", printable(&why)) {
                    return Ok(Err(error));
                }
            } else if reasons.borrow_mut().insert(why.clone()) && takes_partial {
                tracing::warn!("{}", printable(&why));
            }
        }
        Ok(match is_empty_failure {
            true => Ok(()),
            false => rounds::write(out, &runs, &part, stdout::format(matches), screen),
        })
    })?;
    let reasons = reasons.into_inner();
    let Some(first) = reasons.first().filter(|_| !takes_partial) else { return Ok(status) };
    let left_out = match reasons.len() {
        1 => "It is not printed".to_owned(),
        count => format!("{count} such runs are not printed"),
    };
    Err(Failure::Runtime(format!("{first}. {left_out}; add --partial to print what is left")))
}
