//! Caches the results that need a pass over a run's points, until the run changes.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, Weak};

use foldhash::fast::RandomState;
use foldhash::quality::FixedState;

use super::upsets::LossAnomalies;
use crate::model::finding::Verdict;
use crate::model::runs::{Params, Point, Run};
use crate::views::goal::Goal;
use crate::views::params::differing;
use crate::views::run_list::best_point;

/// Best points cached per run. Enough for a few open pages that rank by different metrics.
const BESTS_KEPT: usize = 4;

/// A cache keyed by each run's address. The store moves a run that has other references, even weak ones,
/// before it writes to it, so a run at the same address is unchanged.
#[derive(Default)]
pub struct BoardCache {
    by_address: HashMap<usize, CachedRun, RandomState>,
    compared: Vec<Arc<Params>>,
    differing: Vec<String>,
}

struct CachedRun {
    /// Keeps the address from being reused.
    run: Weak<Run>,
    bests: Vec<((usize, Goal), Option<Point>)>,
    revision: Option<u64>,
    verdict: Option<Verdict>,
    upsets: Option<LossAnomalies>,
}

impl BoardCache {
    pub(super) fn evict_stale(&mut self) {
        self.by_address.retain(|_, known| known.run.strong_count() > 0);
    }

    fn known(&mut self, run: &Arc<Run>) -> &mut CachedRun {
        let new = || CachedRun {
            run: Arc::downgrade(run),
            bests: Vec::new(),
            revision: None,
            verdict: None,
            upsets: None,
        };
        self.by_address.entry(Arc::as_ptr(run).addr()).or_insert_with(new)
    }

    pub(super) fn best(&mut self, run: &Arc<Run>, metric: usize, goal: Goal) -> Option<Point> {
        let bests = &mut self.known(run).bests;
        if let Some(&(_, best)) = bests.iter().find(|(key, _)| *key == (metric, goal)) {
            return best;
        }
        let best = best_point(run, metric, goal);
        bests.truncate(BESTS_KEPT - 1);
        bests.insert(0, ((metric, goal), best));
        best
    }

    pub(super) fn revision(&mut self, run: &Arc<Run>) -> u64 {
        *self.known(run).revision.get_or_insert_with(|| digest(run))
    }

    pub(super) fn verdict(&mut self, run: &Arc<Run>, judge: &dyn Fn(&Run) -> Verdict) -> Verdict {
        *self.known(run).verdict.get_or_insert_with(|| judge(run))
    }

    pub(super) fn upsets(&mut self, run: &Arc<Run>) -> LossAnomalies {
        self.known(run).upsets.get_or_insert_with(|| LossAnomalies::of(run)).clone()
    }

    pub(super) fn differing(&mut self, all: &[&Arc<Params>]) -> &[String] {
        if !all.iter().map(|one| Arc::as_ptr(one)).eq(self.compared.iter().map(Arc::as_ptr)) {
            self.compared = all.iter().map(|&one| one.clone()).collect();
            let names = differing(self.compared.iter().map(|one| &**one));
            self.differing = names.into_iter().map(str::to_owned).collect();
        }
        &self.differing
    }
}

/// A hash of everything that a chart is drawn from. A write counter would also change when a source rewrites
/// the same data, and could repeat after a restart.
fn digest(run: &Run) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    run.has_ended().hash(&mut hasher);
    let metrics = run.metrics.iter().map(|(name, metric)| (name, &metric.value));
    for (name, curve) in metrics.chain([("", &run.report_counts), ("", &run.times)]) {
        (name, curve.points().len()).hash(&mut hasher);
        for (round, value) in curve.points().iter() {
            (round, value.to_bits()).hash(&mut hasher);
        }
    }
    hasher.finish()
}
