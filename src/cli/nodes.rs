//! `swarmscope nodes`.

use std::process::ExitCode;

use clap::{Arg, ArgMatches};

use super::{logging, stdout, watch};
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::supervisor::HEALTH_LOG;
use crate::views::nodes;

pub fn args() -> [Arg; 2] {
    [stdout::format_arg(), watch::arg()]
}

pub fn run(config: Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let watches = matches.get_flag("watch");
    logging::start(&config, if watches { &[] } else { &[HEALTH_LOG] });
    let sources = App::follow(config, Purpose::Nodes { watches })?;
    watch::show(&sources, watches, |out, screen, has_failed| {
        let nodes = nodes::list(&sources.runs.snapshot(), &sources.batch);
        Ok(if has_failed && nodes.is_empty() {
            Ok(())
        } else {
            nodes::write(out, &nodes, stdout::format(matches), screen)
        })
    })
}
