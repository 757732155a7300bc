//! The CSV and JSON files of one folder: which are logs, and how the rest stay cheap.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use super::vetting::{Verdict, has_lost_header, vet};
use super::{Context, names};
use crate::format::table::{Problem, TableFile};
use crate::io::input::InputPath;
use crate::io::tail::Stamp;
use crate::model::runs::Run;

/// After this many files that are no logs, for each that is, the rest are taken for a data set.
const MOST_MISSES: usize = 1_000;
/// The same below a folder such as `data`.
const MOST_MISSES_AMONG_DATA: usize = 20;
/// A file that is no log seldom becomes one, so it is looked at ever more rarely.
const LONGEST_REST: Duration = Duration::from_secs(300);

/// Follows the logs among a folder's tables.
pub struct Tables {
    /// By name.
    files: BTreeMap<String, Table>,
    /// Not opened, unless a file that is empty now turns out to be a log.
    spare: Vec<(String, InputPath)>,
    /// The names of the files that have rotated copies.
    rotated: HashSet<String>,
    is_limit_counted: bool,
    /// How many files gave runs when those were last gone through.
    logs_when_opened: Option<usize>,
    made_at: Instant,
    data_seen_at: Instant,
}

struct Table {
    path: InputPath,
    is_rotated: bool,
    state: State,
    is_reported: bool,
}

enum State {
    /// With how the file was, if it is to be vetted again only once it has changed.
    Unsure(Option<Stamp>),
    Data(Option<Stamp>),
    /// It could not be opened, and is tried again at each visit.
    Refused,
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
            rotated: HashSet::new(),
            is_limit_counted: false,
            logs_when_opened: None,
            made_at,
            data_seen_at,
        }
    }
}

impl Tables {
    /// Returns whether a log has gone.
    pub fn set_files(
        &mut self,
        listed: Vec<(String, InputPath)>,
        rotated: HashSet<String>,
    ) -> bool {
        let mut old = std::mem::take(&mut self.files);
        (self.spare, self.logs_when_opened) = (Vec::new(), None);
        for (name, path) in listed {
            match old.remove(&name) {
                Some(mut table) => {
                    // A copy that has just come may have the header that the file lacks.
                    if rotated.contains(&name) && !table.is_rotated && !table.is_log() {
                        table.state = State::Unsure(None);
                    }
                    table.is_rotated = rotated.contains(&name);
                    self.files.insert(name, table);
                }
                None => self.spare.push((name, path)),
            }
        }
        self.rotated = rotated;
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
            let table = Table::new(path, self.rotated.contains(&name));
            self.files.insert(name, table);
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
        let most = if names::is_among_data(folder) { MOST_MISSES_AMONG_DATA } else { MOST_MISSES };
        for (name, path) in spare {
            let allowed = if names::may_be_log(&name) { 10 * most } else { most };
            if self.files.len() - logs >= allowed * (logs + 1) {
                self.spare.push((name, path));
                continue;
            }
            let mut table = Table::new(path, self.rotated.contains(&name));
            changed |= table.catch_up(true, folder, context);
            logs += usize::from(table.runs().next().is_some());
            self.files.insert(name, table);
        }
        self.logs_when_opened = Some(logs);
        // A data set beside the runs is usual, so this is counted without a line in the log.
        if let Some((_, path)) = self.spare.first()
            && !std::mem::replace(&mut self.is_limit_counted, true)
        {
            let problem = "and the tables after it are taken for a data set; move logs elsewhere";
            context.skips.count("table_limit", format_args!("{} {problem}", path.display()));
        }
        if self.files.values().all(|table| matches!(table.state, State::Data(_))) {
            self.spare = Vec::new();
        }
        changed
    }

    /// Whether the end of a file is held back for a moment.
    pub fn is_waiting(&self) -> bool {
        self.files.values().any(|table| match &table.state {
            State::Unsure(stamp) => stamp.is_none(),
            State::Data(_) | State::Refused => false,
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
    fn new(path: InputPath, is_rotated: bool) -> Self {
        Self { path, is_rotated, state: State::Unsure(None), is_reported: false }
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
        self.path.as_path().metadata().ok().map(|metadata| Stamp::of(&metadata))
    }

    /// Reports a file that gives no run only because its header is missing.
    fn check_header(&mut self, folder: &str, context: &Context) {
        if self.path.as_path().is_file()
            && has_lost_header(&self.path, self.is_rotated, folder, context)
        {
            let problem = format!(
                "{} has rows but no header, as after `copytruncate`; keep the rotated copy that has \
                 the header beside it, or put the header back",
                self.path.display()
            );
            context.report(Some(&problem), &mut self.is_reported);
        }
    }

    fn catch_up(&mut self, sees_data: bool, folder: &str, context: &Context) -> bool {
        let was_log = self.is_log();
        match self.state {
            State::Data(_) if !sees_data => return false,
            State::Unsure(seen) | State::Data(seen) => self.vet(seen, folder, context),
            State::Refused => self.vet(None, folder, context),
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
                self.check_header(folder, context);
                if names::ending(&self.path.name()) != "log" {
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
                let is_news = self.stamp().is_some() && !self.path.is_refused();
                context.report(is_news.then_some(&why), &mut self.is_reported);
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
        self.state = match vet(&self.path, self.is_rotated, folder, context) {
            Ok(Verdict::Log) => {
                let Context { columns, skips, pulse, .. } = context;
                let file = TableFile::new(
                    self.path.clone(),
                    self.is_rotated,
                    columns.clone(),
                    skips.clone(),
                    pulse.clone(),
                );
                State::Log { file: file.into(), is_clear: true }
            }
            Ok(Verdict::Data) => {
                self.check_header(folder, context);
                State::Data(stamp)
            }
            Ok(Verdict::TooEarly) => State::Unsure(stamp),
            Ok(Verdict::Waiting) => State::Unsure(None),
            Err(_) if self.path.is_refused() => State::Refused,
            Err(error) => {
                let why = format!("cannot read {}: {error}", self.path.display());
                context
                    .report(self.path.is_unreported(&error).then_some(&why), &mut self.is_reported);
                State::Data(None)
            }
        };
    }
}
