//! Series up to a limit, with a count of the rest.

use super::{Family, Samples};

/// Collects series up to a limit, and counts the rest.
pub struct Budget {
    pub samples: Samples,
    pub dropped: usize,
    limit: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { samples: Samples::default(), dropped: 0, limit }
    }

    /// How many more series fit under the limit.
    pub fn room(&self) -> usize {
        self.limit - self.samples.len()
    }

    /// Adds a series, or counts it as dropped at the limit. A value of `None` adds nothing.
    pub fn push(
        &mut self,
        family: &'static Family,
        labels: &[&str],
        value: impl Into<Option<f64>>,
    ) {
        match value.into() {
            Some(value) if self.samples.len() < self.limit => {
                self.samples.push(family, labels, value)
            }
            Some(_) => self.dropped += 1,
            None => {}
        }
    }
}
