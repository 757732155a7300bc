//! `mlflow.db`, which holds all runs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Instant;

use rusqlite::types::Value;

use super::record::{Info, MlflowDraft, MlflowValue};
use super::sqlite::{SqlRow, Sqlite, Version};
use crate::format::reader::{LogProblem, RunReader};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::metrics::Skips;
use crate::model::runs::{Run, RunState};

/// Deleting an experiment also marks its runs as deleted, so the `experiments` table is not needed.
const RUNS: &str = "SELECT rowid, run_uuid, experiment_id, name, status, start_time, end_time, \
                    lifecycle_stage FROM runs WHERE rowid >= ?1 ORDER BY rowid LIMIT ?2";
/// After a full listing of runs, the next waits this many times as long as it took. Meanwhile only new and
/// recently active runs are queried, so that one live run among many is cheap.
const LISTING_BACKOFF_FACTOR: u32 = 500;
/// A database of up to this many runs is listed at every change.
const FEW_RUNS: usize = 500;
/// Checks for a table that only MLflow's databases have.
const MLFLOW_TABLE_CHECK: &str =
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
    last_rows: [Option<SqlRow>; 2],
    /// The last row read from `runs`, the earliest time for the next full listing, and whether one is
    /// pending.
    last_run: Option<SqlRow>,
    next_listing: Instant,
    owes_listing: bool,
    /// The name under which each run was last returned, by MLflow's run id.
    handed: BTreeMap<String, String>,
    gone: Vec<String>,
    problem: Option<String>,
}

struct Runs {
    /// Runs by MLflow's id. A deleted run is `None`, so that its values are not kept.
    all: BTreeMap<String, Option<Stored>>,
    /// The ids of the runs that have changed or gone since the last call to [`RunReader::runs`].
    changed: BTreeSet<String>,
    /// The `rowid` of each unfinished run that has changed since the last full listing.
    active: BTreeSet<i64>,
    skips: Skips,
}

struct Stored {
    /// The experiment id and the run's metadata. `None` while only its values have been read.
    info: Option<(String, Info)>,
    row: Option<i64>,
    record: MlflowDraft,
}

impl Database {
    /// Matches any SQLite file name. Users name the database freely, so its tables decide whether it is
    /// MLflow's.
    pub fn wants(name: &str) -> bool {
        [".db", ".sqlite", ".sqlite3"].iter().any(|end| name.ends_with(end))
    }

    /// Whether the file name alone shows that the database is MLflow's.
    pub fn is_surely(name: &str) -> bool {
        name.contains("mlflow") || name.contains("mlruns")
    }

    pub fn new(path: InputPath, skips: Skips) -> Self {
        let runs =
            Runs { all: BTreeMap::new(), changed: BTreeSet::new(), active: BTreeSet::new(), skips };
        Self {
            sqlite: Sqlite::new(path),
            seen: None,
            runs,
            last_rows: [None, None],
            last_run: None,
            next_listing: Instant::now(),
            owes_listing: false,
            handed: BTreeMap::new(),
            gone: Vec::new(),
            problem: None,
        }
    }

    /// A run by MLflow's id, with the id of its experiment.
    pub fn run(&mut self, id: &str) -> Option<(&str, &mut Run)> {
        let Stored { info, record, .. } = self.runs.all.get_mut(id)?.as_mut()?;
        Some((&info.as_ref()?.0, record.shown()?))
    }

    /// Returns false if what was read before is no longer valid, as after `mlflow gc`. Run states are read
    /// before values, so that a run shown as ended has all of its values.
    fn read(&mut self, heartbeat: &Heartbeat) -> io::Result<bool> {
        if self.runs.all.is_empty()
            && self.sqlite.rows(MLFLOW_TABLE_CHECK, 0, heartbeat)?.is_empty()
        {
            return Ok(true);
        }
        let is_current = self.list_runs(heartbeat)?;
        let Self { sqlite, runs, last_rows: [metric, param], .. } = self;
        Ok(is_current
            && read_new_rows(sqlite, METRICS, metric, heartbeat, |row| {
                runs.add_value(row).unwrap_or(())
            })?
            && read_new_rows(sqlite, PARAMS, param, heartbeat, |row| {
                runs.add_param(row).unwrap_or(())
            })?)
    }

    fn list_runs(&mut self, heartbeat: &Heartbeat) -> io::Result<bool> {
        let (started, mut listed) = (Instant::now(), Vec::new());
        let is_small = self.runs.all.len() <= FEW_RUNS;
        self.owes_listing =
            !is_small && started < self.next_listing && self.runs.active.len() <= FEW_RUNS;
        if !self.owes_listing {
            self.last_run = None;
        } else if !self.runs.active.is_empty() {
            let rows = Vec::from_iter(self.runs.active.iter().map(i64::to_string)).join(",");
            let query = RUNS.replace("WHERE", &format!("WHERE rowid IN ({rows}) AND"));
            read_new_rows(&mut self.sqlite, &query, &mut None, heartbeat, |row| {
                listed.push(row.clone())
            })?;
        }
        let is_same =
            read_new_rows(&mut self.sqlite, RUNS, &mut self.last_run, heartbeat, |row| {
                listed.push(row.clone())
            })?;
        if !self.owes_listing {
            self.runs.active.clear();
            self.next_listing = Instant::now() + started.elapsed() * LISTING_BACKOFF_FACTOR;
        }
        Ok(is_same && self.runs.describe(&listed, !self.owes_listing))
    }
}

impl RunReader for Database {
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        let outcome = self.sqlite.version().and_then(|version| {
            let is_listing_due = self.owes_listing && self.next_listing <= Instant::now();
            if self.seen.replace(version.clone()) == Some(version) && !is_listing_due {
                return Ok(false);
            }
            while !self.read(heartbeat)? {
                self.runs.changed.extend(std::mem::take(&mut self.runs.all).into_keys());
                self.last_rows = [None, None];
            }
            Ok(true)
        });
        match outcome {
            Ok(true) => {
                self.problem = None;
                return !self.runs.changed.is_empty();
            }
            Err(error) if self.sqlite.path().is_unreported(&error) => {
                let path = self.sqlite.path().display();
                self.problem = Some(format!("cannot read {path} as MLflow's database: {error}"));
            }
            _ => {}
        }
        false
    }

    /// Returns the changed runs, each named `EXPERIMENT_ID/RUN_ID`.
    fn runs(&mut self) -> Vec<(String, Run)> {
        let mut runs = Vec::new();
        for id in std::mem::take(&mut self.runs.changed) {
            let own = self
                .run(&id)
                .map(|(experiment, run)| (format!("{experiment}/{id}"), run.settled_copy()));
            let name = own.as_ref().map(|(name, _)| name.clone());
            self.gone.extend(self.handed.remove(&id).filter(|old| Some(old) != name.as_ref()));
            self.handed.extend(name.map(|name| (id, name)));
            runs.extend(own);
        }
        runs
    }

    fn gone_runs(&mut self) -> Option<Vec<String>> {
        Some(std::mem::take(&mut self.gone))
    }

    /// Other programs' files end in `.db` too, so a file that is not SQLite is reported only if it has MLflow
    /// in its name.
    fn problem(&self) -> Option<LogProblem> {
        let may_be_mlflows = self.seen.as_ref().is_some_and(Version::is_sqlite)
            || Self::is_surely(&self.sqlite.path().name());
        if may_be_mlflows { self.problem.clone().map(LogProblem::Unreadable) } else { None }
    }
}

/// Passes the rows after `last` to `take`. Returns false if the row `last` is no longer the same.
fn read_new_rows(
    sqlite: &mut Sqlite,
    query: &str,
    last: &mut Option<SqlRow>,
    heartbeat: &Heartbeat,
    mut take: impl FnMut(&SqlRow),
) -> io::Result<bool> {
    loop {
        let from = last.as_ref().and_then(|row| whole(&row[0])).unwrap_or(i64::MIN);
        let mut rows = sqlite.rows(query, from, heartbeat)?;
        // A run's row changes as it ends, so only the columns that identify a row are compared.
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
    /// Marks a run as changed and returns it. `None` for a deleted run.
    fn changing(&mut self, id: &str) -> Option<&mut Stored> {
        if !self.all.contains_key(id) {
            let record = MlflowDraft::new(id.into(), self.skips.clone());
            self.all.insert(id.into(), Some(Stored { info: None, row: None, record }));
        }
        let stored = self.all.get_mut(id)?.as_mut()?;
        if !self.changed.contains(id) {
            self.changed.insert(id.into());
            self.active.extend(stored.row);
        }
        Some(stored)
    }

    /// Applies rows of the `runs` table, which are all of them if `is_whole`. Returns false if a reread is
    /// needed: a deleted run was restored, whose values were not kept, or a run was purged.
    fn describe(&mut self, rows: &[SqlRow], is_whole: bool) -> bool {
        let ids: BTreeSet<_> = rows.iter().filter_map(|row| text(&row[1])).collect();
        let was_listed = |stored: &Option<Stored>| stored.as_ref().is_none_or(|s| s.info.is_some());
        if is_whole
            && self.all.iter().any(|(id, stored)| was_listed(stored) && !ids.contains(id.as_str()))
        {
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
            let (has_ended, number) = (described.end.is_some(), whole(&row[0]));
            (stored.info, stored.row) = (info, number);
            match has_ended {
                true => self.active.remove(&number.unwrap_or(-1)),
                false => self.active.insert(number.unwrap_or(-1)),
            };
        }
        true
    }

    fn add_value(&mut self, row: &SqlRow) -> Option<()> {
        // SQL has neither NaN nor infinity, so MLflow keeps a flag, and the largest number.
        let value = match number(&row[3])? {
            _ if whole(&row[6]) == Some(1) => f64::NAN,
            value if value.abs() == f64::MAX => value * f64::INFINITY,
            value => value,
        };
        let logged = MlflowValue { milliseconds: number(&row[4])?, value, step: whole(&row[5])? };
        self.changing(text(&row[1])?)?.record.add(text(&row[2])?, logged);
        Some(())
    }

    fn add_param(&mut self, row: &SqlRow) -> Option<()> {
        self.changing(text(&row[1])?)?.record.add_param(text(&row[2])?, text(&row[3])?);
        Some(())
    }
}

/// A run's experiment and description, unless it is deleted.
fn info_of(row: &SqlRow) -> Option<(String, Info)> {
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
