//! One GPU, read by its own worker so that a hung GPU does not block the others.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::diagnosis::{self, LinkHistory};
use super::driver::{Card, Driver};
use super::energy::Energy;
use super::fault::DriverError;
use super::inventory::{IndexedGpu, Inventory};
use super::processes;
use super::reading::GpuReading;
use super::series::GpuSeries;
use super::steady::Steady;
use crate::config::Paths;
use crate::metrics::{Samples, Skips};
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;

/// State shared by the workers of one maker's GPUs.
pub struct CardContext {
    pub inventory: Mutex<Inventory>,
    pub paths: Paths,
    pub skips: Skips,
}

/// A GPU's reading, and the series made from it.
pub struct CardReading {
    pub indexed: Arc<IndexedGpu>,
    pub reading: GpuReading,
    pub links: LinkHistory,
    pub samples: Arc<Samples>,
    /// Filled in later, because a separate worker reads the energy counter.
    pub energy: Energy,
}

/// Reads one GPU. Its request is the `gpu` label number of the maker's first GPU.
pub type CardWorker = Worker<u32, Result<CardReading, DriverError>>;

pub fn worker(
    pool: &Pool,
    driver: Arc<dyn Driver>,
    index: u32,
    shared: Arc<CardContext>,
) -> CardWorker {
    let mut opened = None;
    Worker::new(pool, move |first_number| {
        let card = match &mut opened {
            Some(card) => card,
            None => opened.insert(OpenCard::open(&*driver, index, &shared)?),
        };
        card.read(first_number + index, &shared)
    })
}

struct OpenCard {
    card: Box<dyn Card>,
    indexed: Arc<IndexedGpu>,
    steady: Steady,
    slot_width: Option<f64>,
    links: LinkHistory,
    next_samples: Samples,
}

impl OpenCard {
    fn open(driver: &dyn Driver, index: u32, shared: &CardContext) -> Result<Self, DriverError> {
        let (identity, card) = driver.open(index)?;
        let indexed = Arc::new(IndexedGpu { index, identity });
        shared.inventory.lock().remember(&indexed);
        let slot_width = diagnosis::slot_width(&shared.paths.sysfs, &indexed.identity);
        let (steady, links, next_samples) = Default::default();
        Ok(Self { card, indexed, steady, slot_width, links, next_samples })
    }

    fn read(&mut self, number: u32, shared: &CardContext) -> Result<CardReading, DriverError> {
        // Xids are recorded first, straight in the inventory: one often explains why the reading
        // then fails.
        for code in self.card.take_xids() {
            shared.inventory.lock().remember(&self.indexed).xids.add_event(code);
            // An Xid often comes with a new error count or a link that is down.
            self.steady.forget();
        }
        let mut is_new = false;
        let mut steady = self.steady.get(Instant::now(), || {
            is_new = true;
            self.card.read_steady()
        });
        steady.pcie_max_width =
            steady.pcie_max_width.map(|card| self.slot_width.map_or(card, |slot| slot.min(card)));
        let mut reading = self.card.read(steady).inspect_err(|_| self.steady.forget())?;
        if reading.drop_impossible_values() {
            let why = format!("GPU {number} reported an impossible value, which is left out");
            shared.skips.add("impossible_value", why);
        }
        self.links.add(&reading, is_new);

        let mut samples = std::mem::take(&mut self.next_samples);
        let (gpu, uuid) = (&number.to_string(), &self.indexed.identity.uuid);
        let mut series = GpuSeries { gpu, uuid, out: &mut samples };
        series.push_reading(&reading);
        let running = reading.processes.as_deref().unwrap_or_default();
        processes::push_largest(running, &shared.paths.procfs, &shared.skips, &mut series);
        self.next_samples = samples.with_same_capacity();

        shared.inventory.lock().remember(&self.indexed).answered_at = Some(Instant::now());
        Ok(CardReading {
            indexed: self.indexed.clone(),
            reading,
            links: self.links,
            samples: samples.into(),
            energy: Energy::default(),
        })
    }
}
