//! Follows one run's folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::rank_reader::{RankReader, Reach};
use crate::clock::unix_now;
use crate::io::Pulse;
use crate::io::tail::Stamp;
use crate::metrics::Skips;
use crate::model::ranks::{Job, MachineRecord};
use crate::text::read_small_file;

const MAX_FILES: usize = 100_000;
/// A folder's time is too coarse to show a change made this soon after the last.
const TIME_GRAIN_SECONDS: f64 = 2.0;

/// The kinds of file in a run's folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Rank,
    /// A rank's file from before the latest restart.
    Previous,
    Machine,
}

impl Kind {
    pub fn of(path: &Path) -> Option<Self> {
        match (path.file_name()?.to_str()?.split_once('-')?.0, path.extension()?.to_str()?) {
            ("rank", "bin") => Some(Self::Rank),
            ("rank", "previous") => Some(Self::Previous),
            ("machine", "json") => Some(Self::Machine),
            _ => None,
        }
    }
}

/// The files of one job.
pub struct JobReader {
    folder: PathBuf,
    reach: Reach,
    listed: Option<Stamp>,
    files: BTreeMap<OsString, (Kind, RankReader)>,
}

impl JobReader {
    pub fn new(folder: PathBuf, reach: Reach) -> Self {
        Self { folder, reach, listed: None, files: BTreeMap::new() }
    }

    /// Returns whether anything may have changed. A job that has ended costs one `stat`.
    pub fn refresh(&mut self, skips: &Skips, pulse: &Pulse) -> io::Result<bool> {
        let stamp = Stamp::of(&self.folder.metadata()?);
        let is_relisted = self.listed != Some(stamp);
        if is_relisted {
            self.list(skips)?;
            self.listed =
                Some(stamp).filter(|_| unix_now() - stamp.modified_at() > TIME_GRAIN_SECONDS);
        }
        let mut has_changed = is_relisted;
        for (kind, file) in
            self.files.values_mut().filter(|(_, file)| is_relisted || file.may_change())
        {
            pulse.beat();
            has_changed = true;
            if let Some(problem) = file.refresh(self.reach) {
                skips.add("bad_file", format_args!("{} {problem}", file.path().display()));
            }
            // Only how they ended still matters.
            if let Some(rank) = file.rank.as_mut().filter(|_| *kind == Kind::Previous) {
                rank.rows = Default::default();
            }
        }
        Ok(has_changed)
    }

    fn list(&mut self, skips: &Skips) -> io::Result<()> {
        let mut known = std::mem::take(&mut self.files);
        for entry in self.folder.read_dir()? {
            let path = entry?.path();
            let Some((kind, name)) = Kind::of(&path).zip(path.file_name().map(OsString::from))
            else {
                continue;
            };
            if self.files.len() >= MAX_FILES {
                skips.add(
                    "file_limit",
                    format_args!("{} has over {MAX_FILES} files", self.folder.display()),
                );
                break;
            }
            if kind != Kind::Machine {
                let file = known.remove(&name).unwrap_or_else(|| (kind, RankReader::new(path)));
                self.files.insert(name, file);
            }
        }
        Ok(())
    }

    /// `None` while it has no rank within reach.
    pub fn job(&self) -> Option<Job> {
        let ranks = |wanted| {
            let files = self.files.values().filter(|(kind, _)| *kind == wanted);
            files.filter_map(|(_, file)| file.rank.clone()).collect()
        };
        let job = Job::new(run_id(&self.folder), ranks(Kind::Rank), ranks(Kind::Previous));
        (!job.ranks.is_empty()).then_some(job)
    }
}

pub fn run_id(folder: &Path) -> String {
    let whole = std::path::absolute(folder).unwrap_or_default();
    whole.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Reads a whole job once, with what `exec` saw on its machines.
pub fn read_job(folder: &Path, skips: &Skips) -> io::Result<Option<Job>> {
    let mut reader = JobReader::new(folder.to_owned(), Reach::Everywhere);
    reader.refresh(skips, &Pulse::default())?;
    let paths = folder.read_dir()?.take(2 * MAX_FILES).filter_map(|entry| Some(entry.ok()?.path()));
    let records = paths.filter(|path| Kind::of(path) == Some(Kind::Machine) && path.is_file());
    let machines: Vec<MachineRecord> = records
        .filter_map(|path| serde_json::from_str(&read_small_file(&path).ok()?).ok())
        .collect();
    Ok(reader.job().map(|job| Job { machines, ..job }))
}
