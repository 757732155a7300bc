//! Waits between attempts at something that keeps failing.

use std::time::Duration;

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(30);

/// Gives a longer wait after each failure in a row.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Doubles each time. The jitter keeps a cluster's exporters from retrying in step.
    pub fn next_wait(&mut self) -> Duration {
        let full = FIRST.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        full.mul_f64(1.0 - 0.25 * fastrand::f64())
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_thirty_seconds_and_start_over() {
        let mut backoff = Backoff::default();
        let waits: Vec<_> = (0..100).map(|_| backoff.next_wait()).collect();
        assert!(waits[..5].is_sorted());
        assert!(waits[5..].iter().all(|wait| (22.5..=30.0).contains(&wait.as_secs_f64())));
        backoff.reset();
        assert!(backoff.next_wait() <= FIRST);
    }
}
