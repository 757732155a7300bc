//! The state of a run whose files do not say that it has ended.

use super::status::IDLE;
use super::{Run, RunState};
use crate::clock::unix_now;

/// A run counts as stopped after this long without a write, or after `QUIET_ROUNDS` typical rounds
/// if longer.
const MIN_QUIET_SECONDS: f64 = 1800.0;
const QUIET_ROUNDS: f64 = 20.0;

/// Marks the run as running while it is written to, and as stopped after a long silence, unless its
/// files record an end. Returns the Unix time at which to check again if nothing more is written.
pub fn judge(run: &mut Run) -> Option<f64> {
    if run.status.marked_end().is_some() {
        return None;
    }
    let written_at = run.last_progress_at?;
    let timeout = MIN_QUIET_SECONDS.max(QUIET_ROUNDS * run.typical_round_seconds().unwrap_or(0.0));
    let quiet_at = Some(written_at + timeout).filter(|&time| time > unix_now());
    let status = &mut run.status;
    (status.state, status.stop_reason, status.ended_at) = match quiet_at {
        Some(_) => (Some(RunState::Running), "", None),
        None => (Some(RunState::Stopped), IDLE, Some(written_at)),
    };
    quiet_at
}

pub fn is_due(time: Option<f64>) -> bool {
    time.is_some_and(|time| time <= unix_now())
}
