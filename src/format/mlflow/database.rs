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

/// Deleting an experiment marks its runs too.
const RUNS: &str = "SELECT rowid, run_uuid, experiment_id, name, status, start_time, end_time, \
                    lifecycle_stage FROM runs WHERE rowid >= ?1 ORDER BY rowid LIMIT ?2";
/// Listing all runs rests this many times as long as it took. Meanwhile only new runs and lately
/// active ones are looked at, so that one live run among many costs little.
const LISTING_REST_FACTOR: u32 = 500;
/// A database of up to this many runs is listed at every change.
const FEW_RUNS: usize = 500;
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
    last_rows: [Option<SqlRow>; 2],
    /// The last row of the runs, when they may next all be listed, and whether that is owed.
    last_run: Option<SqlRow>,
    next_listing: Instant,
    owes_listing: bool,
    /// Our name of each run that has been handed over, by MLflow's id.
    handed: BTreeMap<String, String>,
    gone: Vec<String>,
    problem: Option<String>,
}

struct Runs {
    /// By MLflow's id. A deleted one is `None`, so that its values are not kept.
    all: BTreeMap<String, Option<Stored>>,
    /// The ids of those that have changed or gone since they were last asked for.
    changed: BTreeSet<String>,
    /// The rows of the runs that have changed since all were listed, and have not ended.
    active: BTreeSet<i64>,
    skips: Skips,
}

struct Stored {
    /// With its experiment. A value may be read before its run's row is.
    info: Option<(String, Info)>,
    row: Option<i64>,
    record: MlflowDraft,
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

    /// Returns false if what was read before no longer holds, as after `mlflow gc`. The ends are
    /// read before the values, so that a run which has ended has them all.
    fn read(&mut self, heartbeat: &Heartbeat) -> io::Result<bool> {
        if self.runs.all.is_empty() && self.sqlite.rows(MARK, 0, heartbeat)?.is_empty() {
            return Ok(true);
        }
        let is_current = self.list_runs(heartbeat)?;
        let Self { sqlite, runs, last_rows: [metric, param], .. } = self;
        Ok(is_current
            && read_on(sqlite, METRICS, metric, heartbeat, |row| {
                runs.add_value(row).unwrap_or(())
            })?
            && read_on(sqlite, PARAMS, param, heartbeat, |row| runs.add_param(row).unwrap_or(()))?)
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
            read_on(&mut self.sqlite, &query, &mut None, heartbeat, |row| {
                listed.push(row.clone())
            })?;
        }
        let is_same = read_on(&mut self.sqlite, RUNS, &mut self.last_run, heartbeat, |row| {
            listed.push(row.clone())
        })?;
        if !self.owes_listing {
            self.runs.active.clear();
            self.next_listing = Instant::now() + started.elapsed() * LISTING_REST_FACTOR;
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

    /// Each is named `EXPERIMENT_ID/RUN_ID`.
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

    /// Other programs' files end in `.db` too, so one that is not SQLite's needs MLflow in its name.
    fn problem(&self) -> Option<LogProblem> {
        let may_be_mlflows = self.seen.as_ref().is_some_and(Version::is_sqlite)
            || Self::is_surely(&self.sqlite.path().name());
        self.problem.clone().filter(|_| may_be_mlflows).map(LogProblem::Unreadable)
    }
}

/// Hands over the rows after `last`. Returns false if that row is no longer the same.
fn read_on(
    sqlite: &mut Sqlite,
    query: &str,
    last: &mut Option<SqlRow>,
    heartbeat: &Heartbeat,
    mut take: impl FnMut(&SqlRow),
) -> io::Result<bool> {
    loop {
        let from = last.as_ref().and_then(|row| whole(&row[0])).unwrap_or(i64::MIN);
        let mut rows = sqlite.rows(query, from, heartbeat)?;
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

    /// Returns false if a deleted run is back, whose values were not kept, or one has been purged.
    /// `is_whole` says that these are all rows.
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
