//! Counts each problem once when it appears, and not again at every scrape.

use std::collections::BTreeSet;

use crate::metrics::Skips;

const MAX_REMEMBERED: usize = 1000;

/// The problems found in this reading and in the previous one.
pub struct ProblemLog {
    skips: Skips,
    before: BTreeSet<String>,
    now: BTreeSet<String>,
}

impl ProblemLog {
    pub fn new(skips: Skips) -> Self {
        Self { skips, before: BTreeSet::new(), now: BTreeSet::new() }
    }

    /// Reports a problem if it is new. Problems with the same explanation count as one.
    pub fn note(&mut self, reason: &'static str, explanation: String) {
        if self.now.len() < MAX_REMEMBERED && !self.now.contains(&explanation) {
            if !self.before.contains(&explanation) {
                self.skips.add(reason, &explanation);
            }
            self.now.insert(explanation);
        }
    }

    pub fn begin_reading(&mut self) {
        self.before = std::mem::take(&mut self.now);
    }
}
