//! One collector's health: its two series, and one line in the log for each change of state.

use std::time::Duration;

use super::collector::{CollectorSetup, CollectorSpec, Need, When};
use super::fault::{ReadError, ReadErrorKind};
use crate::metrics::{Samples, families};
use crate::supervisor::{FailedPart, HEALTH_LOG};
use crate::text::printable;

families! {
    SUCCESS: Gauge "node_scrape_collector_success" [collector]
        "1 if the collector succeeded. 0 if it failed, or this machine lacks what it reads.";
    DURATION: Gauge "node_scrape_collector_duration_seconds" [collector]
        "How long the collector took.";
}

/// One collector's health, from its readings so far.
pub struct CollectorHealth {
    row: &'static CollectorSpec,
    has_given_series: bool,
    /// `None` while the collector works, or if it is optional and this machine lacks its files.
    fault: Option<ReadError>,
}

impl CollectorHealth {
    pub fn new(row: &'static CollectorSpec) -> Self {
        Self { row, has_given_series: false, fault: None }
    }

    pub fn export(&self, succeeded: bool, duration: Duration, out: &mut Samples) {
        if self.row.need == Need::Extra {
            return;
        }
        out.push(&SUCCESS, &[self.row.name], succeeded.into());
        out.push(&DURATION, &[self.row.name], duration.as_micros() as f64 / 1e6);
    }

    pub fn record(&mut self, fault: Option<ReadError>, gave_series: bool, setup: &CollectorSetup) {
        self.has_given_series |= gave_series;
        let may_be_absent =
            matches!(self.row.need, Need::Optional | Need::Extra) && !self.has_given_series;
        let fault = fault.filter(|fault| {
            !(may_be_absent && matches!(fault.cause, ReadErrorKind::Missing | ReadErrorKind::Empty))
        });
        let reason =
            fault.as_ref().filter(|fault| fault.cause == ReadErrorKind::Stuck).map(|fault| {
                if fault.is_below(&setup.paths.sysfs) { "sysfs_timeout" } else { "file_timeout" }
            });
        if let Some((reason, fault)) = reason.zip(fault.as_ref()) {
            setup.skips.count(reason, fault.explain(&setup.paths));
        }
        let cause = |fault: &Option<ReadError>| fault.as_ref().map(|fault| fault.cause);
        let has_changed = cause(&fault) != cause(&self.fault);
        self.fault = fault;
        if has_changed {
            match self.failure(setup) {
                Some(FailedPart { why, .. }) => {
                    tracing::warn!(target: HEALTH_LOG, reason, "host: {}", printable(&why))
                }
                None => {
                    tracing::info!(target: HEALTH_LOG, "host: collector {}: recovered", self.row.name)
                }
            }
        }
    }

    pub fn is_working(&self) -> bool {
        self.fault.is_none()
    }

    pub fn failure(&self, setup: &CollectorSetup) -> Option<FailedPart> {
        self.fault.as_ref().map(|fault| FailedPart {
            why: format!("collector {}: {}", self.row.name, fault.explain(&setup.paths)),
            fails_check: self.row.need == Need::Core
                || (fault.cause == ReadErrorKind::Stuck && self.row.when != When::Background),
        })
    }
}
