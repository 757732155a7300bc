//! The one way to open the files and folders of runs.
//!
//! Other users may write in a folder of runs, and the exporter may be able to read what they cannot. So a
//! symlink is followed only where its owner has access, no open can block, and whatever cannot be opened is
//! reported here, whichever reader asked for it.

#[cfg_attr(not(unix), path = "portable.rs")]
mod open;
mod refusals;

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::refusals::Refused;
use self::refusals::RefusedPaths;
use super::names::{escape_bytes, name_to_text};
use super::tail::Stamp;
use crate::metrics::Skips;
use crate::text::decode;

/// The limits of [`InputPath::files_below`].
pub const MAX_ENTRIES_BELOW: usize = 10_000;
pub const MAX_DEPTH_BELOW: usize = 16;
const MAX_SMALL_FILE_BYTES: u64 = 1 << 20;

/// A path that the user gave, or one that was found below or beside such a path.
#[derive(Clone)]
pub struct InputPath {
    root: Arc<Root>,
    path: PathBuf,
    /// A suffix such as `-wal`, added to the file's name after symlinks are resolved.
    suffix: &'static str,
    /// The user gave this very path. Its links are followed, and its errors are left to the caller.
    is_named: bool,
}

/// The folder from which paths are resolved.
struct Root {
    path: PathBuf,
    refusals: RefusedPaths,
}

/// Whether a path should be a file or a folder.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    File,
    Folder,
}

/// An entry's type, as its folder's listing gives it.
#[derive(Clone, Copy, PartialEq)]
pub enum EntryKind {
    Folder,
    Link,
    Other,
}

impl InputPath {
    /// A folder of runs.
    pub fn root(path: PathBuf, skips: Skips) -> Self {
        let root = Root { path: path.clone(), refusals: RefusedPaths::new(skips) }.into();
        Self { root, path, suffix: "", is_named: false }
    }

    /// A single file that the user gave.
    pub fn named(path: PathBuf, skips: Skips) -> Self {
        let folder = Self::root(path.parent().unwrap_or(&path).to_owned(), skips);
        Self { path, is_named: true, ..folder }
    }

    pub fn join(&self, below: impl AsRef<Path>) -> Self {
        Self { root: self.root.clone(), path: self.path.join(below), suffix: "", is_named: false }
    }

    /// The folder that holds this file.
    pub fn parent(&self) -> Self {
        Self { path: self.path.parent().unwrap_or(&self.path).to_owned(), ..self.clone() }
    }

    /// The file whose name is this one's with `suffix`, beside the real file if this is a link.
    pub fn companion(&self, suffix: &'static str) -> Self {
        Self { suffix, is_named: false, ..self.clone() }
    }

    /// The raw path, for comparisons and messages. It must not be opened, as that would bypass the symlink
    /// checks.
    pub fn as_path(&self) -> &Path {
        &self.path
    }

    pub fn display(&self) -> String {
        format!("{}{}", escape_bytes(self.path.as_os_str().as_encoded_bytes()), self.suffix)
    }

    /// The file name as text. Different names give different texts, so it can be part of an id.
    pub fn name(&self) -> Cow<'_, str> {
        name_to_text(self.path.file_name().unwrap_or(self.path.as_os_str()))
    }

    /// One `stat`, to see whether a plain file has changed. It reads nothing, so it follows any link.
    pub fn stamp(&self) -> io::Result<Stamp> {
        let stamp = self.path.metadata().and_then(|metadata| match metadata.is_file() {
            true => Ok(Stamp::of(&metadata)),
            false => Err(refusals::not_a_file()),
        });
        self.report_refusal(Expected::File, stamp)
    }

    /// Like [`Self::stamp`], for a folder.
    pub fn folder_stamp(&self) -> io::Result<Stamp> {
        self.report_refusal(
            Expected::Folder,
            self.path.metadata().map(|metadata| Stamp::of(&metadata)),
        )
    }

    /// Opens a plain file for reading.
    pub fn open(&self) -> io::Result<File> {
        self.report_refusal(Expected::File, self.open_unreported())
    }

    /// Calls `take` with the name and kind of each entry of a folder.
    pub fn list(&self, mut take: impl FnMut(OsString, EntryKind)) -> io::Result<()> {
        let listed = open::folder(self.root_path(), self.below()).and_then(|entries| {
            entries.into_iter().try_for_each(|entry| entry.map(|(name, kind)| take(name, kind)))
        });
        self.report_refusal(Expected::Folder, listed)
    }

    /// Whether this is a folder that may be listed. Nothing is reported.
    pub fn can_be_listed(&self) -> bool {
        open::folder(self.root_path(), self.below()).is_ok()
    }

    /// Lists the non-hidden files below a folder, each with its relative name, path and stamp. Also returns
    /// whether a limit left some out. A folder that cannot be listed is reported, and skipped.
    pub fn files_below(&self) -> (Vec<(String, Self, Stamp)>, bool) {
        let (mut unseen, mut files) = (vec![(String::new(), self.clone(), 0)], Vec::new());
        let (mut entries, mut is_cut) = (0, false);
        while let Some((start, folder, depth)) = unseen.pop() {
            let _ = folder.list(|own, kind| {
                let (path, own) = (folder.join(&own), name_to_text(&own));
                if own.starts_with('.') {
                    return;
                }
                entries += 1;
                if entries > MAX_ENTRIES_BELOW || depth > MAX_DEPTH_BELOW {
                    is_cut = true;
                } else if kind == EntryKind::Folder
                    || (kind == EntryKind::Link && path.as_path().is_dir())
                {
                    unseen.push((format!("{start}{own}/"), path, depth + 1));
                } else if let Ok(stamp) = path.stamp() {
                    files.push((format!("{start}{own}"), path, stamp));
                }
            });
        }
        (files, is_cut)
    }

    /// Reads a small text file, such as a config, of at most 1 MiB.
    pub fn read_small(&self) -> io::Result<String> {
        self.read_text(MAX_SMALL_FILE_BYTES)
    }

    pub fn read_text(&self, max_bytes: u64) -> io::Result<String> {
        let (file, mut bytes) = (self.open()?, Vec::new());
        let is_too_large = file.metadata()?.len() > max_bytes
            || file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes;
        if is_too_large {
            return Err(io::Error::other(format!("it is larger than {} MiB", max_bytes >> 20)));
        }
        if encoding_rs::Encoding::for_bom(&bytes).is_some() {
            return Ok(decode(&bytes));
        }
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| {
            self.report_encoding(self.skips());
            escape_bytes(error.as_bytes()).into_owned()
        }))
    }

    /// Reports that the file has bytes that are not UTF-8.
    pub fn report_encoding(&self, skips: &Skips) {
        let effect = "so some of its text shows with escapes such as \\xe9; save it as UTF-8";
        skips.add("bad_encoding", format_args!("{} is not UTF-8, {effect}", self.display()));
    }

    /// The counters for this path's problems.
    pub fn skips(&self) -> &Skips {
        &self.root.refusals.skips
    }

    /// Whether the caller still has to report this error. A deleted file needs no report, and a file that
    /// cannot be opened has been reported already.
    pub fn is_unreported(&self, error: &io::Error) -> bool {
        !refusals::is_gone(error) && !self.is_refused()
    }

    /// Whether it has been reported that this path cannot be opened.
    pub fn is_refused(&self) -> bool {
        self.root.refusals.contains(&self.path)
    }

    /// The first few paths below the root that still cannot be opened.
    pub fn refused(&self) -> Vec<Refused> {
        self.root.refusals.remaining(|path, suffix, expected| {
            let path = Self { path: path.to_owned(), suffix, is_named: false, ..self.clone() };
            let error = match expected {
                Expected::File => path.open_unreported().err(),
                Expected::Folder => open::folder(path.root_path(), path.below()).err(),
            };
            Refused::new(&path.display(), &error?)
        })
    }

    fn open_unreported(&self) -> io::Result<File> {
        match self.is_named {
            true => open::named_file(&self.path),
            false => open::file(self.root_path(), self.below(), OsStr::new(self.suffix)),
        }
    }

    fn root_path(&self) -> &Path {
        if self.root.path.as_os_str().is_empty() { Path::new(".") } else { &self.root.path }
    }

    fn below(&self) -> &Path {
        self.path.strip_prefix(&self.root.path).unwrap_or(&self.path)
    }

    fn report_refusal<T>(&self, expected: Expected, outcome: io::Result<T>) -> io::Result<T> {
        if let Err(error) = &outcome
            && !self.is_named
            && let Some(refused) = Refused::new(&self.display(), error)
        {
            self.root.refusals.add(&self.path, self.suffix, expected, &refused);
        }
        outcome
    }
}

impl PartialEq for InputPath {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, self.suffix) == (&other.path, other.suffix)
    }
}

#[cfg(test)]
impl From<PathBuf> for InputPath {
    fn from(path: PathBuf) -> Self {
        Self::named(path, Skips::new("test"))
    }
}

#[cfg(test)]
impl From<&Path> for InputPath {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}
