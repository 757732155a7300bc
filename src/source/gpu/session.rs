//! One load of NVML, with a worker for each of its GPUs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::card::{self, Answer, CardWorker, Shared};
use super::driver::{self, Driver};
use super::fault::Fault;
use crate::supervisor::READ_DEADLINE;
use crate::supervisor::pool::{Pool, Retired};

const MAX_GPUS: u32 = 128;
/// Without persistence mode, loading NVML takes about a second for each GPU.
const START_ALLOWANCE: Duration = Duration::from_secs(10);

pub enum Outcome {
    Loading,
    /// NVML must be loaded afresh.
    Broken(Fault),
    /// The list of GPUs has changed, so indexes may have shifted.
    Outdated(Vec<Result<Answer, Fault>>),
    DriverHung,
    /// One entry for each index.
    Read(Vec<Result<Answer, Fault>>),
}

pub struct Session {
    pool: Pool,
    driver: Driver,
    cards: Option<Vec<CardWorker>>,
    started_at: Instant,
    shared: Arc<Shared>,
}

impl Session {
    pub fn start(shared: Arc<Shared>) -> Self {
        let pool = Pool::new("nvml");
        Self { driver: driver::load(&pool), pool, cards: None, started_at: Instant::now(), shared }
    }

    pub fn read(&mut self) -> Outcome {
        self.driver.ask(());
        self.cards.iter_mut().flatten().for_each(|card| card.ask(()));
        let loaded = match self.driver.answer(READ_DEADLINE) {
            Some(Ok(loaded)) => loaded,
            Some(Err(fault)) => return Outcome::Broken(fault),
            None if self.cards.is_none() && self.started_at.elapsed() < START_ALLOWANCE => {
                return Outcome::Loading;
            }
            None => return Outcome::DriverHung,
        };
        let count = loaded.gpu_count.min(MAX_GPUS);
        let cards = self.cards.get_or_insert_with(|| {
            let spawn =
                |index| card::worker(&self.pool, loaded.nvml.clone(), index, self.shared.clone());
            let mut cards: Vec<_> = (0..count).map(spawn).collect();
            cards.iter_mut().for_each(|card| card.ask(()));
            cards
        });
        let answer = |card: &mut CardWorker| card.answer(READ_DEADLINE).unwrap_or(Err(Fault::Hung));
        let answers: Vec<_> = cards.iter_mut().map(answer).collect();
        // A stuck thread would keep NVML from unloading, and so cost the healthy GPUs' readings.
        if cards.len() != count as usize && !cards.iter_mut().any(CardWorker::is_busy) {
            return Outcome::Outdated(answers);
        }
        Outcome::Read(answers)
    }

    /// The pool ends once NVML is unloaded.
    pub fn end(self) -> Retired {
        self.pool.retire()
    }
}
