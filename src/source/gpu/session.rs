//! One load of a maker's driver, with a worker for each of its GPUs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::card::{self, CardContext, CardReading, CardWorker};
use super::driver::{Driver, Maker};
use super::energy::EnergyMeter;
use super::fault::DriverError;
use crate::supervisor::READ_DEADLINE;
use crate::supervisor::pool::{Pool, Retired};
use crate::supervisor::worker::{MissedDeadline, Worker};

const MAX_GPUS: u32 = 128;
/// Without persistence mode, loading NVIDIA's driver takes about a second for each GPU.
const START_ALLOWANCE: Duration = Duration::from_secs(10);

/// The result of reading a driver and its GPUs.
pub enum DriverOutcome {
    Loading,
    /// The driver must be loaded afresh.
    Broken(DriverError),
    /// The list of GPUs has changed, so indexes may have shifted.
    Outdated(Vec<Result<CardReading, DriverError>>),
    DriverHung,
    /// One entry for each index.
    Read(Vec<Result<CardReading, DriverError>>),
}

struct LoadedDriver {
    driver: Arc<dyn Driver>,
    gpu_count: u32,
}

/// A driver from its loading to its unloading.
pub struct DriverSession {
    pool: Pool,
    driver: Worker<(), Result<LoadedDriver, DriverError>>,
    cards: Option<Vec<CardWorker>>,
    /// A separate pool, because the cards' pool makes its callers wait until every call has a thread.
    meter_pool: Pool,
    meters: Vec<EnergyMeter>,
    started_at: Instant,
    shared: Arc<CardContext>,
}

impl DriverSession {
    pub fn start(maker: Maker, shared: Arc<CardContext>) -> Self {
        let (pool, paths) = (Pool::new("gpu"), shared.paths.clone());
        let driver = Worker::with_state(
            &pool,
            move || (maker.load)(&paths),
            |driver| {
                let driver = driver.clone()?;
                Ok(LoadedDriver { gpu_count: driver.count()?, driver })
            },
        );
        let (meter_pool, meters) = (Pool::new("gpu-energy"), Vec::new());
        Self { driver, pool, cards: None, meter_pool, meters, started_at: Instant::now(), shared }
    }

    pub fn read(&mut self, first_number: u32) -> DriverOutcome {
        self.ask_meters();
        self.driver.ask(());
        self.cards.iter_mut().flatten().for_each(|card| card.ask(first_number));
        let is_young = self.started_at.elapsed() < START_ALLOWANCE;
        let loaded = match (self.driver.answer_or_cause(READ_DEADLINE), &self.cards) {
            (Ok(Ok(loaded)), _) => loaded,
            (Ok(Err(fault)), _) => return DriverOutcome::Broken(fault),
            (Err(late), None) if is_young || late == MissedDeadline::Starved => {
                return DriverOutcome::Loading;
            }
            (Err(MissedDeadline::Starved), Some(cards)) if !cards.is_empty() => {
                return DriverOutcome::Read(
                    cards.iter().map(|_| Err(DriverError::Starved)).collect(),
                );
            }
            (Err(_), _) => return DriverOutcome::DriverHung,
        };
        let count = loaded.gpu_count.min(MAX_GPUS);
        let cards = self.cards.get_or_insert_with(|| {
            let meter =
                |index| EnergyMeter::new(&self.meter_pool, loaded.driver.energy_counter(index));
            self.meters = (0..count).map(meter).collect();
            self.meters.iter_mut().for_each(EnergyMeter::ask);
            let spawn =
                |index| card::worker(&self.pool, loaded.driver.clone(), index, self.shared.clone());
            let mut cards: Vec<_> = (0..count).map(spawn).collect();
            cards.iter_mut().for_each(|card| card.ask(first_number));
            cards
        });
        let answer = |card: &mut CardWorker| match card.answer_or_cause(READ_DEADLINE) {
            Ok(answer) => answer,
            Err(MissedDeadline::Starved) => Err(DriverError::Starved),
            Err(MissedDeadline::Stuck) => Err(DriverError::Hung),
        };
        let mut answers: Vec<_> = cards.iter_mut().map(answer).collect();
        for (answer, meter) in answers.iter_mut().zip(&mut self.meters) {
            if let Ok(answer) = answer {
                answer.energy = meter.read(answer.reading.power_watts);
            }
        }
        // No reload while a call is stuck: the driver could not unload, and healthy GPUs would lose
        // readings.
        if cards.len() != count as usize
            && !cards.iter_mut().any(CardWorker::is_busy)
            && !self.meters.iter_mut().any(EnergyMeter::is_late)
        {
            return DriverOutcome::Outdated(answers);
        }
        DriverOutcome::Read(answers)
    }

    fn ask_meters(&mut self) {
        let late =
            self.meters.iter_mut().map(EnergyMeter::is_late).filter(|&is_late| is_late).count();
        self.meters.iter_mut().for_each(EnergyMeter::ask);
        // One thread reads the counters in sequence, so add threads when a slow one delays the rest.
        if late > 0 {
            self.meter_pool.hurry();
        }
    }

    /// Ends the session. The pools' threads exit once the driver is unloaded.
    pub fn end(self) -> [Retired; 2] {
        [self.pool.retire(), self.meter_pool.retire()]
    }
}
