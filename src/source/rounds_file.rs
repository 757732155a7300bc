//! A CSV or JSON Lines file that any training loop can write.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::config::NamedColumns;
use crate::format::table::{Problem, TableFile};
use crate::io::Pulse;
use crate::metrics::Skips;
use crate::model::runs::{Feed, liveness};
use crate::supervisor::{Follower, Polled, SourceError};

/// Follows one file, and shows the runs in it.
pub struct RoundsFile {
    table: TableFile,
    path: PathBuf,
    feed: Feed,
    pulse: Pulse,
    shown: BTreeSet<String>,
    quiet_at: Option<f64>,
    has_answered: bool,
}

impl RoundsFile {
    pub fn new(path: PathBuf, columns: NamedColumns, feed: Feed, skips: Skips) -> Self {
        let pulse = Pulse::default();
        let table = TableFile::new(path.clone(), columns, skips, pulse.clone());
        let shown = BTreeSet::new();
        Self { table, path, feed, pulse, shown, quiet_at: None, has_answered: false }
    }

    fn publish(&mut self) {
        let name = self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy();
        let mut ids = BTreeSet::new();
        self.quiet_at = None;
        for (part, run) in self.table.runs() {
            let id = part.map_or_else(|| name.to_string(), |part| format!("{name}/{part}"));
            self.quiet_at = self.quiet_at.into_iter().chain(liveness::judge(run)).reduce(f64::min);
            self.feed.publish(&id, run);
            ids.insert(id);
        }
        self.shown.difference(&ids).for_each(|id| self.feed.lock().remove(id));
        self.shown = ids;
    }

    fn read(&mut self) -> Result<(), SourceError> {
        let outcome = self.table.catch_up();
        if outcome.as_ref().is_ok_and(|&changed| changed || liveness::is_due(self.quiet_at)) {
            self.publish();
        }
        if self.table.is_waiting() && !self.has_answered {
            return Err(SourceError::Starting);
        }
        self.has_answered = true;
        outcome.map(drop).map_err(|problem| {
            SourceError::Failed(match problem {
                Problem::Unreadable(_) => format!("{problem}; check --rounds.file"),
                _ => problem.to_string(),
            })
        })
    }
}

impl Follower for RoundsFile {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async { self.read() })
    }

    fn interrupted(&mut self) {
        self.feed.lock().withdraw_live();
        self.quiet_at = Some(0.0);
    }

    fn pulse(&self) -> Option<Pulse> {
        Some(self.pulse.clone())
    }
}
