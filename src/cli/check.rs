//! `swarmscope check`.

use std::process::ExitCode;
use std::sync::Arc;

use super::logging;
use super::stdout::print;
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::gather::THRESHOLD_LOG;
use crate::model::faults::Severity;
use crate::model::runs::{Run, ValueTally};
use crate::secrets::redact;
use crate::supervisor::{HEALTH_LOG, SourceError};
use crate::text::printable;
use crate::units::counted;

const MAX_REMARKS: usize = 20;

pub fn run(config: Config) -> Result<ExitCode, Failure> {
    logging::start(&config, &[HEALTH_LOG, THRESHOLD_LOG]);
    let app = App::new(config, Purpose::Check)?;
    print(&format!("{:<12} ok\n", "settings"))?;
    let mut status = ExitCode::SUCCESS;
    let (sources, faults) = app.try_sources()?;
    let runs = sources.runs.snapshot().runs;
    let mut healths = sources.healths.iter().peekable();
    while let Some(health) = healths.next() {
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
        let mut notes =
            Vec::from_iter(health.skipped_files.lock().iter().map(|why| format!("skipped: {why}")));
        if healths.peek().is_none_or(|next| next.source() != health.source()) {
            notes.extend(balance(
                runs.iter().filter(|run| run.is_log && run.source() == health.source()),
            ));
        }
        notes.iter().try_for_each(|note| {
            print(&format!("{:<12} {}\n", health.source(), printable(&redact(note))))
        })?;
    }
    Ok(status)
}

/// A line with the value counts of all runs, then one for each run that has many values set aside.
fn balance<'a>(runs: impl Iterator<Item = &'a Arc<Run>>) -> Vec<String> {
    let (mut total, mut count, mut remarks) = (ValueTally::default(), 0, Vec::new());
    for run in runs {
        total += run.balance();
        count += 1;
        remarks.extend(run.set_aside_remark().map(|remark| format!("in run {}, {remark}", run.id)));
    }
    remarks.sort();
    let sum = (count > 0).then(|| format!("{}, {total}", counted(count, "run")));
    sum.into_iter().chain(remarks.into_iter().take(MAX_REMARKS)).collect()
}
