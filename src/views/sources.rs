//! How each source is doing.

use serde::Serialize;

use crate::metrics::Skipped;
use crate::supervisor::{Healths, SourceError};

/// A source's state, with the cause and remedy of its trouble.
#[derive(Serialize)]
pub struct SourceState {
    source: &'static str,
    state: &'static str,
    message: Option<String>,
    last_success: Option<f64>,
    gives_runs: bool,
    /// Messages about parts of the source that fail while the rest works.
    warnings: Vec<String>,
    skipped: Vec<Skipped>,
}

pub fn list(healths: &Healths) -> Vec<SourceState> {
    healths.notice_stalls();
    let states = healths.by_source().map(|(skips, health)| {
        let (state, message) = match health.outcome {
            Ok(()) => ("up", None),
            Err(SourceError::Starting) => ("starting", None),
            Err(SourceError::Absent(why)) => ("absent", Some(why)),
            Err(SourceError::Failed(why)) => ("down", Some(why)),
        };
        let inputs = || healths.iter().filter(|input| input.source() == skips.source());
        let failed_parts = inputs().flat_map(|input| input.failed_parts.lock().clone());
        SourceState {
            source: skips.source(),
            state,
            message,
            last_success: health.last_success,
            gives_runs: inputs().any(|input| input.gives_runs()),
            warnings: failed_parts.map(|part| part.why).collect(),
            skipped: skips.list(),
        }
    });
    states.collect()
}
