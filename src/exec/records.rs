//! Writes `exec`'s own files into a run's folder, whose parent other users may be able to write to.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{AtFlags, Mode, OFlags, open, openat, renameat, unlinkat};
use serde::Serialize;

use crate::source::ranks::RunFolder;

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
const NEW_FILE: OFlags = NO_LINK.union(OFlags::WRONLY).union(OFlags::CREATE).union(OFlags::EXCL);

/// Writes a JSON file atomically, without following links or writing into an existing file.
pub fn write(folder: &RunFolder, name: &str, record: &impl Serialize) -> io::Result<()> {
    let opened = open_own(folder)?;
    let draft = format!(".draft-{:016x}", fastrand::u64(..));
    let mut file = File::from(openat(&opened, &draft, NEW_FILE, Mode::from(0o644))?);
    let written = file.write_all(&serde_json::to_vec(record)?);
    let placed = written.and_then(|()| Ok(renameat(&opened, &draft, &opened, name)?));
    if placed.is_err() {
        unlinkat(&opened, &draft, AtFlags::empty()).ok();
    }
    placed
}

/// Creates a marker file. Returns false only if it exists already, so any other error counts as a claim.
pub fn claim(folder: &RunFolder, name: &str) -> bool {
    let claimed =
        open_own(folder).and_then(|opened| Ok(openat(&opened, name, NEW_FILE, Mode::from(0o644))?));
    !claimed.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
}

fn open_own(folder: &RunFolder) -> io::Result<File> {
    let opened = File::from(open(&folder.path, NO_LINK | OFlags::DIRECTORY, Mode::empty())?);
    if opened.metadata()?.uid() != folder.owner {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(opened)
}
