//! One log that the user names: a table, a Trainer's state or an MLflow metric.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::PathBuf;

use crate::config::NamedColumns;
use crate::format::mlflow::MetricFile;
use crate::format::table::{Problem, TableFile};
use crate::format::trainer_state::TrainerState;
use crate::io::Pulse;
use crate::io::input::InputPath;
use crate::metrics::Skips;
use crate::model::runs::{Feed, Run, liveness};
use crate::supervisor::{FailedPart, Follower, Polled, SourceError};
use crate::text::decode;

/// This much of a file's start shows its format.
const START_BYTES: u64 = 4 << 10;

/// Follows one file, and shows the runs in it.
pub struct RoundsFile {
    reader: Reader,
    path: InputPath,
    feed: Feed,
    skips: Skips,
    pulse: Pulse,
    shown: BTreeSet<String>,
    quiet_at: Option<f64>,
    has_answered: bool,
}

enum Reader {
    Table(Box<TableFile>),
    Trainer(Box<TrainerState>),
    Mlflow(Box<MetricFile>),
}

impl RoundsFile {
    pub fn new(path: PathBuf, columns: NamedColumns, feed: Feed, skips: Skips) -> Self {
        let (path, pulse) = (InputPath::named(path, skips.clone()), Pulse::default());
        let table = TableFile::named(path.clone(), columns, skips.clone(), pulse.clone());
        let (reader, shown) = (Reader::Table(table.into()), BTreeSet::new());
        Self { reader, path, feed, skips, pulse, shown, quiet_at: None, has_answered: false }
    }

    /// A reader for a file that is not a table. The table's reader reports one that cannot be read.
    fn other_reader(&self) -> Option<Reader> {
        let mut start = Vec::new();
        let file = self.path.open().ok()?;
        file.take(START_BYTES).read_to_end(&mut start).ok()?;
        let start = decode(&start);
        if start.trim_start().starts_with('{') && start.contains("\"log_history\"") {
            let mut state = TrainerState::new(self.skips.clone());
            state.set_files(vec![self.path.clone()]);
            return Some(Reader::Trainer(state.into()));
        }
        MetricFile::begins_with(start.trim_start().lines().next()?)
            .then(|| Reader::Mlflow(MetricFile::new(self.path.clone(), self.skips.clone()).into()))
    }

    /// Returns whether the runs have changed.
    fn catch_up(&mut self) -> Result<bool, Problem> {
        if self.shown.is_empty()
            && matches!(self.reader, Reader::Table(_))
            && let Some(reader) = self.other_reader()
        {
            self.reader = reader;
        }
        let unreadable =
            |error| Problem::Unreadable(format!("cannot read {}: {error}", self.path.display()));
        match &mut self.reader {
            Reader::Table(table) => table.catch_up(),
            Reader::Mlflow(metric) => metric.catch_up(&self.pulse).map_err(unreadable),
            Reader::Trainer(state) => {
                self.path.stamp().map_err(unreadable)?;
                let has_changed = state.catch_up(&self.pulse);
                state
                    .problem()
                    .map_or(Ok(has_changed), |problem| Err(Problem::Unclear(problem.into())))
            }
        }
    }

    fn publish(&mut self) {
        let runs: Vec<(Option<&str>, &mut Run)> = match &mut self.reader {
            Reader::Table(table) => table.runs().collect(),
            Reader::Trainer(state) => state.run().map(|run| (None, run)).into_iter().collect(),
            Reader::Mlflow(metric) => metric.run().map(|run| (None, run)).into_iter().collect(),
        };
        // A file that was emptied keeps its old values until it has new ones.
        if runs.is_empty() {
            return;
        }
        let name = self.path.name();
        let mut ids = BTreeSet::new();
        self.quiet_at = None;
        for (part, run) in runs {
            let id = part.map_or_else(|| name.to_string(), |part| format!("{name}/{part}"));
            if !run.has_ended() || run.status.stop_reason == "idle" {
                self.quiet_at =
                    self.quiet_at.into_iter().chain(liveness::judge(run)).reduce(f64::min);
            }
            self.feed.publish(&id, run);
            ids.insert(id);
        }
        self.shown.difference(&ids).for_each(|id| self.feed.lock().remove(id));
        self.shown = ids;
    }

    fn read(&mut self) -> Result<(), SourceError> {
        let outcome = self.catch_up();
        if outcome.as_ref().is_ok_and(|&changed| changed || liveness::is_due(self.quiet_at)) {
            self.publish();
        }
        if !self.has_answered && matches!(&self.reader, Reader::Table(table) if table.is_waiting())
        {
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

    fn failed_parts(&self) -> Vec<FailedPart> {
        self.path.refused().into_iter().map(FailedPart::from).collect()
    }

    fn pulse(&self) -> Option<Pulse> {
        Some(self.pulse.clone())
    }
}
