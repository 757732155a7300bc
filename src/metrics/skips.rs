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

#[derive(Clone)]
pub struct Skips {
    source: &'static str,
    counts: Arc<Mutex<BTreeMap<&'static str, u64>>>,
}

impl Skips {
    pub fn new(source: &'static str) -> Self {
        Self { source, counts: Arc::default() }
    }

    pub fn source(&self) -> &'static str {
        self.source
    }

    pub fn add(&self, reason: &'static str, explanation: impl Display) {
        let mut counts = self.counts.lock();
        let count = counts.entry(reason).or_default();
        *count += 1;
        if *count == 1 {
            drop(counts);
            let explanation = printable(&explanation.to_string());
            tracing::warn!(reason, "{}: {explanation}", self.source);
        }
    }

    pub fn export(&self, out: &mut Samples) {
        for (reason, count) in self.counts.lock().iter() {
            out.push(&SKIPPED, &[self.source, reason], *count as f64);
        }
    }
}
