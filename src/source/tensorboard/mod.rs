//! A tree of TensorBoard event files.
//!
//! It is polled, because change notices miss what other machines write to a network mount. Folders
//! that changed lately are looked at in every poll, and the others take turns.

mod events;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod records;
mod run_files;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::run_files::RunFiles;
use crate::clock::unix_now;
use crate::io::Pulse;
use crate::io::tail::Stamp;
use crate::metrics::Skips;
use crate::model::runs::SharedRuns;
use crate::model::runs::liveness;
use crate::supervisor::{Follower, Polled, SourceError};

const MAX_FOLDERS: usize = 50_000;
const MAX_FILES_PER_RUN: usize = 10_000;
const ACTIVE_FOR: Duration = Duration::from_secs(300);
const LEAST_TURNS_PER_POLL: usize = 50;
const MOST_POLLS_BETWEEN_TURNS: usize = 20;
/// Some mounts give folders no times, so each is listed this often whatever its time says.
const RELIST_AFTER: Duration = Duration::from_secs(300);
/// A folder's time is too coarse to show a change made this soon after the last.
const TIME_GRAIN_SECONDS: f64 = 2.0;

struct Context {
    runs: SharedRuns,
    skips: Skips,
    pulse: Pulse,
}

struct Folder {
    /// Its real path, which keeps a loop of links from being followed.
    real: PathBuf,
    listed: Option<(Stamp, Instant)>,
    changed_at: Option<Instant>,
    is_reported: bool,
    run: RunFiles,
}

pub struct TensorBoard {
    root: PathBuf,
    /// By path below the root.
    folders: BTreeMap<PathBuf, Folder>,
    real_paths: HashSet<PathBuf>,
    last_turn: PathBuf,
    is_loaded: bool,
    context: Context,
}

impl TensorBoard {
    pub fn new(root: PathBuf, runs: SharedRuns, skips: Skips) -> Self {
        Self {
            root,
            folders: BTreeMap::new(),
            real_paths: HashSet::new(),
            last_turn: PathBuf::new(),
            is_loaded: false,
            context: Context { runs, skips, pulse: Pulse::default() },
        }
    }

    fn read(&mut self) -> io::Result<()> {
        if !self.root.metadata()?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        if self.folders.is_empty() {
            self.root.read_dir()?;
            self.adopt(PathBuf::new());
        }
        let mut due = self.due_folders();
        while let Some(path) = due.pop() {
            self.context.pulse.beat();
            due.extend(self.visit(&path));
        }
        for folder in self.folders.values_mut() {
            // After an outage, every run's state has been withdrawn.
            if !self.is_loaded || liveness::is_due(folder.run.quiet_at) {
                folder.run.publish(&self.context);
            }
        }
        self.is_loaded = true;
        Ok(())
    }

    fn due_folders(&mut self) -> Vec<PathBuf> {
        let turns = LEAST_TURNS_PER_POLL
            .max(self.folders.len() / MOST_POLLS_BETWEEN_TURNS)
            .min(self.folders.len());
        let later =
            self.folders.range::<Path, _>((Bound::Excluded(&*self.last_turn), Bound::Unbounded));
        let mut due: Vec<_> =
            later.chain(&self.folders).take(turns).map(|(path, _)| path.clone()).collect();
        self.last_turn = due.last().cloned().unwrap_or_default();
        let active = self.folders.iter().filter(|(_, folder)| {
            folder.changed_at.is_some_and(|time| time.elapsed() < ACTIVE_FOR)
        });
        due.extend(active.map(|(path, _)| path.clone()).chain([PathBuf::new()]));
        due.sort();
        due.dedup();
        due
    }

    /// Returns whether the folder is new.
    fn adopt(&mut self, path: PathBuf) -> bool {
        if self.folders.contains_key(&path) {
            return false;
        }
        if self.folders.len() >= MAX_FOLDERS {
            let explanation = format_args!(
                "only {MAX_FOLDERS} folders are followed; give --tensorboard.logdir a folder further down"
            );
            self.context.skips.add("folder_limit", explanation);
            return false;
        }
        let Some(real) = self
            .root
            .join(&path)
            .canonicalize()
            .ok()
            .filter(|real| self.real_paths.insert(real.clone()))
        else {
            return false;
        };
        let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        let run = RunFiles::new(if parts.is_empty() { ".".to_owned() } else { parts.join("/") });
        self.folders
            .insert(path, Folder { real, listed: None, changed_at: None, is_reported: false, run });
        true
    }

    /// Returns the new folders inside.
    fn visit(&mut self, path: &Path) -> Vec<PathBuf> {
        let Some(folder) = self.folders.get_mut(path) else { return Vec::new() };
        let (context, full) = (&self.context, self.root.join(path));
        let mut inside = match folder.relist(&full, context) {
            Ok(inside) => inside,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                folder.run.start_over(context);
                self.real_paths.remove(&folder.real);
                self.folders.remove(path);
                // If it was renamed, its new name was passed over as the same folder.
                path.parent()
                    .and_then(|parent| self.folders.get_mut(parent))
                    .map(|parent| parent.listed.take());
                return Vec::new();
            }
            Err(error) => {
                if !std::mem::replace(&mut folder.is_reported, true) {
                    context.skips.add(
                        "unreadable_file",
                        format_args!(
                            "{} cannot be listed: {error}; check its permissions",
                            full.display()
                        ),
                    );
                }
                Vec::new()
            }
        };
        if !folder.run.is_empty() && folder.run.catch_up(context) && self.is_loaded {
            folder.changed_at = Some(Instant::now());
        }
        // A link such as `latest` must not take the name of the folder that it points to.
        let is_own_link = |root: &Path, below: &Path| {
            root.canonicalize()
                .is_ok_and(|root| below.canonicalize().is_ok_and(|real| real.starts_with(root)))
        };
        inside.retain(|(is_link, name)| !is_link || !is_own_link(&self.root, &full.join(name)));
        let inside = inside.into_iter().map(|(_, name)| path.join(name));
        inside.filter(|below| self.adopt(below.clone())).collect()
    }
}

impl Folder {
    /// If the folder may have changed, gives the run its files and returns the folders inside, each
    /// with whether it is a link.
    fn relist(&mut self, path: &Path, context: &Context) -> io::Result<Vec<(bool, PathBuf)>> {
        let stamp = Stamp::of(&path.metadata()?);
        if self.listed.is_some_and(|(seen, time)| seen == stamp && time.elapsed() < RELIST_AFTER) {
            return Ok(Vec::new());
        }
        let is_settled = unix_now() - stamp.modified_at() > TIME_GRAIN_SECONDS;
        let (mut folders, mut files) = (Vec::new(), Vec::new());
        for entry in path.read_dir()? {
            context.pulse.beat();
            let entry = entry?;
            let (kind, name) = (entry.file_type()?, entry.file_name());
            let text = name.to_string_lossy();
            if kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()) {
                folders.push((kind.is_symlink(), name.into()));
            } else if !text.contains("tfevents")
                || text.starts_with('.')
                || text.ends_with(".profile-empty")
            {
                // A hidden one is a copy in progress, or macOS's notes on a file.
            } else if files.len() < MAX_FILES_PER_RUN {
                files.push(entry.path());
            } else {
                context.skips.add(
                    "file_limit",
                    format_args!("{} has over {MAX_FILES_PER_RUN} event files", path.display()),
                );
            }
        }
        self.run.set_files(files, context);
        self.listed = is_settled.then(|| (stamp, Instant::now()));
        Ok(folders)
    }
}

impl Follower for TensorBoard {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async {
            self.read().map_err(|error| {
                SourceError::Failed(format!("cannot read {}: {error}; give --tensorboard.logdir the folder that holds the runs", self.root.display()))
            })
        })
    }

    fn interrupted(&mut self) {
        self.context.runs.lock().withdraw_live(self.context.skips.source());
        self.is_loaded = false;
    }

    fn pulse(&self) -> Option<Pulse> {
        Some(self.context.pulse.clone())
    }
}
