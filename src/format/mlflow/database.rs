//! `mlflow.db`, which holds all runs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use rusqlite::types::Value;

use super::record::{Info, Logged, Record};
use super::sqlite::{Row, Sqlite, Version};
use crate::io::Pulse;
use crate::io::input::InputPath;
use crate::metrics::Skips;
use crate::model::runs::{Run, RunState};

/// Deleting an experiment marks its runs too.
const RUNS: &str = "SELECT rowid, run_uuid, experiment_id, name, status, start_time, end_time, \
                    lifecycle_stage FROM runs WHERE rowid >= ?1 ORDER BY rowid LIMIT ?2";
/// A table that other programs' databases do not have.
const MARK: &str =
    "SELECT rowid FROM sqlite_master WHERE name = 'latest_metrics' AND rowid >= ?1 LIMIT ?2";
const METRICS: &str = "SELECT rowid, run_uuid, key, value, timestamp, step, is_nan FROM metrics \
                       WHERE rowid >= ?1 ORDER BY rowid LIMIT ?2";
const PARAMS: &str =
    "SELECT rowid, run_uuid, key, value FROM params WHERE rowid >= ?1 ORDER BY rowid LIMIT ?2";

/// Follows one database, and fills a draft for each of its runs.
pub struct Database {
    sqlite: Sqlite,
    seen: Option<Version>,
    runs: Runs,
    /// The last row that was read of the metrics and of the parameters, which only grow.
    last_rows: [Option<Row>; 2],
    problem: Option<String>,
}

struct Runs {
    /// By MLflow's id. A deleted one is `None`, so that its values are not kept.
    all: BTreeMap<String, Option<Stored>>,
    /// The ids of those that have changed or gone since they were last asked for.
    changed: BTreeSet<String>,
    skips: Skips,
}

struct Stored {
    /// With its experiment. A value may be read before its run's row is.
    info: Option<(String, Info)>,
    record: Record,
}

impl Database {
    /// People name it as they like, so its tables decide.
    pub fn wants(name: &str) -> bool {
        [".db", ".sqlite", ".sqlite3"].iter().any(|end| name.ends_with(end))
    }

    /// Whether its name alone says that it is MLflow's.
    pub fn is_surely(name: &str) -> bool {
        name.contains("mlflow") || name.contains("mlruns")
    }

    pub fn new(path: InputPath, skips: Skips) -> Self {
        let runs = Runs { all: BTreeMap::new(), changed: BTreeSet::new(), skips };
        Self { sqlite: Sqlite::new(path), seen: None, runs, last_rows: [None, None], problem: None }
    }

    /// Reads the rows that are new. Returns MLflow's ids of the runs that have changed or gone.
    pub fn catch_up(&mut self, pulse: &Pulse) -> BTreeSet<String> {
        let outcome = self.sqlite.version().and_then(|version| {
            if self.seen.replace(version.clone()) == Some(version) {
                return Ok(false);
            }
            while !self.read(pulse)? {
                self.runs.changed.extend(std::mem::take(&mut self.runs.all).into_keys());
                self.last_rows = [None, None];
            }
            Ok(true)
        });
        match outcome {
            Ok(true) => {
                self.problem = None;
                return std::mem::take(&mut self.runs.changed);
            }
            Err(error) if self.sqlite.path().is_unreported(&error) => {
                let path = self.sqlite.path().display();
                self.problem = Some(format!("cannot read {path} as MLflow's database: {error}"));
            }
            _ => {}
        }
        BTreeSet::new()
    }

    /// A run by MLflow's id, with the id of its experiment.
    pub fn run(&mut self, id: &str) -> Option<(&str, &mut Run)> {
        let Stored { info, record } = self.runs.all.get_mut(id)?.as_mut()?;
        Some((&info.as_ref()?.0, record.shown()?))
    }

    /// Other programs' files end in `.db` too, so one that is not SQLite's needs MLflow in its name.
    pub fn problem(&self) -> Option<&str> {
        let may_be_mlflows = self.seen.as_ref().is_some_and(Version::is_sqlite)
            || Self::is_surely(&self.sqlite.path().name());
        self.problem.as_deref().filter(|_| may_be_mlflows)
    }

    /// Returns false if what was read before no longer holds, as after `mlflow gc`. The ends are
    /// read before the values, so that a run which has ended has them all.
    fn read(&mut self, pulse: &Pulse) -> io::Result<bool> {
        if self.runs.all.is_empty() && self.sqlite.rows(MARK, 0, pulse)?.is_empty() {
            return Ok(true);
        }
        let (Self { sqlite, runs, last_rows: [metric, param], .. }, mut listed) =
            (self, Vec::new());
        read_on(sqlite, RUNS, &mut None, pulse, |row| listed.push(row.clone()))?;
        Ok(runs.describe(&listed)
            && read_on(sqlite, METRICS, metric, pulse, |row| runs.add_value(row).unwrap_or(()))?
            && read_on(sqlite, PARAMS, param, pulse, |row| runs.add_param(row).unwrap_or(()))?)
    }
}

/// Hands over the rows after `last`. Returns false if that row is no longer the same.
fn read_on(
    sqlite: &mut Sqlite,
    query: &str,
    last: &mut Option<Row>,
    pulse: &Pulse,
    mut take: impl FnMut(&Row),
) -> io::Result<bool> {
    loop {
        let from = last.as_ref().and_then(|row| whole(&row[0])).unwrap_or(i64::MIN);
        let mut rows = sqlite.rows(query, from, pulse)?;
        // A run's row changes as it ends, so only what names a row is compared.
        if last.as_ref().is_some_and(|last| rows.first().is_none_or(|row| row[..3] != last[..3])) {
            return Ok(false);
        }
        let new = &rows[last.iter().len()..];
        if new.last().and_then(|row| whole(&row[0])).is_none_or(|reached| reached <= from) {
            return Ok(true);
        }
        new.iter().for_each(&mut take);
        *last = rows.pop();
    }
}

impl Runs {
    /// `None` for a deleted run.
    fn changing(&mut self, id: &str) -> Option<&mut Stored> {
        if !self.all.contains_key(id) {
            let record = Record::new(id.into(), self.skips.clone());
            self.all.insert(id.into(), Some(Stored { info: None, record }));
        }
        let stored = self.all.get_mut(id)?.as_mut()?;
        if !self.changed.contains(id) {
            self.changed.insert(id.into());
        }
        Some(stored)
    }

    /// Returns false if a deleted run is back, whose values were not kept, or one has been purged.
    fn describe(&mut self, rows: &[Row]) -> bool {
        let ids: BTreeSet<_> = rows.iter().filter_map(|row| text(&row[1])).collect();
        let was_listed = |stored: &Option<Stored>| stored.as_ref().is_none_or(|s| s.info.is_some());
        if self.all.iter().any(|(id, stored)| was_listed(stored) && !ids.contains(id.as_str())) {
            return false;
        }
        for row in rows {
            let Some(id) = text(&row[1]) else { continue };
            let (info, known) = (info_of(row), self.all.get(id));
            if known.is_some_and(|known| {
                known.as_ref().map(|s| &s.info) == info.as_ref().and(Some(&info))
            }) {
                continue;
            }
            let Some((_, described)) = &info else {
                self.all.insert(id.into(), None);
                self.changed.insert(id.into());
                continue;
            };
            let Some(stored) = self.changing(id) else { return false };
            stored.record.describe(described);
            stored.info = info;
        }
        true
    }

    fn add_value(&mut self, row: &Row) -> Option<()> {
        // SQL has neither NaN nor infinity, so MLflow keeps a flag, and the largest number.
        let value = match number(&row[3])? {
            _ if whole(&row[6]) == Some(1) => f64::NAN,
            value if value.abs() == f64::MAX => value * f64::INFINITY,
            value => value,
        };
        let logged = Logged { milliseconds: number(&row[4])?, value, step: whole(&row[5])? };
        self.changing(text(&row[1])?)?.record.add(text(&row[2])?, logged);
        Some(())
    }

    fn add_param(&mut self, row: &Row) -> Option<()> {
        self.changing(text(&row[1])?)?.record.add_param(text(&row[2])?, text(&row[3])?);
        Some(())
    }
}

/// A run's experiment and description, unless it is deleted.
fn info_of(row: &Row) -> Option<(String, Info)> {
    let info = Info {
        name: text(&row[3]).unwrap_or_default().into(),
        end: match text(&row[4]) {
            Some("FINISHED") => Some(RunState::Completed),
            Some("FAILED") => Some(RunState::Failed),
            Some("KILLED") => Some(RunState::Stopped),
            _ => None,
        },
        started_at: number(&row[5]),
        ended_at: number(&row[6]),
    };
    (text(&row[7]) != Some("deleted")).then(|| (whole(&row[2]).unwrap_or(0).to_string(), info))
}

fn text(value: &Value) -> Option<&str> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

fn whole(value: &Value) -> Option<i64> {
    if let Value::Integer(number) = value { Some(*number) } else { None }
}

fn number(value: &Value) -> Option<f64> {
    if let Value::Real(number) = value { Some(*number) } else { whole(value).map(|n| n as f64) }
}
