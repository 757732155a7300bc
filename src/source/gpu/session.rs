//! One load of a maker's driver, with a worker for each of its GPUs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::card::{self, Answer, CardWorker, Shared};
use super::driver::{Driver, Maker};
use super::energy::Meter;
use super::fault::Fault;
use crate::supervisor::READ_DEADLINE;
use crate::supervisor::pool::{Pool, Retired};
use crate::supervisor::worker::{Late, Worker};

const MAX_GPUS: u32 = 128;
/// Without persistence mode, loading NVIDIA's driver takes about a second for each GPU.
const START_ALLOWANCE: Duration = Duration::from_secs(10);

/// What came of asking a driver and its GPUs.
pub enum Outcome {
    Loading,
    /// The driver must be loaded afresh.
    Broken(Fault),
    /// The list of GPUs has changed, so indexes may have shifted.
    Outdated(Vec<Result<Answer, Fault>>),
    DriverHung,
    /// One entry for each index.
    Read(Vec<Result<Answer, Fault>>),
}

struct Loaded {
    driver: Arc<dyn Driver>,
    gpu_count: u32,
}

/// A driver from its loading to its unloading.
pub struct Session {
    pool: Pool,
    driver: Worker<(), Result<Loaded, Fault>>,
    cards: Option<Vec<CardWorker>>,
    /// Apart, because the cards' pool makes its callers wait until every call has a thread.
    meter_pool: Pool,
    meters: Vec<Meter>,
    started_at: Instant,
    shared: Arc<Shared>,
}

impl Session {
    pub fn start(maker: Maker, shared: Arc<Shared>) -> Self {
        let (pool, paths) = (Pool::new("gpu"), shared.paths.clone());
        let driver = Worker::with_state(
            &pool,
            move || (maker.load)(&paths),
            |driver| {
                let driver = driver.clone()?;
                Ok(Loaded { gpu_count: driver.count()?, driver })
            },
        );
        let (meter_pool, meters) = (Pool::new("gpu-energy"), Vec::new());
        Self { driver, pool, cards: None, meter_pool, meters, started_at: Instant::now(), shared }
    }

    pub fn read(&mut self, first_number: u32) -> Outcome {
        self.ask_meters();
        self.driver.ask(());
        self.cards.iter_mut().flatten().for_each(|card| card.ask(first_number));
        let is_young = self.started_at.elapsed() < START_ALLOWANCE;
        let loaded = match (self.driver.answer_or_cause(READ_DEADLINE), &self.cards) {
            (Ok(Ok(loaded)), _) => loaded,
            (Ok(Err(fault)), _) => return Outcome::Broken(fault),
            (Err(late), None) if is_young || late == Late::Starved => return Outcome::Loading,
            (Err(Late::Starved), Some(cards)) if !cards.is_empty() => {
                return Outcome::Read(cards.iter().map(|_| Err(Fault::Starved)).collect());
            }
            (Err(_), _) => return Outcome::DriverHung,
        };
        let count = loaded.gpu_count.min(MAX_GPUS);
        let cards = self.cards.get_or_insert_with(|| {
            let meter = |index| Meter::new(&self.meter_pool, loaded.driver.energy_counter(index));
            self.meters = (0..count).map(meter).collect();
            self.meters.iter_mut().for_each(Meter::ask);
            let spawn =
                |index| card::worker(&self.pool, loaded.driver.clone(), index, self.shared.clone());
            let mut cards: Vec<_> = (0..count).map(spawn).collect();
            cards.iter_mut().for_each(|card| card.ask(first_number));
            cards
        });
        let answer = |card: &mut CardWorker| match card.answer_or_cause(READ_DEADLINE) {
            Ok(answer) => answer,
            Err(Late::Starved) => Err(Fault::Starved),
            Err(Late::Stuck) => Err(Fault::Hung),
        };
        let mut answers: Vec<_> = cards.iter_mut().map(answer).collect();
        for (answer, meter) in answers.iter_mut().zip(&mut self.meters) {
            if let Ok(answer) = answer {
                answer.energy = meter.read(answer.reading.power_watts);
            }
        }
        // A stuck thread would keep the driver from unloading, and so cost the healthy GPUs' readings.
        if cards.len() != count as usize
            && !cards.iter_mut().any(CardWorker::is_busy)
            && !self.meters.iter_mut().any(Meter::is_late)
        {
            return Outcome::Outdated(answers);
        }
        Outcome::Read(answers)
    }

    fn ask_meters(&mut self) {
        let late = self.meters.iter_mut().map(Meter::is_late).filter(|&is_late| is_late).count();
        self.meters.iter_mut().for_each(Meter::ask);
        // One thread takes the counters in turn, and a slow one must not hold up the rest again.
        if late > 0 {
            self.meter_pool.hurry();
        }
    }

    /// The pools end once the driver is unloaded.
    pub fn end(self) -> [Retired; 2] {
        [self.pool.retire(), self.meter_pool.retire()]
    }
}
