//! Jobs and workers: what a batch pool and a Dask scheduler each know, and the two joined. No I/O.

mod export;
pub mod families;
mod join;
mod model;

use std::sync::Arc;

use parking_lot::Mutex;

pub use join::{Placement, WorkerStage};
pub use model::{
    Amounts, CondorJob, CondorPool, DaskCluster, DaskJob, DaskWorker, JobState, Slots,
};

use crate::metrics::Samples;

/// The state that the batch sources write to. A reader clones it, which is cheap, and releases the lock.
pub type SharedBatch = Arc<Mutex<Batch>>;

/// An HTCondor pool and a Dask scheduler. Each is `None` while its source is off or down.
#[derive(Clone, Default)]
pub struct Batch {
    pool: Option<Arc<CondorPool>>,
    dask: Option<Arc<DaskCluster>>,
    /// The cached series, cleared when the pool or the scheduler changes.
    exported: Option<Arc<Samples>>,
    over_limit_logged: bool,
}

impl Batch {
    pub fn set_pool(&mut self, pool: Option<CondorPool>) {
        (self.pool, self.exported) = (pool.map(Arc::new), None);
    }

    pub fn set_dask(&mut self, dask: Option<DaskCluster>) {
        (self.dask, self.exported) = (dask.map(Arc::new), None);
    }

    pub fn placements(&self) -> Vec<Placement<'_>> {
        join::placements(self.pool.as_deref(), self.dask.as_deref())
    }

    pub fn export(&mut self, series_limit: usize) -> Arc<Samples> {
        if let Some(samples) = &self.exported {
            return samples.clone();
        }
        let (samples, dropped) =
            export::export(self.pool.as_deref(), self.dask.as_deref(), series_limit);
        if dropped > 0 && !self.over_limit_logged {
            self.over_limit_logged = true;
            tracing::warn!(
                "{dropped} series of jobs and workers are left out; raise --limits.series"
            );
        }
        self.exported.insert(samples.into()).clone()
    }
}

#[cfg(test)]
mod tests;
