//! Where the folders put their runs: it shows them, and notices when one has gone quiet.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::twins::{Role, Twins};
use crate::io::Pulse;
use crate::model::runs::{Feed, Run, liveness};

/// The runs of one tree. Any thread may add to it.
pub struct Board {
    feed: Feed,
    twins: Mutex<Twins>,
    shown: Mutex<Shown>,
}

#[derive(Default)]
struct Shown {
    /// Each run, with when it will count as stopped if nothing more is written.
    quiet_at: BTreeMap<String, Option<f64>>,
    /// No later than the earliest of those times.
    next_quiet_at: Option<f64>,
}

impl Board {
    pub fn new(feed: Feed) -> Self {
        Self { feed, twins: Mutex::default(), shown: Mutex::default() }
    }

    /// A run that may also be written elsewhere is shown at the next [`Self::settle`].
    pub fn show(&self, id: &str, role: Role, run: Run) {
        if role == Role::Alone {
            self.twins.lock().remove(id);
            self.publish(id, Some(run));
        } else {
            self.twins.lock().insert(id, role, run);
        }
    }

    pub fn remove(&self, id: &str) {
        self.twins.lock().remove(id);
        self.publish(id, None);
    }

    pub fn is_empty(&self) -> bool {
        self.feed.lock().is_empty()
    }

    /// Follows each walk. It does nothing for a run that has not changed and is not due.
    pub fn settle(&self, pulse: &Pulse) {
        self.twins.lock().settle(|id, run| {
            pulse.beat();
            self.publish(id, run);
        });
        let Shown { quiet_at, next_quiet_at } = &mut *self.shown.lock();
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

    fn publish(&self, id: &str, run: Option<Run>) {
        let Some(mut run) = run else {
            if self.shown.lock().quiet_at.remove(id).is_some() {
                self.feed.lock().remove(id);
            }
            return;
        };
        let time = liveness::judge(&mut run);
        self.feed.publish(id, &mut run);
        let Shown { quiet_at, next_quiet_at } = &mut *self.shown.lock();
        quiet_at.insert(id.to_owned(), time);
        *next_quiet_at = next_quiet_at.iter().copied().chain(time).reduce(f64::min);
    }
}
