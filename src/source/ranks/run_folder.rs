//! A run's folder, in a place where other users can write too. Only its owner's files count.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::io::names::name_to_text;

const ROOT: u32 = 0;
const MAX_RECORD_BYTES: u64 = 1 << 20;

/// The kinds of file in a run's folder.
#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    Rank,
    /// A rank's file from before the latest restart.
    Previous,
    /// A rank's file from before an earlier restart, which only the first few ranks keep.
    Past,
    Machine,
    /// How a launcher or `exec` saw its ranks end.
    Exits,
}

impl FileKind {
    pub fn of(path: &Path) -> Option<Self> {
        match (path.file_name()?.to_str()?.split_once('-')?.0, path.extension()?.to_str()?) {
            ("rank", "bin") => Some(Self::Rank),
            ("rank", "previous") => Some(Self::Previous),
            ("rank", ending) if ending.starts_with("attempt-") => Some(Self::Past),
            ("machine", "json") => Some(Self::Machine),
            ("exits", "json") => Some(Self::Exits),
            _ => None,
        }
    }
}

/// A folder with its owner.
#[derive(Clone)]
pub struct RunFolder {
    pub path: PathBuf,
    pub owner: u32,
}

#[cfg(unix)]
fn owner_of(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::uid(metadata)
}

#[cfg(unix)]
pub fn own_user() -> u32 {
    rustix::process::geteuid().as_raw()
}

#[cfg(not(unix))]
fn owner_of(_: &Metadata) -> u32 {
    ROOT
}

#[cfg(not(unix))]
pub fn own_user() -> u32 {
    ROOT
}

pub fn invalid(problem: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

impl RunFolder {
    /// A folder that the user has named, whose links are followed.
    pub fn named(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), owner: owner_of(&path.metadata()?) })
    }

    /// An entry of the ranks folder. `None` if it is no folder, or a link that someone else has put
    /// there to a folder that is not theirs.
    pub fn found(path: PathBuf) -> io::Result<Option<Self>> {
        let entry = path.symlink_metadata()?;
        let folder = if entry.is_symlink() { path.metadata()? } else { entry.clone() };
        let is_trusted = [ROOT, own_user(), owner_of(&folder)].contains(&owner_of(&entry));
        Ok((folder.is_dir() && is_trusted).then(|| Self { path, owner: owner_of(&folder) }))
    }

    pub fn run_id(&self) -> String {
        let whole = std::path::absolute(&self.path).unwrap_or_default();
        name_to_text(whole.file_name().unwrap_or_default()).into_owned()
    }

    /// Opens a file of the folder's owner, without following links or blocking on pipes. Records
    /// may also be root's, because `exec` may have run as root and its job as a user.
    pub fn open(&self, path: &Path) -> io::Result<(File, Metadata)> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(
            &mut options,
            libc::O_NOFOLLOW | libc::O_NONBLOCK,
        );
        let not_plain = || invalid("is not a regular file; move it out of this folder");
        let file = options
            .read(true)
            .open(path)
            .map_err(|error| if path.is_symlink() { not_plain() } else { error })?;
        let metadata = file.metadata()?;
        let is_record = !matches!(
            FileKind::of(path),
            Some(FileKind::Rank | FileKind::Previous | FileKind::Past)
        );
        if !metadata.is_file() {
            return Err(not_plain());
        }
        if owner_of(&metadata) != self.owner && !(is_record && owner_of(&metadata) == ROOT) {
            return Err(invalid(
                "has a different owner than its folder, so it is not trusted; give both the same owner",
            ));
        }
        Ok((file, metadata))
    }

    pub fn read_text(&self, path: &Path) -> Option<String> {
        io::read_to_string(self.open(path).ok()?.0.take(MAX_RECORD_BYTES)).ok()
    }

    pub fn read_record<T: DeserializeOwned>(&self, path: &Path) -> Option<T> {
        serde_json::from_str(&self.read_text(path)?).ok()
    }
}
