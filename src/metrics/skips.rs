//! Counts the items skipped because of a limit or bad input, and logs the first for each reason.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

use super::{Samples, families};
use crate::secrets::redact;
use crate::text::printable;

families! {
    SKIPPED: Counter "swarmscope_skipped_total" [source, reason]
        "Items left out because they were unreadable or past a limit. The log explains the first.";
}

const LONGEST_MESSAGE: usize = 1000;

/// The count of items skipped for one reason.
#[derive(Clone, Serialize)]
pub struct Skipped {
    reason: &'static str,
    count: u64,
    /// The explanation of the first skipped item.
    message: String,
}

/// One source's shared counts of what it left out, by reason.
#[derive(Clone)]
pub struct Skips {
    source: &'static str,
    counts: Arc<Mutex<BTreeMap<&'static str, Skipped>>>,
    is_muted: bool,
}

impl Skips {
    pub fn new(source: &'static str) -> Self {
        Self { source, counts: Arc::default(), is_muted: false }
    }

    /// A separate, silent counter for a trial read, whose skips are neither logged nor added to these counts.
    pub fn muted(&self) -> Self {
        Self { is_muted: true, ..Self::new(self.source) }
    }

    pub fn source(&self) -> &'static str {
        self.source
    }

    pub fn add(&self, reason: &'static str, explanation: impl Display) {
        if self.count(reason, &explanation) == 1 && !self.is_muted {
            let explanation = printable(&explanation.to_string());
            tracing::warn!(reason, "{}: {explanation}", self.source);
        }
    }

    /// Counts without a line in the log, for a caller that writes its own. Returns the new count.
    pub fn count(&self, reason: &'static str, explanation: impl Display) -> u64 {
        let mut counts = self.counts.lock();
        let skipped = counts.entry(reason).or_insert_with(|| {
            let explanation = explanation.to_string();
            let message = printable(&format!("{:.LONGEST_MESSAGE$}", redact(&explanation)));
            Skipped { reason, count: 0, message }
        });
        skipped.count += 1;
        skipped.count
    }

    pub fn list(&self) -> Vec<Skipped> {
        self.counts.lock().values().cloned().collect()
    }

    pub fn export(&self, out: &mut Samples) {
        for Skipped { reason, count, .. } in self.counts.lock().values() {
            out.push(&SKIPPED, &[self.source, reason], *count as f64);
        }
    }
}
