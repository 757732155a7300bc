//! The runs in a ranks folder. Nothing deletes old runs, so they must be very cheap to keep.
//!
//! Each entry is examined once. After that each poll rechecks only a few, to notice a job that
//! restarts in its old folder, which does not change the parent folder.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::job_reader::TIME_GRAIN;
use super::run_folder::{FileKind, RunFolder};
use crate::io::Heartbeat;
use crate::io::tail::Stamp;

const MAX_ENTRIES: usize = 2_000_000;
/// How many entries of a folder are checked to tell whether it is a run's folder.
const MAX_CHECKED_FILES: usize = 1_000;
/// Each poll rechecks this many entries in each of three groups: the newest, the `NEXT_NEWEST`, and all.
const RECHECKS_PER_GROUP: usize = 50;
const NEXT_NEWEST: usize = 1_000;

/// A run, as one of its rank files describes it.
#[derive(Clone)]
pub struct ListedRun {
    pub folder: RunFolder,
    /// The file's modification time. It only sorts runs, and says nothing of their health.
    pub written_at: f64,
    pub is_locked: bool,
}

/// Describes the run in `folder`. `None` for a folder without rank files.
pub fn examine(folder: RunFolder) -> io::Result<Option<ListedRun>> {
    let paths = folder
        .path
        .read_dir()?
        .take(MAX_CHECKED_FILES)
        .filter_map(|entry| Some(entry.ok()?.path()));
    let mut denied = None;
    for path in paths.filter(|path| FileKind::of(path) == Some(FileKind::Rank)) {
        match folder.open(&path) {
            Ok((file, metadata)) => {
                let is_locked =
                    matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock));
                return Ok(Some(ListedRun {
                    written_at: Stamp::of(&metadata).modified_at(),
                    is_locked,
                    folder,
                }));
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => denied = Some(error),
            Err(_) => {}
        }
    }
    denied.map_or(Ok(None), Err)
}

/// Hidden entries are the probe's own files, and not runs.
fn may_be_run(name: &OsStr) -> bool {
    !name.as_encoded_bytes().starts_with(b".") && name != "lost+found"
}

struct CatalogEntry {
    stamp: Option<Stamp>,
    /// When the run was last written to, or for a folder without ranks, the folder's modification time.
    time: f64,
    run: Option<ListedRun>,
    is_denied: bool,
    /// The number of the last listing that contained this entry.
    listing: u64,
}

/// The index of a ranks folder, which may be a run's folder itself.
pub struct Catalog {
    root: PathBuf,
    /// The folder's stamp when it was last listed, and when that stamp was first seen.
    listed: Option<(Stamp, Instant)>,
    is_listing_final: bool,
    listings: u64,
    /// The empty name stands for the folder itself.
    entries: HashMap<OsString, CatalogEntry>,
    /// The entries' names, newest first.
    order: Vec<OsString>,
    recheck_offset: usize,
    denied: Option<String>,
}

impl Catalog {
    pub fn new(root: PathBuf) -> Self {
        let (entries, order) = Default::default();
        Self {
            root,
            listed: None,
            is_listing_final: false,
            listings: 0,
            entries,
            order,
            recheck_offset: 0,
            denied: None,
        }
    }

    /// Returns the runs that are new, or whose folders have changed.
    pub fn refresh(&mut self, heartbeat: &Heartbeat) -> io::Result<Vec<ListedRun>> {
        let stamp = Stamp::of(&self.root.metadata()?);
        let since = self.listed.filter(|(known, _)| *known == stamp).map(|(_, since)| since);
        let mut due = self.next_to_recheck();
        let known = self.entries.len();
        // Modification times are coarse, so a second listing catches changes that left the time the same.
        if since.is_none_or(|since| !self.is_listing_final && since.elapsed() > TIME_GRAIN) {
            self.is_listing_final = since.is_some();
            due.extend(self.list(heartbeat)?);
            self.listed = Some((stamp, since.unwrap_or_else(Instant::now)));
        }
        let (mut changed, mut is_reordered) = (Vec::new(), self.entries.len() != known);
        for name in due {
            heartbeat.beat();
            let Some(entry) = self.entries.get_mut(&name) else { continue };
            if entry.update(&self.root, &name) {
                is_reordered = true;
                changed.extend(entry.run.clone());
            }
        }
        if is_reordered {
            self.sort();
        }
        Ok(changed)
    }

    /// Returns the names that are new.
    fn list(&mut self, heartbeat: &Heartbeat) -> io::Result<Vec<OsString>> {
        self.listings += 1;
        let (listing, mut new) = (self.listings, Vec::new());
        let names = self.root.read_dir()?.map(|entry| entry.map(|entry| entry.file_name()));
        for (count, name) in names.chain([Ok(OsString::new())]).enumerate() {
            if count > MAX_ENTRIES {
                return Err(io::Error::other(format!(
                    "it has over {MAX_ENTRIES} entries, so delete old runs"
                )));
            }
            if count % 1000 == 0 {
                heartbeat.beat();
            }
            let name = name?;
            if let Some(entry) = self.entries.get_mut(&name) {
                entry.listing = listing;
            } else if name.is_empty() || may_be_run(&name) {
                self.entries.insert(
                    name.clone(),
                    CatalogEntry { stamp: None, time: 0.0, run: None, is_denied: false, listing },
                );
                new.push(name);
            }
        }
        self.entries.retain(|_, entry| entry.listing == listing);
        Ok(new)
    }

    fn next_to_recheck(&mut self) -> Vec<OsString> {
        self.recheck_offset += RECHECKS_PER_GROUP;
        let among = |count: usize, start: usize| {
            let count = count.min(self.order.len());
            (0..RECHECKS_PER_GROUP.min(count)).map(move |at| (start + at) % count)
        };
        let mut places: Vec<_> = among(RECHECKS_PER_GROUP, 0)
            .chain(among(NEXT_NEWEST, self.recheck_offset))
            .chain(among(usize::MAX, self.recheck_offset))
            .collect();
        places.sort_unstable();
        places.dedup();
        places.into_iter().map(|at| self.order[at].clone()).collect()
    }

    fn sort(&mut self) {
        let mut entries = Vec::from_iter(&self.entries);
        entries.sort_unstable_by(|a, b| b.1.time.total_cmp(&a.1.time).then_with(|| b.0.cmp(a.0)));
        let mut denied = entries.iter().filter(|(_, entry)| entry.is_denied);
        self.denied = denied.next().map(|(name, _)| {
            let more = match denied.count() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            format!(
                "no permission to read {}{more}; start jobs with `umask 022`, or give this user a group that may read them",
                self.root.join(name).display()
            )
        });
        self.order = entries.into_iter().map(|(name, _)| name.clone()).collect();
    }

    /// The runs, newest first.
    pub fn runs(&self) -> impl Iterator<Item = &ListedRun> {
        self.order.iter().filter_map(|name| self.entries.get(name)?.run.as_ref())
    }

    /// An error message about the folders that this user may not read, if there are any.
    pub fn denied(&self) -> Option<&str> {
        self.denied.as_deref()
    }
}

impl CatalogEntry {
    /// Examines the entry again. Returns whether it has changed.
    fn update(&mut self, root: &Path, name: &OsStr) -> bool {
        let path = if name.is_empty() { root.to_owned() } else { root.join(name) };
        let stamp = path.metadata().ok().map(|metadata| Stamp::of(&metadata));
        // An entry without a run is always retried: fixing a file's permissions does not change its folder.
        if stamp == self.stamp && self.run.is_some() {
            return false;
        }
        let folder = if name.is_empty() {
            RunFolder::named(&path).map(Some)
        } else {
            RunFolder::found(path)
        };
        let found = folder.and_then(|folder| folder.map_or(Ok(None), examine));
        let is_denied =
            found.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
        let (run, was) = (found.ok().flatten(), (self.stamp, self.is_denied, self.run.is_some()));
        let time =
            run.as_ref().map(|run| run.written_at).or(stamp.map(|stamp| stamp.modified_at()));
        *self = Self { stamp, time: time.unwrap_or(0.0), run, is_denied, listing: self.listing };
        was != (stamp, is_denied, self.run.is_some())
    }
}
