//! Spacing for a repeated call, so that a slow one never keeps a manager busy.

use std::time::{Duration, Instant};

const LONGEST_PLAIN_WAIT: Duration = Duration::from_secs(30);

/// Says when a repeated call is next due, from how long it has been taking.
pub struct Pace {
    least_wait: Duration,
    due_at: Instant,
    previous_cost: Duration,
}

impl Pace {
    pub fn at_least(least_wait: Duration) -> Self {
        Self { least_wait, due_at: Instant::now(), previous_cost: Duration::ZERO }
    }

    /// For a list that grows with the run, whose first reading is slow by its size and not by chance.
    pub fn for_growing_list() -> Self {
        Self { previous_cost: Duration::MAX, ..Self::at_least(Duration::ZERO) }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due_at
    }

    pub fn make_due(&mut self) {
        self.due_at = Instant::now();
    }

    /// Runs the call and plans the next. A failed call is due again at once: the supervisor's
    /// back-off spaces those.
    pub async fn time<T, E>(&mut self, call: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let started = Instant::now();
        let result = call.await?;
        self.due_at = Instant::now() + self.wait_after(started.elapsed());
        Ok(result)
    }

    /// A call that stays slow takes a tenth of the time, however long a history makes it. One slow
    /// call may be a hiccup, and must not silence the source for minutes.
    fn wait_after(&mut self, cost: Duration) -> Duration {
        let lasting = cost.min(self.previous_cost);
        self.previous_cost = cost;
        wait_after(cost).max(lasting * 9).max(self.least_wait)
    }
}

/// A call takes a tenth of the time. One that runs for many seconds may take up to a third.
pub fn wait_after(cost: Duration) -> Duration {
    (cost * 9).min(LONGEST_PLAIN_WAIT.max(cost * 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slower_calls_wait_longer() {
        let waits = [1, 5, 60].map(|cost| wait_after(Duration::from_secs(cost)).as_secs());
        assert_eq!(waits, [9, 30, 120]);
    }

    #[test]
    fn only_a_call_that_stays_slow_waits_for_minutes() {
        let mut pace = Pace::at_least(Duration::ZERO);
        let waits = [1, 60, 60, 1].map(|cost| pace.wait_after(Duration::from_secs(cost)).as_secs());
        assert_eq!(waits, [9, 120, 540, 9]);
    }
}
