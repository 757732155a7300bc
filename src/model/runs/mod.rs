//! The model that every training source feeds: run > round > participant. No I/O.

mod choice;
mod curve;
mod export;
pub mod families;
pub mod liveness;
mod names;
mod reports;
mod roster;
mod run;
mod status;
mod timing;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub use choice::choose_runs;
pub use curve::Curve;
pub use names::ByName;
pub use roster::{Activity, Participant, Resources};
pub use run::Run;
pub use status::{RunState, Status};
pub use timing::FEWEST_ROUNDS;

use crate::metrics::{Samples, Skips, clip};

pub type SharedRuns = Arc<Mutex<Runs>>;

pub struct Runs {
    /// By source, then by the source's own id.
    runs: BTreeMap<&'static str, BTreeMap<String, Run>>,
    rosters: BTreeMap<&'static str, Vec<Participant>>,
    series_limit: usize,
    /// Reused until something changes.
    exported: Option<Arc<Samples>>,
    over_limit_logged: bool,
}

impl Runs {
    pub fn shared(series_limit: usize) -> SharedRuns {
        Arc::new(Mutex::new(Self {
            runs: BTreeMap::new(),
            rosters: BTreeMap::new(),
            series_limit,
            exported: None,
            over_limit_logged: false,
        }))
    }

    /// Finds or adds a run of the source that `skips` belongs to.
    pub fn run(&mut self, id: &str, skips: &Skips) -> &mut Run {
        self.exported = None;
        let source = skips.source();
        if !self.runs.get(source).is_some_and(|runs| runs.contains_key(id)) {
            // `run` is the only label of a curve that names its run, so it must be unique.
            let taken = self.runs.values().any(|runs| runs.contains_key(id));
            let label = if taken { format!("{source}:{id}") } else { id.to_owned() };
            let run = Run::new(clip(&label).into_owned(), skips.clone());
            self.runs.entry(source).or_default().insert(id.to_owned(), run);
        }
        self.runs.get_mut(source).and_then(|runs| runs.get_mut(id)).expect("inserted above")
    }

    pub fn remove(&mut self, source: &str, id: &str) {
        self.exported = None;
        self.runs.get_mut(source).and_then(|runs| runs.remove(id));
    }

    pub fn set_roster(&mut self, source: &'static str, participants: Vec<Participant>) {
        if self.rosters.get(source) != Some(&participants) {
            self.exported = None;
            self.rosters.insert(source, participants);
        }
    }

    /// Forgets what only a live source can vouch for.
    pub fn withdraw_live(&mut self, source: &str) {
        self.exported = None;
        for participant in self.rosters.get_mut(source).into_iter().flatten() {
            participant.activity = Activity::default();
        }
        for run in self.runs.get_mut(source).into_iter().flat_map(BTreeMap::values_mut) {
            run.status.state.take_if(|state| !state.has_ended());
        }
    }

    /// The runs that are ready to show: active ones first, then the newest first.
    pub fn settled(&mut self) -> Vec<&Run> {
        let all = self.runs.values_mut().flat_map(BTreeMap::values_mut);
        let mut runs: Vec<_> = all.filter(|run| !run.loading).map(Run::settle).collect();
        runs.sort_by(|a, b| {
            let recency = |run: &Run| run.status.ended_at.or(run.status.started_at).unwrap_or(0.0);
            a.has_ended().cmp(&b.has_ended()).then(recency(b).total_cmp(&recency(a)))
        });
        runs
    }

    /// Rounds read so far, in runs that are still loading too.
    pub fn rounds_read(&self) -> usize {
        self.runs.values().flat_map(BTreeMap::values).map(Run::rounds_read).sum()
    }

    pub fn participants(&self) -> impl Iterator<Item = &Participant> {
        self.rosters.values().flatten()
    }

    pub fn set_series_limit(&mut self, limit: usize) {
        if std::mem::replace(&mut self.series_limit, limit) != limit {
            self.exported = None;
        }
    }

    pub fn export(&mut self) -> Arc<Samples> {
        if let Some(samples) = &self.exported {
            return samples.clone();
        }
        let (limit, rosters) = (self.series_limit, std::mem::take(&mut self.rosters));
        let exported = export::export(&self.settled(), &rosters, limit);
        self.rosters = rosters;
        if exported.was_cut && !std::mem::replace(&mut self.over_limit_logged, true) {
            tracing::warn!(
                "training series reached the limit of {limit}, so curves are thinner or series are \
                 left out; raise --limits.series to keep more"
            );
        }
        self.exported.insert(exported.samples.into()).clone()
    }
}

#[cfg(test)]
mod tests;
