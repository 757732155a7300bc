//! `swarmscope check`.

use std::process::ExitCode;

use super::logging;
use super::stdout::print;
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::gather::THRESHOLD_LOG;
use crate::supervisor::{HEALTH_LOG, SourceError};
use crate::text::printable;

pub fn run(config: Config) -> Result<ExitCode, Failure> {
    logging::start(&config, &[HEALTH_LOG, THRESHOLD_LOG]);
    let app = App::new(config, Purpose::Check)?;
    print(&format!("{:<12} ok\n", "settings"))?;
    let mut status = ExitCode::SUCCESS;
    for health in app.try_sources()?.iter() {
        let verdict = match health.state().outcome {
            Ok(()) | Err(SourceError::Starting) => {
                health.input().map_or("ok".into(), |name| format!("ok: {name}"))
            }
            Err(SourceError::Absent(why)) => format!("nothing to read: {why}"),
            Err(SourceError::Failed(why)) => {
                status = ExitCode::FAILURE;
                format!("FAILED: {}", printable(&why))
            }
        };
        let parts = health.failed_parts.lock();
        if verdict != "ok" || !parts.iter().any(|part| part.fails_check) {
            print(&format!("{:<12} {verdict}\n", health.source()))?;
        }
        for part in parts.iter() {
            if part.fails_check {
                status = ExitCode::FAILURE;
            }
            let verdict = if part.fails_check { "FAILED" } else { "warning" };
            print(&format!("{:<12} {verdict}: {}\n", health.source(), printable(&part.why)))?;
        }
    }
    Ok(status)
}
