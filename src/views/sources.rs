//! How each source is doing.

use serde::Serialize;

use crate::supervisor::{Healths, SourceError};

/// A source's state, with the cause and remedy of its trouble.
#[derive(Serialize)]
pub struct SourceState {
    source: &'static str,
    state: &'static str,
    message: Option<String>,
    last_success: Option<f64>,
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
        SourceState { source: skips.source(), state, message, last_success: health.last_success }
    });
    states.collect()
}
