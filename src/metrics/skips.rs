//! What a bound or bad input leaves out is counted, and logged once per reason.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Samples, families};
use crate::text::printable;

families! {
    SKIPPED: Counter "swarmscope_skipped_total" [source, reason]
        "Items left out because they were unreadable or past a limit. The log explains the first.";
}

/// One source's shared counts of what it left out, by reason.
#[derive(Clone)]
pub struct Skips {
    source: &'static str,
    counts: Arc<Mutex<BTreeMap<&'static str, u64>>>,
    is_muted: bool,
}

impl Skips {
    pub fn new(source: &'static str) -> Self {
        Self { source, counts: Arc::default(), is_muted: false }
    }

    /// For a trial reading, whose trouble is neither logged nor added to these counts.
    pub fn muted(&self) -> Self {
        Self { is_muted: true, ..Self::new(self.source) }
    }

    pub fn source(&self) -> &'static str {
        self.source
    }

    pub fn add(&self, reason: &'static str, explanation: impl Display) {
        if self.count(reason) == 1 && !self.is_muted {
            let explanation = printable(&explanation.to_string());
            tracing::warn!(reason, "{}: {explanation}", self.source);
        }
    }

    /// Counts without a line in the log, for a caller that writes its own. Returns the new count.
    pub fn count(&self, reason: &'static str) -> u64 {
        *self.counts.lock().entry(reason).and_modify(|count| *count += 1).or_insert(1)
    }

    pub fn export(&self, out: &mut Samples) {
        for (reason, count) in self.counts.lock().iter() {
            out.push(&SKIPPED, &[self.source, reason], *count as f64);
        }
    }
}
