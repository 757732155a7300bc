//! A source's health: its series, and one line in the log for each change of state.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{FailedPart, SourceError};
use crate::clock::unix_now;
use crate::io::Pulse;
use crate::metrics::{Samples, Skips, families};
use crate::text::printable;

/// The target of the lines about changes of health, which some commands report in their own way.
pub const HEALTH_LOG: &str = "swarmscope::health";

families! {
    BUILD_INFO: Gauge "swarmscope_build_info" [version] "swarmscope's version.";
    UP: Gauge "swarmscope_source_up" [source]
        "1 if the last read succeeded. Absent for a source that is off or has nothing to read.";
    LAST_SUCCESS: Gauge "swarmscope_source_last_success_timestamp_seconds" [source]
        "When a read last succeeded.";
    DURATION: Gauge "swarmscope_source_duration_seconds" [source] "How long the last read took.";
    ERRORS: Counter "swarmscope_source_errors_total" [source] "Failed reads.";
}

pub struct Health {
    pub skips: Skips,
    pub failed_parts: Mutex<Vec<FailedPart>>,
    state: Mutex<State>,
    pulse: OnceLock<Pulse>,
}

#[derive(Clone)]
pub struct State {
    pub outcome: Result<(), SourceError>,
    pub failing_since: Option<Instant>,
    pub last_success: Option<f64>,
    duration: Duration,
    errors: u64,
}

impl Health {
    pub fn new(source: &'static str) -> Self {
        let state = State {
            outcome: Err(SourceError::Starting),
            failing_since: None,
            last_success: None,
            duration: Duration::ZERO,
            errors: 0,
        };
        Self {
            skips: Skips::new(source),
            failed_parts: Mutex::default(),
            state: Mutex::new(state),
            pulse: OnceLock::new(),
        }
    }

    pub fn source(&self) -> &'static str {
        self.skips.source()
    }

    pub fn state(&self) -> State {
        self.state.lock().clone()
    }

    pub fn watch(&self, pulse: Pulse) {
        self.pulse.set(pulse).ok();
    }

    /// Marks the source as down if its thread is stuck, which that thread cannot do. Returns whether
    /// it did so just now.
    pub fn notice_stall(&self) -> bool {
        let Some(silence) = self.pulse.get().and_then(Pulse::take_stall) else { return false };
        let message = "its files do not answer; check the mount that they are on";
        self.record(Err(SourceError::Failed(message.into())), silence);
        true
    }

    pub fn record(&self, outcome: Result<(), SourceError>, duration: Duration) {
        let mut state = self.state.lock();
        state.duration = duration;
        if matches!(outcome, Err(SourceError::Failed(_))) {
            state.errors += 1;
            state.failing_since.get_or_insert_with(Instant::now);
        } else {
            state.failing_since = None;
        }
        if outcome.is_ok() {
            state.last_success = Some(unix_now());
        }
        if state.outcome != outcome {
            state.outcome = outcome.clone();
            drop(state);
            self.log(&outcome);
        }
    }

    fn log(&self, outcome: &Result<(), SourceError>) {
        let source = self.source();
        match outcome {
            Ok(()) => tracing::info!(target: HEALTH_LOG, "{source}: up"),
            Err(SourceError::Starting) => {}
            Err(SourceError::Absent(why)) => {
                tracing::info!(target: HEALTH_LOG, "{source}: nothing to read: {why}")
            }
            Err(SourceError::Failed(why)) => {
                tracing::warn!(target: HEALTH_LOG, "{source}: {}", printable(why))
            }
        }
    }

    pub fn export(&self, out: &mut Samples) {
        self.skips.export(out);
        let (state, source) = (self.state.lock(), [self.source()]);
        if matches!(state.outcome, Ok(()) | Err(SourceError::Failed(_))) {
            out.push(&UP, &source, state.outcome.is_ok().into());
            out.push_some(&LAST_SUCCESS, &source, state.last_success);
            out.push(&DURATION, &source, state.duration.as_micros() as f64 / 1e6);
            out.push(&ERRORS, &source, state.errors as f64);
        }
    }
}
