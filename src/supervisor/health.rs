//! A source's health: its series, and one line in the log for each change of state.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{FailedPart, SourceError};
use crate::clock::unix_now;
use crate::io::Heartbeat;
use crate::metrics::{Samples, Skips, families};
use crate::model::runs::Feed;
use crate::secrets::redact;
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

/// The health of one input: a manager, a file, a folder, or this machine's host or GPUs.
pub struct Health {
    skips: Skips,
    pub failed_parts: Mutex<Vec<FailedPart>>,
    pub skipped_files: Mutex<Vec<String>>,
    state: Mutex<HealthState>,
    heartbeat: OnceLock<Heartbeat>,
    /// The name of the file or folder, if the source has several.
    input: OnceLock<String>,
    /// The feed that the input writes its runs to, if it has any.
    feed: Option<Feed>,
}

/// A snapshot of a [`Health`].
#[derive(Clone)]
pub struct HealthState {
    pub outcome: Result<(), SourceError>,
    pub failing_since: Option<Instant>,
    pub last_success: Option<f64>,
    duration: Duration,
    errors: u64,
}

/// Every health, in the order of the table of sources. A source with several inputs has several.
#[derive(Clone, Default)]
pub struct Healths(Vec<Arc<Health>>);

impl Healths {
    /// Adds a health for the source that `skips` belongs to.
    pub fn add(&mut self, skips: Skips, feed: Option<Feed>) -> Arc<Health> {
        let state = Mutex::new(HealthState {
            outcome: Err(SourceError::Starting),
            failing_since: None,
            last_success: None,
            duration: Duration::ZERO,
            errors: 0,
        });
        let (failed_parts, skipped_files, heartbeat, input) = Default::default();
        self.0.push(
            Health { skips, failed_parts, skipped_files, state, heartbeat, input, feed }.into(),
        );
        self.0[self.0.len() - 1].clone()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Health>> {
        self.0.iter()
    }

    /// Each source with the state of its least healthy input.
    pub fn by_source(&self) -> impl Iterator<Item = (&Skips, HealthState)> {
        self.0.chunk_by(|a, b| a.source() == b.source()).filter_map(|inputs| {
            let state = inputs.iter().map(|input| input.state()).reduce(HealthState::worse)?;
            Some((&inputs[0].skips, state))
        })
    }

    /// Marks each input whose thread is stuck as down, since that thread cannot do so itself.
    pub fn notice_stalls(&self) {
        for health in &self.0 {
            let Some(silence) = health.heartbeat.get().and_then(Heartbeat::take_stall) else {
                continue;
            };
            let message = "reading its files has stalled; check the mount that they are on";
            health.feed.as_ref().inspect(|feed| feed.lock().withdraw_live());
            health.record(Err(SourceError::Failed(message.into())), silence);
        }
    }

    pub fn export(&self, out: &mut Samples) {
        for (skips, state) in self.by_source() {
            skips.export(out);
            let source = [skips.source()];
            if matches!(state.outcome, Ok(()) | Err(SourceError::Failed(_))) {
                out.push(&UP, &source, state.outcome.is_ok().into());
                out.push_some(&LAST_SUCCESS, &source, state.last_success);
                out.push(&DURATION, &source, state.duration.as_micros() as f64 / 1e6);
                out.push(&ERRORS, &source, state.errors as f64);
            }
        }
    }
}

impl HealthState {
    fn worse(self, other: Self) -> Self {
        let trouble = |state: &Self| match state.outcome {
            Err(SourceError::Absent(_)) => 0,
            Ok(()) => 1,
            Err(SourceError::Starting) => 2,
            Err(SourceError::Failed(_)) => 3,
        };
        let errors = self.errors + other.errors;
        Self { errors, ..if trouble(&other) > trouble(&self) { other } else { self } }
    }
}

impl Health {
    pub fn source(&self) -> &'static str {
        self.skips.source()
    }

    pub fn gives_runs(&self) -> bool {
        self.feed.is_some()
    }

    pub fn state(&self) -> HealthState {
        self.state.lock().clone()
    }

    pub fn watch(&self, heartbeat: Heartbeat) {
        self.heartbeat.set(heartbeat).ok();
    }

    pub fn input(&self) -> Option<&str> {
        self.input.get().map(String::as_str)
    }

    pub fn name_input(&self, name: &str) {
        self.input.set(printable(name)).ok();
    }

    pub fn record(&self, mut outcome: Result<(), SourceError>, duration: Duration) {
        let mut state = self.state.lock();
        if state.outcome != outcome
            && let Err(SourceError::Failed(why) | SourceError::Absent(why)) = &mut outcome
        {
            *why = redact(why).into_owned();
        }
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
            Ok(()) => match self.input.get() {
                Some(input) => tracing::info!(target: HEALTH_LOG, "{source}: {input} is up"),
                None => tracing::info!(target: HEALTH_LOG, "{source}: up"),
            },
            Err(SourceError::Starting) => {}
            Err(SourceError::Absent(why)) => {
                tracing::info!(target: HEALTH_LOG, "{source}: nothing to read: {why}")
            }
            Err(SourceError::Failed(why)) => {
                tracing::warn!(target: HEALTH_LOG, "{source}: {}", printable(why))
            }
        }
    }
}
