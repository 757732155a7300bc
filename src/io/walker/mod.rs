//! Follows a tree of folders as they appear, change and go.
//!
//! It polls, because change notices miss what other machines write to a network mount. Recently changed
//! folders are polled in every walk, and the others every few walks.

mod folder;
mod turns;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::folder::{Gone, WalkedFolder};
use self::turns::{Lane, Load, PollSlot};
use super::Heartbeat;
use super::cores::on_all_cores;
use super::input::InputPath;
use super::names::name_to_text;
use crate::metrics::Skips;

const MAX_FOLDERS: usize = 50_000;
/// A walk stays on one thread for this long, so that a walk with nothing to read starts no threads.
const SINGLE_THREADED_FOR: Duration = Duration::from_millis(20);

/// A source's state for the files directly in one folder. Several folders are processed
/// at once, each on one thread, and a new folder only after its parent.
pub trait FolderState: Send {
    /// The state that all folders share, such as the destination of their data.
    type Context: Sync;

    /// `id` is the folder's path below the root, with `/` between its parts. The root's is `.`.
    fn new(id: String) -> Self;

    /// Whether a file of this name is to be followed.
    fn wants(name: &str, context: &Self::Context) -> bool;

    /// Whether a wanted file may well belong to a data set. Such files have a separate limit, so that they
    /// cannot crowd out the others.
    fn is_doubtful(_name: &str) -> bool {
        false
    }

    /// Receives all of the folder's wanted files after a listing, in any order, and returns how many it
    /// follows. The walk skips the sub-folders that are removed from `folders`, and any of them that it had
    /// entered are [`Self::gone`].
    fn listed(
        &mut self,
        path: &InputPath,
        files: Vec<InputPath>,
        folders: &mut Vec<OsString>,
        context: &Self::Context,
    ) -> usize;

    /// Reads what is new in the files. Returns whether there was anything.
    fn read(&mut self, context: &Self::Context) -> bool;

    /// The folder is no longer there.
    fn gone(self, context: &Self::Context);
}

/// The arguments that a source passes to one walk over the tree.
pub struct Walk<'a, Context> {
    pub context: &'a Context,
    pub skips: &'a Skips,
    pub heartbeat: &'a Heartbeat,
    /// This is the first walk. What it finds may be old, so it marks no folder as active.
    pub is_backlog: bool,
}

/// The folders below one root, each with its [`FolderState`].
pub struct Walker<C> {
    root: InputPath,
    /// The flag that names the root, for remedies.
    flag: &'static str,
    /// The followed folders, by their path below the root.
    folders: BTreeMap<PathBuf, WalkedFolder<C>>,
    real_paths: HashSet<PathBuf>,
    /// The cost of polling each lane, as of the last walk.
    load: Load,
}

impl<C: FolderState> Walker<C> {
    pub fn new(root: InputPath, flag: &'static str) -> Self {
        let (folders, real_paths, load) = Default::default();
        Self { root, flag, folders, real_paths, load }
    }

    pub fn contents(&mut self) -> impl Iterator<Item = &mut C> {
        self.folders.values_mut().map(|folder| &mut folder.contents)
    }

    /// Visits the folders that are due, and every new one. Only trouble with the root is an error.
    pub fn walk(&mut self, walk: &Walk<C::Context>) -> io::Result<()> {
        if !self.root.as_path().metadata()?.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        }
        if self.folders.is_empty() {
            self.root.list(|_, _| {})?;
            self.adopt(PathBuf::new(), walk);
        }
        let (now, load) = (Instant::now(), std::mem::take(&mut self.load));
        let mut due = Vec::new();
        for (path, folder) in &mut self.folders {
            let lane = if path.as_os_str().is_empty() { Lane::Active } else { folder.lane(now) };
            self.load.add(lane, folder.calls());
            if folder.turn.is_due(load.period(lane)) {
                due.push((path, folder));
            }
        }
        let mut changes = visit_all(&self.root, due, SINGLE_THREADED_FOR, walk);
        while !changes.is_empty() {
            // Removed folders are forgotten first, since they may reappear under a new name.
            changes.sort_by_key(|(_, inside)| inside.is_ok());
            let mut found = Vec::new();
            for (path, inside) in changes {
                match inside {
                    Ok(inside) => found.extend(self.enter(&path, inside, walk)),
                    Err(Gone) => self.forget(&path, walk.context),
                }
            }
            let mut found: Vec<_> =
                found.iter().filter_map(|path| self.folders.remove_entry(path)).collect();
            let due = found.iter_mut().map(|(path, folder)| (&*path, folder)).collect();
            changes = visit_all(&self.root, due, Duration::ZERO, walk);
            for (path, folder) in found {
                self.load.add(folder.lane(now), folder.calls());
                self.folders.insert(path, folder);
            }
        }
        Ok(())
    }

    /// Returns whether the folder is new.
    fn adopt(&mut self, path: PathBuf, walk: &Walk<C::Context>) -> bool {
        if self.folders.contains_key(&path) {
            return false;
        }
        if self.folders.len() >= MAX_FOLDERS {
            let flag = self.flag;
            walk.skips.add(
                "folder_limit",
                format_args!(
                    "only {MAX_FOLDERS} folders are followed, and the rest are skipped; give {flag} a sub-folder"
                ),
            );
            return false;
        }
        // A link that is not followed must not keep other links from the folder that it points to.
        let own = self.root.join(&path);
        let is_barred = own.as_path().is_symlink() && !own.can_be_listed();
        let real = if is_barred { None } else { own.as_path().canonicalize().ok() };
        let real = real.unwrap_or_else(|| own.as_path().to_owned());
        if !self.real_paths.insert(real.clone()) {
            return false;
        }
        let parts: Vec<_> = path.iter().map(name_to_text).collect();
        let contents = C::new(if parts.is_empty() { ".".to_owned() } else { parts.join("/") });
        let turn = PollSlot::new(self.folders.len());
        self.folders.insert(path, WalkedFolder::new(real, contents, turn, walk.is_backlog));
        true
    }

    fn forget(&mut self, path: &Path, context: &C::Context) {
        if let Some(folder) = self.folders.remove(path) {
            self.real_paths.remove(&folder.real);
            folder.contents.gone(context);
        }
        // If it was renamed, its new name was skipped as a duplicate, so list the parent again.
        if let Some(parent) = path.parent().and_then(|parent| self.folders.get_mut(parent)) {
            parent.forget_listing();
        }
    }

    /// Follows exactly these sub-folders of `path`, and forgets its others. Returns the new ones.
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
            .filter(|(_, name)| !names.contains(name))
            .map(|(below, _)| below.clone())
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
                    && !is_own_link(self.root.as_path(), &self.root.as_path().join(below))
                    && self.adopt(below.clone(), walk)
            })
            .collect()
    }
}

/// Visits the folders in parallel. Returns those that have gone, and those whose sub-folders may have
/// changed.
fn visit_all<C: FolderState>(
    root: &InputPath,
    due: Vec<(&PathBuf, &mut WalkedFolder<C>)>,
    alone_for: Duration,
    walk: &Walk<C::Context>,
) -> Vec<(PathBuf, Result<Vec<OsString>, Gone>)> {
    let mut visits: Vec<_> = due.into_iter().map(|(path, folder)| (path, folder, None)).collect();
    on_all_cores(&mut visits, alone_for, |(path, folder, changes)| {
        *changes = folder.visit(&root.join(path), walk).transpose();
    });
    visits
        .into_iter()
        .filter_map(|(path, _, changes)| changes.map(|changes| (path.clone(), changes)))
        .collect()
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use parking_lot::Mutex;

    use super::*;

    /// Keeps the number of logs in each folder.
    struct LogCounter(String);

    impl FolderState for LogCounter {
        type Context = Mutex<BTreeMap<String, usize>>;

        fn new(id: String) -> Self {
            Self(id)
        }

        fn wants(name: &str, _: &Self::Context) -> bool {
            name.ends_with(".log")
        }

        fn listed(
            &mut self,
            _: &InputPath,
            files: Vec<InputPath>,
            folders: &mut Vec<OsString>,
            counts: &Self::Context,
        ) -> usize {
            folders.retain(|_| !files.iter().any(|file| file.name() == "alone.log"));
            counts.lock().insert(self.0.clone(), files.len());
            files.len()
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
        let (counts, skips, heartbeat) =
            (Mutex::default(), Skips::new("test"), Heartbeat::default());
        let mut walker =
            Walker::<LogCounter>::new(InputPath::root(at(""), skips.clone()), "--test");
        let mut seen = || {
            let walk =
                Walk { context: &counts, skips: &skips, heartbeat: &heartbeat, is_backlog: false };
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
