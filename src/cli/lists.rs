//! `swarmscope runs`, `rounds` and `nodes`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches};

use super::exporter::{Exporter, PrintoutError};
use super::{logging, stdout, terminal, watch};
use crate::app::{App, Failure, Following, Purpose};
use crate::config::Config;
use crate::output::Screen;
use crate::supervisor::HEALTH_LOG;
use crate::text::printable;
use crate::views::printout::{ListKind, Printout, PrintoutRequest};

fn run_arg() -> Arg {
    let help = "Only this run: its id or name, the start of its id, or the end of either after a /";
    Arg::new("run").long("run").value_name("RUN").help(help)
}

fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

pub fn runs_args() -> [Arg; 5] {
    let help = "Show this metric, best first. Add :min or :max where its name does not say which";
    [
        Arg::new("sort").long("sort").value_name("METRIC").help(help),
Arg::new("group-by").long("group-by").value_name("NAME[,NAME]").help("A row for each setting of these hyperparameters, with its runs' count, mean and standard deviation"),
Arg::new("target").long("target").value_name("METRIC=VALUE").help("Add the rounds, time and bytes that each run took to reach this value"),
        stdout::format_arg(),
        watch::arg(),
    ]
}

pub fn rounds_args() -> [Arg; 6] {
    [
        run_arg(),
        switch("participants", "A row for each participant in each round, with its values and times"),
        switch("spread", "A row for each metric in each round, with its means, extremes and worst-off participant")
            .conflicts_with("participants"),
        switch("partial", "Also print runs that a limit has thinned or cut, in place of failing"),
        stdout::format_arg(),
        watch::arg(),
    ]
}

pub fn nodes_args() -> [Arg; 3] {
    [run_arg(), stdout::format_arg(), watch::arg()]
}

pub fn run(config: Config, view: ListKind, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    // Each of the commands has only some of the options.
    let is_set = |name| matches.try_get_one::<bool>(name).is_ok_and(|set| set == Some(&true));
    let text = |name| matches.try_get_one::<String>(name).ok().flatten().cloned();
    let watches = is_set("watch");
    let request = PrintoutRequest {
        view: match view {
            _ if is_set("participants") => ListKind::Participants,
            _ if is_set("spread") => ListKind::Spread,
            view => view,
        },
        format: stdout::format(matches),
        run: text("run"),
        sort: text("sort"),
        group_by: text("group-by"),
        target: text("target"),
        partial: watches || is_set("partial"),
        watch: watches,
        width: None,
        height: None,
    };
    logging::start(&config, if watches { &[] } else { &[HEALTH_LOG] });
    let purpose = if view == ListKind::Nodes {
        Purpose::Nodes { watches }
    } else {
        Purpose::Rounds { watches }
    };
    match App::follow_any(config.clone(), purpose)? {
        Some(sources) => {
            watch::wait_for_first_reading(&sources);
            show(watches, |out, screen| {
                from_sources(&sources, sized(&request, screen), out, screen)
            })
        }
        None => {
            let exporter = Exporter::new(&config)?;
            show(watches, |out, screen| {
                from_exporter(&exporter, &sized(&request, screen), purpose, out)
            })
        }
    }
}

fn sized(request: &PrintoutRequest, screen: Option<Screen>) -> PrintoutRequest {
    PrintoutRequest {
        width: screen.map(|own| own.width),
        height: screen.map(|own| own.height),
        ..request.clone()
    }
}

/// The error and the warnings that accompany a list.
#[derive(Default)]
struct ListNotices {
    error: Option<Failure>,
    warnings: Vec<String>,
}

fn from_sources(
    sources: &Following,
    request: PrintoutRequest,
    out: &mut dyn Write,
    screen: Option<Screen>,
) -> io::Result<ListNotices> {
    let (failure, watches) = (sources.failure(), request.watch);
    let printout = match Printout::new(request, sources.runs.snapshot(), &sources.batch) {
        Ok(printout) => printout,
        Err(why) => {
            return Ok(ListNotices {
                error: Some(Failure::Runtime(failure.unwrap_or(why))),
                warnings: Vec::new(),
            });
        }
    };
    let error = failure.or(printout.shortfall());
    if watches || error.is_none() || !printout.is_empty() {
        printout.write(out, screen)?;
    }
    Ok(ListNotices { error: error.map(Failure::Runtime), warnings: printout.warnings() })
}

fn from_exporter(
    exporter: &Exporter,
    request: &PrintoutRequest,
    purpose: Purpose,
    out: &mut dyn Write,
) -> io::Result<ListNotices> {
    let failed = |error| Ok(ListNotices { error: Some(error), warnings: Vec::new() });
    match exporter.ask(request) {
        Ok(mut reply) => {
            let (error, warning) = (reply.error.take(), reply.warning.take());
            match exporter.copy(reply, out) {
                Ok(written) => written?,
                Err(why) => return failed(Failure::Runtime(why)),
            }
            Ok(ListNotices {
                error: error.map(Failure::Runtime),
                warnings: Vec::from_iter(warning),
            })
        }
        Err(PrintoutError::BadRequest(why)) => failed(Failure::Runtime(why)),
        Err(PrintoutError::Unavailable(why)) => failed(Failure::Settings(format!(
            "no source is given, and {why}; pass one of {}",
            purpose.flags().join(", ")
        ))),
    }
}

fn show(
    watches: bool,
    draw: impl Fn(&mut dyn Write, Option<Screen>) -> io::Result<ListNotices>,
) -> Result<ExitCode, Failure> {
    if watches {
        return redraw(draw);
    }
    let mut notices = ListNotices::default();
    stdout::to_stdout(|out| draw(out, terminal::screen()).map(|found| notices = found))?;
    if let Some(error) = notices.error {
        return Err(error);
    }
    notices.warnings.iter().for_each(|why| tracing::warn!("{}", printable(why)));
    Ok(ExitCode::SUCCESS)
}

fn redraw(
    draw: impl Fn(&mut dyn Write, Option<Screen>) -> io::Result<ListNotices>,
) -> Result<ExitCode, Failure> {
    // Fail at once if there is neither a source nor an exporter to watch.
    if let Some(error @ Failure::Settings(_)) = draw(&mut io::sink(), terminal::screen())?.error {
        return Err(error);
    }
    let (mut logged, mut notice_lines) = (BTreeSet::new(), 0);
    watch::repeat(|out, screen| {
        let mut list = Vec::new();
        let shorter =
            |own: Screen| Screen { height: own.height.saturating_sub(notice_lines), ..own };
        let ListNotices { error, warnings } = draw(&mut list, screen.map(shorter))?;
        if screen.is_some() {
            // Log lines would be overwritten by the next redraw, so print these as part of the frame.
            let error = error.map(|(Failure::Runtime(why) | Failure::Settings(why))| why);
            let lines = Vec::from_iter(error.into_iter().chain(warnings));
            notice_lines = lines.len();
            lines.iter().try_for_each(|why| writeln!(out, "{}", printable(why)))?;
        } else {
            let new = warnings.into_iter().filter(|why| logged.insert(why.clone()));
            new.for_each(|why| tracing::warn!("{}", printable(&why)));
        }
        out.write_all(&list)
    })
}
