//! A GPU's energy. The driver takes milliseconds to read its counter, so that runs in parallel with
//! the other calls, and a reading does not wait long for it.

use std::time::{Duration, Instant};

use super::driver::EnergyCounter;
use super::fault::DriverError;
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;

/// The timeout for the counter. It runs from the request, so the reading's other calls usually fill it.
const WAIT: Duration = Duration::from_millis(10);
/// Longer timeouts for the first two readings, when there is no rate yet to estimate a late count from.
const FIRST_WAITS: [Duration; 2] = [Duration::from_millis(500); 2];
/// A count is extrapolated for at most this long: one usual scrape interval, with some slack.
const MAX_EXTRAPOLATION: Duration = Duration::from_secs(20);

/// Running totals in joules. A GPU has one of them at most.
#[derive(Clone, Copy, Default)]
pub struct Energy {
    pub counted: Option<f64>,
    /// Integrated from power readings. Too coarse to export for one GPU, where it would look measured.
    pub summed: Option<f64>,
}

type EnergySample = (Instant, Result<Option<f64>, DriverError>);

/// Follows one GPU's energy from reading to reading.
pub struct EnergyMeter {
    /// `None` for a GPU without a counter.
    counter: Option<Worker<(), EnergySample>>,
    readings: usize,
    counts: EnergyEstimate,
    sum: PowerSum,
}

impl EnergyMeter {
    pub fn new(pool: &Pool, counter: Option<EnergyCounter>) -> Self {
        let worker = |mut count: EnergyCounter| {
            Worker::new(pool, move |()| {
                let joules = count();
                (Instant::now(), joules)
            })
        };
        let counter = counter.map(worker);
        Self { counter, readings: 0, counts: EnergyEstimate::default(), sum: PowerSum::default() }
    }

    pub fn ask(&mut self) {
        self.counter.iter_mut().for_each(|counter| counter.ask(()));
    }

    /// Whether the counter has still not answered. Collects an answer that has arrived meanwhile.
    pub fn is_late(&mut self) -> bool {
        self.collect(Duration::ZERO);
        self.counter.as_ref().is_some_and(Worker::owes_an_answer)
    }

    pub fn read(&mut self, watts: Option<f64>) -> Energy {
        let wait = FIRST_WAITS.get(self.readings).copied().unwrap_or(WAIT);
        self.readings = self.readings.saturating_add(1);
        let fresh_at = self.collect(wait);
        match self.counter {
            Some(_) => Energy {
                counted: self.counts.at(fresh_at.unwrap_or_else(Instant::now)),
                summed: None,
            },
            None => Energy { counted: None, summed: self.sum.add(Instant::now(), watts) },
        }
    }

    /// Waits for the counter's answer. Returns when it was read, if one has arrived.
    fn collect(&mut self, wait: Duration) -> Option<Instant> {
        let (time, joules) = self.counter.as_mut()?.answer_however_late(wait)?;
        match joules {
            Ok(Some(joules)) => self.counts.add(time, joules),
            Ok(None) => self.counter = None,
            Err(_) => self.counts.latest = None,
        }
        Some(time)
    }
}

/// Extrapolates the counter at its last rate while the next value is late. Repeating the old value
/// would show as no power in one interval and twice the power in the next.
#[derive(Default)]
struct EnergyEstimate {
    latest: Option<(Instant, f64)>,
    watts: Option<f64>,
    /// The highest value returned, in joules. Prometheus would take a lower one for a counter reset.
    highest_given: f64,
}

impl EnergyEstimate {
    fn add(&mut self, time: Instant, joules: f64) {
        let before = self.latest.replace((time, joules)).filter(|&(_, before)| before <= joules);
        self.watts = before.map(|(then, before)| (joules - before) / (time - then).as_secs_f64());
        if before.is_none() {
            self.highest_given = joules;
        }
    }

    fn at(&mut self, now: Instant) -> Option<f64> {
        let (time, mut joules) =
            self.latest.filter(|&(time, _)| now - time <= MAX_EXTRAPOLATION)?;
        if now > time {
            joules += self.watts? * (now - time).as_secs_f64();
        }
        self.highest_given = self.highest_given.max(joules);
        Some(self.highest_given)
    }
}

/// Integrates power over time. An interval that lacks a power reading at either end adds nothing.
#[derive(Default)]
struct PowerSum {
    latest: Option<(Instant, f64)>,
    joules: f64,
}

impl PowerSum {
    fn add(&mut self, now: Instant, watts: Option<f64>) -> Option<f64> {
        let before = std::mem::replace(&mut self.latest, watts.map(|watts| (now, watts)));
        let watts = watts?;
        if let Some((then, before)) = before {
            self.joules += (before + watts) / 2.0 * (now - then).as_secs_f64();
        }
        Some(self.joules)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |seconds| start + Duration::from_secs(seconds)
    }

    #[test]
    fn a_late_count_is_carried_forward_never_falls_and_then_expires() {
        let (mut counts, second) = (EnergyEstimate::default(), clock());
        counts.add(second(0), 1000.0);
        assert_eq!([0, 1].map(|now| counts.at(second(now))), [Some(1000.0), None]);
        counts.add(second(2), 1200.0);
        assert_eq!([2, 5].map(|now| counts.at(second(now))), [Some(1200.0), Some(1500.0)]);
        counts.add(second(6), 1240.0);
        assert_eq!([6, 27].map(|now| counts.at(second(now))), [Some(1500.0), None]);
        counts.add(second(30), 1600.0);
        assert_eq!(counts.at(second(30)), Some(1600.0));
    }

    #[test]
    fn a_reset_of_the_counter_is_passed_on() {
        let (mut counts, second) = (EnergyEstimate::default(), clock());
        let given = [(0, 900.0), (1, 1000.0), (2, 5.0)].map(|(now, joules)| {
            counts.add(second(now), joules);
            counts.at(second(now))
        });
        assert_eq!(given, [900.0, 1000.0, 5.0].map(Some));
    }

    #[test]
    fn power_is_summed_between_readings_and_not_across_a_gap() {
        let (mut sum, second) = (PowerSum::default(), clock());
        let readings = [(0, Some(100.0)), (2, Some(200.0)), (3, None), (9, Some(50.0))];
        let totals = readings.map(|(now, watts)| sum.add(second(now), watts));
        assert_eq!(totals, [Some(0.0), Some(300.0), None, Some(300.0)]);
    }
}
