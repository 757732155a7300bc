//! The CSV and JSON files of one folder: which are logs, and how the rest stay cheap.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::vetting::{Verdict, vet};
use super::{Context, names};
use crate::format::table::{Problem, TableFile};
use crate::io::tail::Stamp;
use crate::model::runs::Run;

/// After this many files that are no logs, and none that is, the folder is taken for a data set.
const MOST_MISSES: usize = 20;
/// A file that is no log seldom becomes one, so it is looked at ever more rarely.
const LONGEST_REST: Duration = Duration::from_secs(300);

/// Follows the logs among a folder's tables.
pub struct Tables {
    /// By name.
    files: BTreeMap<String, Table>,
    /// Not opened, unless a file that is empty now turns out to be a log.
    spare: Vec<(String, PathBuf)>,
    /// How many files gave runs when those were last gone through.
    logs_when_opened: Option<usize>,
    made_at: Instant,
    data_seen_at: Instant,
}

struct Table {
    path: PathBuf,
    state: State,
    is_reported: bool,
}

enum State {
    /// With how the file was, if it is to be vetted again only once it has changed.
    Unsure(Option<Stamp>),
    Data(Option<Stamp>),
    Log {
        file: Box<TableFile>,
        is_clear: bool,
    },
}

impl Default for Tables {
    fn default() -> Self {
        let (made_at, data_seen_at) = (Instant::now(), Instant::now());
        Self {
            files: BTreeMap::new(),
            spare: Vec::new(),
            logs_when_opened: None,
            made_at,
            data_seen_at,
        }
    }
}

impl Tables {
    /// Returns whether a log has gone.
    pub fn set_files(&mut self, listed: Vec<(String, PathBuf)>) -> bool {
        let mut old = std::mem::take(&mut self.files);
        (self.spare, self.logs_when_opened) = (Vec::new(), None);
        for (name, path) in listed {
            match old.remove(&name) {
                Some(table) => drop(self.files.insert(name, table)),
                None => self.spare.push((name, path)),
            }
        }
        old.values().any(Table::is_log)
    }

    pub fn leave_out(&mut self, name: &str) {
        self.files.remove(name);
        self.spare.retain(|(own, _)| own != name);
    }

    /// Reads one file ahead of the others. Returns whether it gives a run, and whether it changed.
    pub fn read_first(&mut self, name: &str, folder: &str, context: &Context) -> (bool, bool) {
        if let Some(at) = self.spare.iter().position(|(own, _)| own == name) {
            let (name, path) = self.spare.swap_remove(at);
            self.files.insert(name, Table::new(path));
        }
        let Some(table) = self.files.get_mut(name) else { return (false, false) };
        let changed = table.catch_up(false, folder, context);
        (table.runs().next().is_some(), changed)
    }

    /// Returns whether any run may have changed.
    pub fn catch_up(&mut self, folder: &str, context: &Context) -> bool {
        let rest = (self.data_seen_at - self.made_at).min(LONGEST_REST);
        let sees_data = self.data_seen_at.elapsed() >= rest;
        if sees_data {
            self.data_seen_at = Instant::now();
        }
        let mut changed = false;
        for table in self.files.values_mut() {
            changed |= table.catch_up(sees_data, folder, context);
        }
        if !self.spare.is_empty() {
            changed |= self.open_spare(folder, context);
        }
        changed
    }

    fn open_spare(&mut self, folder: &str, context: &Context) -> bool {
        let mut logs = self.files.values_mut().filter_map(|one| one.runs().next()).count();
        let mut changed = false;
        if self.logs_when_opened.replace(logs).is_some_and(|before| before >= logs) {
            return false;
        }
        let mut spare = std::mem::take(&mut self.spare);
        spare.sort_by_cached_key(|(name, _)| (!names::may_be_log(name), name.clone()));
        for (name, path) in spare {
            let allowed = if names::may_be_log(&name) { 10 * MOST_MISSES } else { MOST_MISSES };
            if self.files.len() - logs >= allowed * (logs + 1) {
                self.spare.push((name, path));
                continue;
            }
            let mut table = Table::new(path);
            changed |= table.catch_up(true, folder, context);
            logs += usize::from(table.runs().next().is_some());
            self.files.insert(name, table);
        }
        self.logs_when_opened = Some(logs);
        if self.files.values().all(|table| matches!(table.state, State::Data(_))) {
            self.spare = Vec::new();
        }
        changed
    }

    /// Whether the end of a file is held back for a moment.
    pub fn is_waiting(&self) -> bool {
        self.files.values().any(|table| match &table.state {
            State::Unsure(stamp) => stamp.is_none(),
            State::Data(_) => false,
            State::Log { file, is_clear } => *is_clear && file.is_waiting(),
        })
    }

    /// Each run with its file's name, and with what tells it from others in that file.
    pub fn runs(&mut self) -> impl Iterator<Item = (&str, Option<&str>, &mut Run)> {
        let files = self.files.iter_mut();
        files.flat_map(|(name, table)| table.runs().map(move |(part, run)| (&**name, part, run)))
    }
}

impl Table {
    fn new(path: PathBuf) -> Self {
        Self { path, state: State::Unsure(None), is_reported: false }
    }

    fn is_log(&self) -> bool {
        matches!(self.state, State::Log { .. })
    }

    fn runs(&mut self) -> impl Iterator<Item = (Option<&str>, &mut Run)> {
        let file = match &mut self.state {
            State::Log { file, is_clear: true } => Some(file),
            _ => None,
        };
        file.into_iter().flat_map(|file| file.runs())
    }

    fn stamp(&self) -> Option<Stamp> {
        self.path.metadata().ok().map(|metadata| Stamp::of(&metadata))
    }

    fn catch_up(&mut self, sees_data: bool, folder: &str, context: &Context) -> bool {
        let was_log = self.is_log();
        match self.state {
            State::Data(_) if !sees_data => return false,
            State::Unsure(seen) | State::Data(seen) => self.vet(seen, folder, context),
            State::Log { .. } => {}
        }
        let State::Log { file, is_clear } = &mut self.state else { return false };
        let (outcome, was_clear) = (file.catch_up(), *is_clear);
        match outcome {
            Ok(changed) => {
                *is_clear = true;
                context.report(None, &mut self.is_reported);
                changed || !was_clear
            }
            Err(Problem::NoLog(why)) => {
                if names::ending(&self.path.to_string_lossy()) != "log" {
                    context.near_miss.get_or_init(|| why);
                }
                self.state = State::Data(self.stamp());
                was_log
            }
            Err(Problem::Unclear(why)) => {
                *is_clear = false;
                context.report(Some(&why), &mut self.is_reported);
                was_log && was_clear
            }
            // A file that has just been deleted goes with the next listing.
            Err(Problem::Unreadable(why)) => {
                context.report(self.path.exists().then_some(&why), &mut self.is_reported);
                false
            }
        }
    }

    fn vet(&mut self, seen: Option<Stamp>, folder: &str, context: &Context) {
        let stamp = self.stamp();
        if seen.is_some() && seen == stamp {
            return;
        }
        context.pulse.beat();
        self.state = match vet(&self.path, folder, context) {
            Ok(Verdict::Log) => {
                let Context { columns, skips, pulse, .. } = context;
                let file = TableFile::new(
                    self.path.clone(),
                    columns.clone(),
                    skips.clone(),
                    pulse.clone(),
                );
                State::Log { file: file.into(), is_clear: true }
            }
            Ok(Verdict::Data) => State::Data(stamp),
            Ok(Verdict::TooEarly) => State::Unsure(stamp),
            Ok(Verdict::Waiting) => State::Unsure(None),
            Err(error) => {
                let why = format!("cannot read {}: {error}", self.path.display());
                let is_there = error.kind() != ErrorKind::NotFound;
                context.report(is_there.then_some(&why), &mut self.is_reported);
                State::Data(None)
            }
        };
    }
}
