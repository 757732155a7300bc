//! `swarmscope why --pid`, and the fallback of `why` to this machine's processes.

use std::io::Write;
use std::process::ExitCode;

use clap::ArgMatches;
use serde::Serialize;

use super::stdout;
use crate::app::Failure;
use crate::attach;
use crate::config::Config;
use crate::output::{Cell, write_table};

#[derive(Serialize)]
struct ListedJob {
    pid: u32,
    script: String,
    ranks: usize,
}

pub fn explain(config: &Config, pid: u32, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let hang_after = config
        .given
        .contains_key("ranks.hang-after")
        .then_some(config.ranks.hang_after.as_secs_f64());
    let report = attach::explain(pid, hang_after).map_err(Failure::Runtime)?;
    stdout::json_or_text(matches, &report, |out, screen| report.write(out, screen))
}

/// `None` if the user has no training job on this machine.
pub fn explain_own_jobs(
    config: &Config,
    matches: &ArgMatches,
) -> Result<Option<ExitCode>, Failure> {
    let listed = |job: attach::FoundJob| ListedJob {
        pid: job.leader().pid,
        script: job.script(),
        ranks: job.ranks.len(),
    };
    let status = match &Vec::from_iter(attach::own_jobs().into_iter().map(listed))[..] {
        [] => return Ok(None),
        [only] => {
            writeln!(
                std::io::stderr(),
                "swarmscope: reading your only training job here, process {}",
                only.pid
            )
            .ok();
            explain(config, only.pid, matches)
        }
        jobs => stdout::json_or_text(matches, &serde_json::json!({"jobs": jobs}), |out, screen| {
            writeln!(
                out,
                "You have {} training jobs here. `swarmscope why --pid PID` explains one.\n",
                jobs.len()
            )?;
            let rows = jobs.iter().map(|job| {
                vec![
                    Cell::Integer(job.pid.into()),
                    Cell::Text(&job.script),
                    Cell::Integer(job.ranks as i64),
                ]
            });
            write_table(
                out,
                [["pid", "script", "ranks"].map(Cell::Text).to_vec()].into_iter().chain(rows),
                screen,
            )
        }),
    };
    status.map(Some)
}
