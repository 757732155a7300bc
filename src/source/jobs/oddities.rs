//! What was not understood is counted when it appears, and not again at every scrape.

use std::collections::BTreeSet;

use crate::metrics::Skips;

const MAX_REMEMBERED: usize = 1000;

/// The oddities of this reading and of the one before.
pub struct Oddities {
    skips: Skips,
    before: BTreeSet<String>,
    now: BTreeSet<String>,
}

impl Oddities {
    pub fn new(skips: Skips) -> Self {
        Self { skips, before: BTreeSet::new(), now: BTreeSet::new() }
    }

    /// The explanation also tells one oddity from another.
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
