//! Publishes the runs that the folders' readers produce, and notices when a run has gone quiet.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::duplicates::{DuplicateRole, DuplicateRuns};
use super::subfolders::Subfolders;
use crate::io::Heartbeat;
use crate::model::runs::{Feed, Run, liveness};

/// The runs of one tree. Any thread may add to it.
pub struct Publisher {
    feed: Feed,
    duplicates: Mutex<DuplicateRuns>,
    subfolders: Mutex<Subfolders>,
    shown: Mutex<LivenessTimers>,
    /// The name of a run in the root folder, whose id is only a dot.
    root_name: String,
}

#[derive(Default)]
struct LivenessTimers {
    /// Each run, with when it will count as stopped if nothing more is written.
    quiet_at: BTreeMap<String, Option<f64>>,
    /// A lower bound on the times in `quiet_at`, in Unix seconds.
    next_quiet_at: Option<f64>,
}

impl Publisher {
    pub fn new(feed: Feed, root_name: String) -> Self {
        Self {
            feed,
            root_name,
            subfolders: Mutex::default(),
            duplicates: Mutex::default(),
            shown: Mutex::default(),
        }
    }

    /// A run that may also be written elsewhere is shown at the next [`Self::settle`].
    pub fn show(&self, id: &str, role: DuplicateRole, run: Run) {
        if matches!(role, DuplicateRole::Alone | DuplicateRole::Events | DuplicateRole::Start) {
            self.duplicates.lock().remove(id);
            self.pass_on(id, role, Some(run));
        } else {
            self.duplicates.lock().insert(id, role, run);
        }
    }

    pub fn remove(&self, id: &str) {
        self.duplicates.lock().remove(id);
        self.pass_on(id, DuplicateRole::Alone, None);
    }

    pub fn is_empty(&self) -> bool {
        self.feed.lock().is_empty()
    }

    /// Merges and publishes pending runs, and updates liveness. Call it after each walk. It does nothing for
    /// a run that has not changed and is not due.
    pub fn settle(&self, heartbeat: &Heartbeat) {
        self.duplicates.lock().settle(|id, role, run| {
            heartbeat.beat();
            self.pass_on(id, role, run);
        });
        self.subfolders.lock().settle(|id, run| {
            heartbeat.beat();
            self.publish(id, run);
        });
        let LivenessTimers { quiet_at, next_quiet_at } = &mut *self.shown.lock();
        if liveness::is_due(*next_quiet_at) {
            let is_withdrawn = *next_quiet_at == Some(0.0);
            for (id, time) in quiet_at.iter_mut() {
                if liveness::is_due(*time) || (is_withdrawn && time.is_some()) {
                    *time = liveness::judge(self.feed.lock().run(id));
                }
            }
            *next_quiet_at = quiet_at.values().flatten().copied().reduce(f64::min);
        }
    }

    /// Until the next [`Self::settle`], no run is said to be running.
    pub fn withdraw_live(&self) {
        self.feed.lock().withdraw_live();
        self.shown.lock().next_quiet_at = Some(0.0);
    }

    /// The lock is held throughout, so that a run and its first part cannot pass each other.
    fn pass_on(&self, id: &str, role: DuplicateRole, run: Option<Run>) {
        let shown = |id: &str| {
            self.shown
                .lock()
                .quiet_at
                .contains_key(id)
                .then(|| self.feed.lock().run(id).settled_copy())
        };
        let mut subfolders = self.subfolders.lock();
        if let Some(run) = subfolders.take(id, role, run, shown) {
            self.publish(id, run);
        }
    }

    fn publish(&self, id: &str, run: Option<Run>) {
        let Some(mut run) = run else {
            if self.shown.lock().quiet_at.remove(id).is_some() {
                self.feed.lock().remove(id);
            }
            return;
        };
        run.is_log = true;
        if id == "." && run.status.name.is_empty() {
            run.status.name.clone_from(&self.root_name);
        }
        let time = liveness::judge(&mut run);
        self.feed.publish(id, &mut run);
        let LivenessTimers { quiet_at, next_quiet_at } = &mut *self.shown.lock();
        quiet_at.insert(id.to_owned(), time);
        *next_quiet_at = next_quiet_at.iter().copied().chain(time).reduce(f64::min);
    }
}
