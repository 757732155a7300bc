//! A cache for the values of a GPU that seldom change.

use std::time::{Duration, Instant};

use super::reading::GpuReading;

/// The cache's lifetime. It is below the usual scrape interval, so a usual scrape reads everything.
const CACHE_LIFETIME: Duration = Duration::from_secs(10);

/// The last steady values and when they were read.
#[derive(Default)]
pub struct Steady(Option<(Instant, GpuReading)>);

impl Steady {
    pub fn get(&mut self, now: Instant, read: impl FnOnce() -> GpuReading) -> GpuReading {
        if self.0.as_ref().is_some_and(|(read_at, _)| now - *read_at >= CACHE_LIFETIME) {
            self.0 = None;
        }
        self.0.get_or_insert_with(|| (now, read())).1.clone()
    }

    pub fn forget(&mut self) {
        self.0 = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_kept_for_one_cycle_and_no_longer() {
        let (mut steady, start) = (Steady::default(), Instant::now());
        let served = [0, 9, 10, 19, 25].map(|second| {
            let read = || GpuReading { memory_total_bytes: Some(second), ..GpuReading::default() };
            steady.get(start + Duration::from_secs(second), read).memory_total_bytes
        });
        assert_eq!(served, [0, 0, 10, 10, 25].map(Some));
    }
}
