//! The files of one folder that may be logs: which are opened, and how the rest stay cheap.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use super::candidate::Candidate;
use super::{FilesContext, names};
use crate::format::reader::LogFormat;
use crate::io::input::InputPath;
use crate::model::runs::Run;

/// After this many files that are not logs, per log found, the rest are taken for a data set.
const MAX_MISSES: usize = 1_000;
/// The same limit below a folder such as `data`.
const MAX_MISSES_AMONG_DATA: usize = 20;
/// A file that is not a log seldom becomes one, so its rechecks back off up to this interval.
const MAX_RECHECK_INTERVAL: Duration = Duration::from_secs(300);

/// Follows the logs among a folder's other files.
pub struct Candidates {
    /// The files that have been opened, by name.
    files: BTreeMap<String, Candidate>,
    /// Files not opened yet. Past the limit, they are opened only if another file turns out to be a log.
    spare: Vec<(String, InputPath)>,
    /// The names of the files that have rotated copies.
    rotated: HashSet<String>,
    is_limit_counted: bool,
    /// How many files had runs when `spare` was last gone through.
    logs_when_opened: Option<usize>,
    made_at: Instant,
    data_checked_at: Instant,
}

impl Default for Candidates {
    fn default() -> Self {
        let (made_at, data_checked_at) = (Instant::now(), Instant::now());
        Self {
            files: BTreeMap::new(),
            spare: Vec::new(),
            rotated: HashSet::new(),
            is_limit_counted: false,
            logs_when_opened: None,
            made_at,
            data_checked_at,
        }
    }
}

impl Candidates {
    /// Returns whether a log has gone.
    pub fn set_files(
        &mut self,
        listed: BTreeMap<String, InputPath>,
        rotated: HashSet<String>,
    ) -> bool {
        let mut old = std::mem::take(&mut self.files);
        (self.spare, self.logs_when_opened) = (Vec::new(), None);
        for (name, path) in listed {
            match old.remove(&name) {
                Some(mut file) => {
                    // A copy that has just come may have the header that the file lacks.
                    if rotated.contains(&name) && !file.is_rotated && !file.is_log() {
                        file.forget_verdict();
                    }
                    file.is_rotated = rotated.contains(&name);
                    self.files.insert(name, file);
                }
                None => self.spare.push((name, path)),
            }
        }
        self.rotated = rotated;
        old.values().any(Candidate::is_log)
    }

    pub fn leave_out(&mut self, name: &str) {
        self.files.remove(name);
        self.spare.retain(|(own, _)| own != name);
    }

    /// Reads one file ahead of the others. Returns whether it gives a run, and whether it changed.
    pub fn read_first(&mut self, name: &str, folder: &str, context: &FilesContext) -> (bool, bool) {
        if let Some(at) = self.spare.iter().position(|(own, _)| own == name) {
            let (name, path) = self.spare.swap_remove(at);
            let file = Candidate::new(path, self.rotated.contains(&name));
            self.files.insert(name, file);
        }
        let Some(file) = self.files.get_mut(name) else { return (false, false) };
        let changed = follow(file, false, folder, context);
        (file.has_runs(), changed)
    }

    /// Returns whether any run may have changed.
    pub fn catch_up(&mut self, folder: &str, context: &FilesContext) -> bool {
        let rest = (self.data_checked_at - self.made_at).min(MAX_RECHECK_INTERVAL);
        let rechecks_data = self.data_checked_at.elapsed() >= rest;
        if rechecks_data {
            self.data_checked_at = Instant::now();
        }
        let mut changed = false;
        for file in self.files.values_mut() {
            changed |= follow(file, rechecks_data, folder, context);
        }
        if !self.spare.is_empty() {
            changed |= self.open_spare(folder, context);
        }
        changed
    }

    fn open_spare(&mut self, folder: &str, context: &FilesContext) -> bool {
        let mut logs = self.files.values().filter(|one| one.has_runs()).count();
        let mut changed = false;
        if self.logs_when_opened.replace(logs).is_some_and(|before| before >= logs) {
            return false;
        }
        let mut spare = std::mem::take(&mut self.spare);
        spare.sort_by_cached_key(|(name, _)| (!names::may_be_log(name), name.clone()));
        let most = if names::is_among_data(folder) { MAX_MISSES_AMONG_DATA } else { MAX_MISSES };
        for (name, path) in spare {
            let allowed = if names::may_be_log(&name) { 10 * most } else { most };
            if self.files.len() - logs >= allowed * (logs + 1) {
                self.spare.push((name, path));
                continue;
            }
            let mut file = Candidate::new(path, self.rotated.contains(&name));
            changed |= follow(&mut file, true, folder, context);
            logs += usize::from(file.has_runs());
            self.files.insert(name, file);
        }
        self.logs_when_opened = Some(logs);
        // A data set beside the runs is usual, so this is counted without a line in the log.
        if let Some((_, path)) = self.spare.first()
            && !self.is_limit_counted
        {
            self.is_limit_counted = true;
            let problem = "and the tables after it are treated as a data set; move any logs among them to another folder";
            context.note_skipped(path, Some(format!("{} {problem}", path.display())));
            context.skips.count("table_limit", format_args!("{} {problem}", path.display()));
        }
        if self.files.values().all(Candidate::is_data) {
            self.spare = Vec::new();
        }
        changed
    }

    /// Whether some file's last line is being held back briefly, in case it is half written.
    pub fn is_waiting(&self) -> bool {
        self.files.values().any(Candidate::is_waiting)
    }

    /// Each log's name, format and runs.
    pub fn runs(&mut self) -> impl Iterator<Item = (&str, &'static LogFormat, Vec<(String, Run)>)> {
        self.files
            .iter_mut()
            .filter_map(|(name, file)| file.runs().map(|(format, runs)| (&**name, format, runs)))
    }
}

fn follow(file: &mut Candidate, rechecks_data: bool, folder: &str, context: &FilesContext) -> bool {
    let changed = file.catch_up(rechecks_data, folder, context);
    file.report(context);
    changed
}
