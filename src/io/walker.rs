//! Follows a tree of folders as they appear, change and go.
//!
//! It polls, because change notices miss what other machines write to a network mount. Folders that
//! changed lately are looked at in every walk, and the others take turns.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Pulse;
use super::cores::on_all_cores;
use super::tail::Stamp;
use crate::clock::unix_now;
use crate::metrics::Skips;

const MAX_FOLDERS: usize = 50_000;
const MAX_FILES_PER_FOLDER: usize = 10_000;
const ACTIVE_FOR: Duration = Duration::from_secs(300);
const LEAST_TURNS_PER_WALK: usize = 50;
const MOST_WALKS_BETWEEN_TURNS: usize = 20;
/// Some mounts give folders no times, so each is listed this often whatever its time says.
const RELIST_AFTER: Duration = Duration::from_secs(300);
/// A folder's time is too coarse to show a change made this soon after the last.
const TIME_GRAIN_SECONDS: f64 = 2.0;

/// What a source keeps for the files that lie directly in one folder. Several folders are dealt
/// with at once, each on one thread, and a new folder only after its parent.
pub trait Contents: Send {
    /// What all folders share, such as where their data go.
    type Context: Sync;

    /// `id` is the folder's path below the root, with `/` between its parts. The root's is `.`.
    fn new(id: String) -> Self;

    /// Whether a file of this name is to be followed.
    fn wants(name: &str) -> bool;

    /// The folder has been listed, and these are all its wanted files, in no order. `folders` has
    /// the names of the folders inside. The walk keeps out of those that are taken from it, and
    /// any of them that it had entered are [`Self::gone`].
    fn listed(&mut self, files: Vec<PathBuf>, folders: &mut Vec<OsString>, context: &Self::Context);

    /// Reads what is new in the files. Returns whether there was anything.
    fn read(&mut self, context: &Self::Context) -> bool;

    /// The folder is no longer there.
    fn gone(self, context: &Self::Context);
}

/// What one walk over the tree needs from its source.
pub struct Walk<'a, Context> {
    pub context: &'a Context,
    pub skips: &'a Skips,
    pub pulse: &'a Pulse,
    /// What it finds may be old, so it makes no folder count as active.
    pub is_backlog: bool,
}

/// The folders below one root, each with its [`Contents`].
pub struct Walker<C> {
    root: PathBuf,
    /// The flag that names the root, for remedies.
    flag: &'static str,
    /// By path below the root.
    folders: BTreeMap<PathBuf, Folder<C>>,
    real_paths: HashSet<PathBuf>,
    last_turn: PathBuf,
}

struct Folder<C> {
    /// Its real path, which keeps a loop of links from being followed.
    real: PathBuf,
    listed: Option<(Stamp, Instant)>,
    changed_at: Option<Instant>,
    is_reported: bool,
    contents: C,
}

/// The folder is no longer there.
struct Gone;

impl<C: Contents> Walker<C> {
    pub fn new(root: PathBuf, flag: &'static str) -> Self {
        let (folders, real_paths, last_turn) = Default::default();
        Self { root, flag, folders, real_paths, last_turn }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn contents(&mut self) -> impl Iterator<Item = &mut C> {
        self.folders.values_mut().map(|folder| &mut folder.contents)
    }

    /// Visits the folders that are due, and every new one. Only trouble with the root is an error.
    pub fn walk(&mut self, walk: &Walk<C::Context>) -> io::Result<()> {
        if !self.root.metadata()?.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        }
        if self.folders.is_empty() {
            self.root.read_dir()?;
            self.adopt(PathBuf::new(), walk.skips);
        }
        let mut due = self.due_folders();
        while !due.is_empty() {
            let taken = due.drain(..).filter_map(|path| self.folders.remove_entry(&path));
            let mut visits: Vec<_> = taken.map(|(path, folder)| (path, folder, Ok(None))).collect();
            on_all_cores(&mut visits, |(path, folder, listing)| {
                *listing = folder.visit(&self.root.join(path), walk);
            });
            let mut listings = Vec::new();
            for (path, folder, listing) in visits {
                self.folders.insert(path.clone(), folder);
                listings.push((path, listing));
            }
            // What has gone is forgotten first, since it may be back under a new name.
            listings.sort_by_key(|(_, listing)| listing.is_ok());
            for (path, listing) in listings {
                match listing {
                    Ok(Some(inside)) => due.extend(self.enter(&path, inside, walk)),
                    Ok(None) => {}
                    Err(Gone) => self.forget(&path, walk.context),
                }
            }
        }
        Ok(())
    }

    fn due_folders(&mut self) -> Vec<PathBuf> {
        let turns = LEAST_TURNS_PER_WALK
            .max(self.folders.len() / MOST_WALKS_BETWEEN_TURNS)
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
    fn adopt(&mut self, path: PathBuf, skips: &Skips) -> bool {
        if self.folders.contains_key(&path) {
            return false;
        }
        if self.folders.len() >= MAX_FOLDERS {
            let flag = self.flag;
            skips.add(
                "folder_limit",
                format_args!(
                    "only {MAX_FOLDERS} folders are followed; give {flag} a folder further down"
                ),
            );
            return false;
        }
        let real = self.root.join(&path).canonicalize().ok();
        let Some(real) = real.filter(|real| self.real_paths.insert(real.clone())) else {
            return false;
        };
        let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        let contents = C::new(if parts.is_empty() { ".".to_owned() } else { parts.join("/") });
        let folder = Folder { real, listed: None, changed_at: None, is_reported: false, contents };
        self.folders.insert(path, folder);
        true
    }

    fn forget(&mut self, path: &Path, context: &C::Context) {
        if let Some(folder) = self.folders.remove(path) {
            self.real_paths.remove(&folder.real);
            folder.contents.gone(context);
        }
        // If it was renamed, its new name was passed over as the same folder.
        if let Some(parent) = path.parent().and_then(|parent| self.folders.get_mut(parent)) {
            parent.listed = None;
        }
    }

    /// Follows just these of the folders inside. Returns the new ones.
    fn enter(
        &mut self,
        path: &Path,
        inside: Vec<OsString>,
        walk: &Walk<C::Context>,
    ) -> Vec<PathBuf> {
        if !self.folders.contains_key(path) {
            return Vec::new();
        }
        let names: HashSet<_> = inside.iter().map(OsString::as_os_str).collect();
        let later = self.folders.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        let left: Vec<_> = later
            .map_while(|(below, _)| Some((below, below.strip_prefix(path).ok()?.iter().next()?)))
            .filter_map(|(below, name)| (!names.contains(name)).then(|| below.clone()))
            .collect();
        left.iter().for_each(|below| self.forget(below, walk.context));
        // A link such as `latest` must not take the name of the folder that it points to.
        let is_own_link = |root: &Path, below: &Path| {
            below.is_symlink()
                && root
                    .canonicalize()
                    .is_ok_and(|root| below.canonicalize().is_ok_and(|real| real.starts_with(root)))
        };
        let inside = inside.into_iter().map(|name| path.join(name));
        inside
            .filter(|below| {
                !self.folders.contains_key(below)
                    && !is_own_link(&self.root, &self.root.join(below))
                    && self.adopt(below.clone(), walk.skips)
            })
            .collect()
    }
}

impl<C: Contents> Folder<C> {
    /// Returns the folders inside, if it has been listed.
    fn visit(
        &mut self,
        path: &Path,
        walk: &Walk<C::Context>,
    ) -> Result<Option<Vec<OsString>>, Gone> {
        walk.pulse.beat();
        let inside = match self.relist(path, walk) {
            Ok(inside) => inside,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Err(Gone);
            }
            Err(error) => {
                if !std::mem::replace(&mut self.is_reported, true) {
                    let shown = path.display();
                    walk.skips.add(
                        "unreadable_file",
                        format_args!("{shown} cannot be listed: {error}; check its permissions"),
                    );
                }
                None
            }
        };
        if self.contents.read(walk.context) && !walk.is_backlog {
            self.changed_at = Some(Instant::now());
        }
        Ok(inside)
    }

    /// If the folder may have changed, hands over its files and returns the folders inside.
    fn relist(
        &mut self,
        path: &Path,
        walk: &Walk<C::Context>,
    ) -> io::Result<Option<Vec<OsString>>> {
        let stamp = Stamp::of(&path.metadata()?);
        if self.listed.is_some_and(|(seen, time)| seen == stamp && time.elapsed() < RELIST_AFTER) {
            return Ok(None);
        }
        let is_settled = unix_now() - stamp.modified_at() > TIME_GRAIN_SECONDS;
        let (mut folders, mut files) = (Vec::new(), Vec::new());
        for entry in path.read_dir()? {
            walk.pulse.beat();
            let entry = entry?;
            let (kind, name) = (entry.file_type()?, entry.file_name());
            if kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()) {
                folders.push(name);
            } else if !C::wants(&name.to_string_lossy()) {
                continue;
            } else if files.len() < MAX_FILES_PER_FOLDER {
                files.push(entry.path());
            } else {
                let shown = path.display();
                walk.skips.add(
                    "file_limit",
                    format_args!("{shown} has over {MAX_FILES_PER_FOLDER} files to follow"),
                );
            }
        }
        self.contents.listed(files, &mut folders, walk.context);
        self.listed = is_settled.then(|| (stamp, Instant::now()));
        Ok(Some(folders))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use parking_lot::Mutex;

    use super::*;

    /// Keeps the number of logs in each folder.
    struct Logs(String);

    impl Contents for Logs {
        type Context = Mutex<BTreeMap<String, usize>>;

        fn new(id: String) -> Self {
            Self(id)
        }

        fn wants(name: &str) -> bool {
            name.ends_with(".log")
        }

        fn listed(
            &mut self,
            files: Vec<PathBuf>,
            folders: &mut Vec<OsString>,
            counts: &Self::Context,
        ) {
            folders.retain(|_| !files.iter().any(|file| file.ends_with("alone.log")));
            counts.lock().insert(self.0.clone(), files.len());
        }

        fn read(&mut self, _: &Self::Context) -> bool {
            false
        }

        fn gone(self, counts: &Self::Context) {
            counts.lock().remove(&self.0);
        }
    }

    #[test]
    fn each_folder_is_followed_once_by_its_own_name_until_it_goes() {
        let root = tempfile::tempdir().unwrap();
        let at = |path| root.path().join(path);
        fs::create_dir_all(at("a/b")).unwrap();
        ["a/b/1.log", "a/b/2.log", "a/b/c.txt"]
            .map(at)
            .iter()
            .for_each(|f| fs::write(f, "").unwrap());
        std::os::unix::fs::symlink(at("a"), at("a/b/loop")).unwrap();
        let (counts, skips, pulse) = (Mutex::default(), Skips::new("test"), Pulse::default());
        let mut walker = Walker::<Logs>::new(at(""), "--test");
        let mut seen = || {
            let walk = Walk { context: &counts, skips: &skips, pulse: &pulse, is_backlog: false };
            walker.walk(&walk).unwrap();
            format!("{:?}", counts.lock())
        };
        assert_eq!(seen(), r#"{".": 0, "a": 0, "a/b": 2}"#);
        fs::rename(at("a/b"), at("c")).unwrap();
        assert_eq!(seen(), r#"{".": 0, "a": 0, "c": 2}"#);
        fs::write(at("alone.log"), "").unwrap();
        assert_eq!(seen(), r#"{".": 1}"#);
    }
}
