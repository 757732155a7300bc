//! One folder of the tree: when it is listed, and when its files are read.

use std::ffi::OsString;
use std::hash::BuildHasher;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use foldhash::quality::FixedState;

use super::turns::{Lane, PollSlot};
use super::{FolderState, Walk};
use crate::clock::unix_now;
use crate::io::input::{EntryKind, InputPath};
use crate::io::names::name_to_text;
use crate::io::tail::Stamp;

const MAX_FILES: usize = 10_000;
/// Only root may read it, and it lies at the top of every ext4 file system.
const LOST_AND_FOUND: &str = "lost+found";
/// How long a folder is polled more often after it was found or its files changed.
const ACTIVE_FOR: Duration = Duration::from_secs(300);
/// Some mounts keep no folder mtimes, so each folder is relisted this often even if it looks unchanged.
const RELIST_AFTER: Duration = Duration::from_secs(300);
/// A folder's mtime is too coarse to show a change made this soon after the last.
const TIME_GRAIN_SECONDS: f64 = 2.0;
/// A large folder that keeps changing, such as a data set being written, is listed at this rate.
const ENTRIES_PER_SECOND: usize = 2_500;
/// The listing rate for a folder that has gained or lost a sub-folder, which may be a run.
const URGENT_ENTRIES_PER_SECOND: usize = 100_000;
/// The rate at which one folder's files are polled while none of them changes.
const IDLE_FILES_PER_SECOND: usize = 500;

/// A folder that is followed.
pub struct WalkedFolder<C> {
    /// The canonical path, which keeps a symlink loop from being followed.
    pub real: PathBuf,
    pub turn: PollSlot,
    pub contents: C,
    listing: Option<Listing>,
    /// When the folder appeared. `None` if it was there at the first walk.
    found_at: Option<Instant>,
    read_at: Instant,
    changed_at: Option<Instant>,
}

/// A summary of the folder's last listing.
#[derive(Clone, Copy)]
struct Listing {
    stamp: Stamp,
    is_settled: bool,
    made_at: Instant,
    entries: usize,
    files: usize,
    /// A hash of the names of the sub-folders that are followed, or 0 if there are none.
    inside: u64,
}

/// The folder is no longer there.
pub struct Gone;

impl<C: FolderState> WalkedFolder<C> {
    pub fn new(real: PathBuf, contents: C, turn: PollSlot, is_backlog: bool) -> Self {
        let now = Instant::now();
        Self {
            real,
            turn,
            contents,
            listing: None,
            found_at: (!is_backlog).then_some(now),
            read_at: now,
            changed_at: None,
        }
    }

    pub fn lane(&self, now: Instant) -> Lane {
        let is_recent = |time: Option<Instant>| time.is_some_and(|time| now - time < ACTIVE_FOR);
        if is_recent(self.changed_at) {
            Lane::Active
        } else if is_recent(self.found_at)
            || self.listing.as_ref().is_none_or(|found| found.inside != 0 || found.entries == 0)
        {
            Lane::Watched
        } else {
            Lane::Quiet
        }
    }

    /// The number of `stat` calls that one visit costs.
    pub fn calls(&self) -> usize {
        1 + self.listing.as_ref().map_or(0, |found| found.files)
    }

    pub fn forget_listing(&mut self) {
        self.listing = None;
    }

    /// Lists the folder and reads its files, as far as either is due. Returns the sub-folders if they may
    /// have changed.
    pub fn visit(
        &mut self,
        path: &InputPath,
        walk: &Walk<C::Context>,
    ) -> Result<Option<Vec<OsString>>, Gone> {
        walk.heartbeat.beat();
        let now = Instant::now();
        let inside = match self.relist(path, now, walk) {
            Ok(inside) => inside,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Err(Gone);
            }
            // `InputPath` has reported the error, and the next visit retries.
            Err(_) => None,
        };
        let is_due = self.listing.is_none_or(|found| {
            found.made_at == now || now - self.read_at >= pause(found.files, IDLE_FILES_PER_SECOND)
        });
        if is_due || self.lane(now) == Lane::Active {
            self.read_at = now;
            if self.contents.read(walk.context) && !walk.is_backlog {
                self.changed_at = Some(Instant::now());
            }
        }
        Ok(inside)
    }

    /// Lists the folder if that is due, and passes its files to the [`FolderState`].
    fn relist(
        &mut self,
        path: &InputPath,
        now: Instant,
        walk: &Walk<C::Context>,
    ) -> io::Result<Option<Vec<OsString>>> {
        let stamp = path.folder_stamp()?;
        let last = self.listing.filter(|last| now - last.made_at < RELIST_AFTER);
        if last.is_some_and(|last| !last.is_due(stamp, now)) {
            return Ok(None);
        }
        let is_settled = unix_now() - stamp.modified_at() > TIME_GRAIN_SECONDS;
        let (mut folders, mut files, mut entries) = (Vec::new(), Vec::new(), 0usize);
        let mut doubtful = Vec::new();
        path.list(|name, kind| {
            entries += 1;
            if entries.is_multiple_of(64) {
                walk.heartbeat.beat();
            }
            let text = name_to_text(&name);
            let is_folder = match kind {
                EntryKind::Folder => true,
                EntryKind::Other => false,
                // A link whose target may not be looked at could lead to runs, so it is tried.
                EntryKind::Link => match path.as_path().join(&name).metadata() {
                    Ok(target) => target.is_dir(),
                    Err(error) => {
                        error.kind() == ErrorKind::PermissionDenied
                            && !C::wants(&text, walk.context)
                    }
                },
            };
            if is_folder {
                folders.push(name);
            } else if C::wants(&text, walk.context) {
                let kept = if C::is_doubtful(&text) { &mut doubtful } else { &mut files };
                if kept.len() <= MAX_FILES {
                    kept.push(path.join(&name));
                }
            }
        })?;
        folders.retain(|name| name != LOST_AND_FOUND);
        if files.len() > MAX_FILES {
            files.truncate(MAX_FILES);
            let shown = path.display();
            walk.skips
                .add("file_limit", format_args!("{shown} has over {MAX_FILES} files to follow, so the rest are skipped; move some into sub-folders"));
        }
        files.append(&mut doubtful);
        let count = self.contents.listed(path, files, &mut folders, walk.context);
        let hashes = folders.iter().map(|name| FixedState::default().hash_one(name));
        let inside = hashes.fold(0, u64::wrapping_add);
        self.listing =
            Some(Listing { stamp, is_settled, made_at: now, entries, files: count, inside });
        Ok(last.is_none_or(|last| last.inside != inside).then_some(folders))
    }
}

impl Listing {
    fn is_due(&self, stamp: Stamp, now: Instant) -> bool {
        let is_urgent = (stamp.inode, stamp.links) != (self.stamp.inode, self.stamp.links);
        let rate = if is_urgent { URGENT_ENTRIES_PER_SECOND } else { ENTRIES_PER_SECOND };
        (stamp != self.stamp || !self.is_settled) && now - self.made_at >= pause(self.entries, rate)
    }
}

/// The wait that keeps to a rate of `per_second`. It is rounded down to seconds, so a small folder has none.
fn pause(items: usize, per_second: usize) -> Duration {
    Duration::from_secs((items / per_second) as u64)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_large_folder_is_listed_seldom_unless_its_folders_change() {
        let stamp = Stamp::of(&std::path::Path::new(".").metadata().unwrap());
        let (mut with_file, mut with_folder) = (stamp, stamp);
        with_file.length += 1;
        with_folder.links += 1;
        let made_at = Instant::now();
        let first_due = |entries, changed| {
            let last = Listing { stamp, is_settled: true, made_at, entries, files: 0, inside: 0 };
            (0..99).find(|&seconds| last.is_due(changed, made_at + Duration::from_secs(seconds)))
        };
        assert_eq!(first_due(100_000, stamp), None);
        assert_eq!(first_due(100_000, with_file), Some(40));
        assert_eq!(first_due(100_000, with_folder), Some(1));
        assert_eq!(first_due(2_000, with_file), Some(0));
    }
}
