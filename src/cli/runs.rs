//! `swarmscope runs`.

use std::process::ExitCode;

use clap::{Arg, ArgMatches};

use super::{logging, stdout, watch};
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::supervisor::HEALTH_LOG;
use crate::views::{run_list, run_table};

pub fn args() -> [Arg; 3] {
    let sort = Arg::new("sort").long("sort").value_name("METRIC");
    [
        sort.help(
            "Show this metric, best first. Add :min or :max where its name does not say which",
        ),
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
        let list =
            run_list::list(&all.runs, matches.get_one::<String>("sort").map(String::as_str))?;
        Ok(if has_failed && list.rows.is_empty() {
            Ok(())
        } else {
            run_table::write(out, &list, stdout::format(matches), screen)
        })
    })
}
