//! `swarmscope check`.

use std::process::ExitCode;

use super::logging;
use super::stdout::print;
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::gather::THRESHOLD_LOG;
use crate::model::faults::Severity;
use crate::supervisor::{HEALTH_LOG, SourceError};
use crate::text::printable;

pub fn run(config: Config) -> Result<ExitCode, Failure> {
    logging::start(&config, &[HEALTH_LOG, THRESHOLD_LOG]);
    let app = App::new(config, Purpose::Check)?;
    print(&format!("{:<12} ok\n", "settings"))?;
    let mut status = ExitCode::SUCCESS;
    let (healths, faults) = app.try_sources()?;
    for health in healths.iter() {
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
        let faults = Vec::from_iter(faults.iter().filter(|f| f.kind.source() == health.source()));
        let is_sound = !parts.iter().any(|part| part.fails_check)
            && faults.iter().all(|fault| fault.kind.severity == Severity::Info);
        if !verdict.starts_with("ok") || is_sound {
            print(&format!("{:<12} {verdict}\n", health.source()))?;
        }
        let of_parts = parts.iter().map(|part| (part.fails_check, part.why.clone()));
        let of_faults =
            faults.iter().map(|f| (f.kind.severity == Severity::Critical, f.to_string()));
        for (fails, why) in of_parts.chain(of_faults) {
            if fails {
                status = ExitCode::FAILURE;
            }
            let verdict = if fails { "FAILED" } else { "warning" };
            print(&format!("{:<12} {verdict}: {}\n", health.source(), printable(&why)))?;
        }
    }
    Ok(status)
}
