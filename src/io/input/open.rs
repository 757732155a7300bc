//! Resolves a path one name at a time, each relative to the open folder before it.
//!
//! The kernel follows no link here, and each rule is checked on a descriptor that is already open.
//! So nothing can be swapped between the check and the read.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, openat, readlinkat, statat};
use rustix::io::Errno;

use super::refusals::{Rule, not_a_file};
use super::{EntryKind, Expected};

/// The limit on symlinks in one path, the same as Linux's.
const MAX_LINKS: usize = 40;
const OTHERS_READ: u32 = 0o004;
const OTHERS_SEARCH: u32 = 0o001;
/// Without `NONBLOCK`, opening a FIFO waits for its writer.
const READ_FILE: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::NOCTTY);
#[cfg(target_os = "linux")]
const ENTER_FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);
#[cfg(not(target_os = "linux"))]
const ENTER_FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY);

/// Follows every link, since the user gave the path.
pub fn named_file(path: &Path) -> io::Result<File> {
    plain(openat(CWD, path, READ_FILE | OFlags::CLOEXEC, Mode::empty())?.into())
}

pub fn file(root: &Path, below: &Path, suffix: &OsStr) -> io::Result<File> {
    plain(Resolver::new(root, below)?.resolve(Expected::File, suffix)?)
}

pub fn folder(
    root: &Path,
    below: &Path,
) -> io::Result<impl Iterator<Item = io::Result<(OsString, EntryKind)>> + use<>> {
    let handle = Resolver::new(root, below)?.resolve(Expected::Folder, OsStr::new(""))?;
    let entries = Dir::new(open_in(&handle, OsStr::new("."), OFlags::RDONLY | OFlags::DIRECTORY)?)?;
    let described = entries.map(move |entry| {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes()).to_owned();
        // Some network file systems list no types.
        let file_type = match entry.file_type() {
            FileType::Unknown => type_of(&handle, &name).unwrap_or(FileType::Unknown),
            known => known,
        };
        let kind = match file_type {
            FileType::Directory => EntryKind::Folder,
            FileType::Symlink => EntryKind::Link,
            _ => EntryKind::Other,
        };
        Ok((name, kind))
    });
    Ok(described.filter(|entry| !entry.as_ref().is_ok_and(|(name, _)| name == "." || name == "..")))
}

/// One remaining step in resolving a path.
enum PathStep {
    Name(OsString),
    /// The target of a link with this owner has been reached.
    EndOfLink(u32),
}

/// The owner of a link on the way, who is neither root nor this process's user.
struct LinkOwner {
    uid: u32,
    /// Whether that user owns the current file or folder, or reaches it as anyone may.
    has_access: bool,
}

struct Resolver {
    root: Metadata,
    current: File,
    metadata: Metadata,
    /// How many levels `current` lies below the root. `None` outside it.
    depth: Option<usize>,
    /// A stack of the remaining steps.
    steps: Vec<PathStep>,
    link_owners: Vec<LinkOwner>,
    links: usize,
}

impl Resolver {
    fn new(root: &Path, below: &Path) -> io::Result<Self> {
        let current = File::from(openat(CWD, root, ENTER_FOLDER | OFlags::CLOEXEC, Mode::empty())?);
        let metadata = current.metadata()?;
        Ok(Self {
            root: metadata.clone(),
            current,
            metadata,
            depth: Some(0),
            steps: steps_of(below).collect(),
            link_owners: Vec::new(),
            links: 0,
        })
    }

    fn resolve(mut self, expected: Expected, mut suffix: &OsStr) -> io::Result<File> {
        while let Some(step) = self.steps.pop() {
            let mut name = match step {
                PathStep::Name(name) => name,
                PathStep::EndOfLink(uid) => {
                    self.check_target(uid)?;
                    continue;
                }
            };
            let file_type = type_of(&self.current, &name)?;
            let is_last = !self.steps.iter().any(|step| matches!(step, PathStep::Name(_)));
            if file_type == FileType::Symlink {
                self.follow(&name)?;
            } else if !is_last {
                self.enter(&name, ENTER_FOLDER, OTHERS_SEARCH)?;
            } else if expected == Expected::Folder {
                self.enter(&name, ENTER_FOLDER, OTHERS_SEARCH | OTHERS_READ)?;
            } else if !suffix.is_empty() {
                name.push(std::mem::take(&mut suffix));
                self.steps.push(PathStep::Name(name));
            } else if file_type == FileType::RegularFile {
                self.enter(&name, READ_FILE, OTHERS_READ)?;
            } else {
                return Err(not_a_file());
            }
        }
        match self.link_owners.iter().find(|owner| !owner.has_access) {
            Some(owner) => Err(io::Error::other(Rule::ForeignLink(owner.uid))),
            None => Ok(self.current),
        }
    }

    /// `needed` has the permission bits that a user other than the owner needs for this step.
    fn enter(&mut self, name: &OsStr, flags: OFlags, needed: u32) -> io::Result<()> {
        self.current = open_in(&self.current, name, flags)?;
        self.metadata = self.current.metadata()?;
        let Self { root, metadata, .. } = self;
        self.depth = match name.as_bytes() {
            _ if (metadata.dev(), metadata.ino()) == (root.dev(), root.ino()) => Some(0),
            b"/" => None,
            b"." => self.depth,
            b".." => self.depth.and_then(|depth| depth.checked_sub(1)),
            _ => self.depth.map(|depth| depth + 1),
        };
        for owner in &mut self.link_owners {
            owner.has_access = metadata.uid() == owner.uid
                || (owner.has_access && metadata.mode() & needed == needed);
        }
        Ok(())
    }

    fn follow(&mut self, name: &OsStr) -> io::Result<()> {
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(Errno::LOOP.into());
        }
        let (uid, target) = read_link(&self.current, name)?;
        if uid != 0 && uid != rustix::process::geteuid().as_raw() {
            self.link_owners.push(LinkOwner { uid, has_access: true });
            self.steps.push(PathStep::EndOfLink(uid));
        }
        self.steps.extend(steps_of(Path::new(&target)));
        Ok(())
    }

    /// Only the root's owner may link to what lies outside the root and is someone else's.
    fn check_target(&self, uid: u32) -> io::Result<()> {
        if self.depth.is_some() || uid == self.metadata.uid() || uid == self.root.uid() {
            return Ok(());
        }
        Err(io::Error::other(Rule::ForeignLink(uid)))
    }
}

/// A path's components in reverse order, for the stack. An absolute path's first component is `/`.
fn steps_of(path: &Path) -> impl Iterator<Item = PathStep> {
    path.iter().rev().map(|name| PathStep::Name(name.to_owned()))
}

fn open_in(folder: &File, name: &OsStr, flags: OFlags) -> io::Result<File> {
    Ok(openat(folder, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?.into())
}

fn type_of(folder: &File, name: &OsStr) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode))
}

fn plain(file: File) -> io::Result<File> {
    if file.metadata()?.is_file() { Ok(file) } else { Err(not_a_file()) }
}

/// A link's owner and target, both taken from one descriptor.
#[cfg(target_os = "linux")]
fn read_link(folder: &File, name: &OsStr) -> io::Result<(u32, OsString)> {
    let link = open_in(folder, name, OFlags::PATH)?;
    let target = readlinkat(&link, "", Vec::new())?;
    Ok((link.metadata()?.uid(), OsStr::from_bytes(target.as_bytes()).to_owned()))
}

/// A link's owner and target. Without `O_PATH` a link cannot be opened, so a swap is detected by comparing
/// its inode and ctime before and after.
#[cfg(not(target_os = "linux"))]
fn read_link(folder: &File, name: &OsStr) -> io::Result<(u32, OsString)> {
    let identity = || {
        statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
            .map(|link| (link.st_uid, link.st_ino, link.st_ctime, link.st_ctime_nsec))
    };
    let (before, target) = (identity()?, readlinkat(folder, name, Vec::new())?);
    if identity()? != before {
        return Err(Errno::AGAIN.into());
    }
    Ok((before.0, OsStr::from_bytes(target.as_bytes()).to_owned()))
}
