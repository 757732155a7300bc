//! Writes `exec`'s own files into a run's folder, which lies where other users can write too.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{AtFlags, Mode, OFlags, open, openat, renameat, unlinkat};
use serde::Serialize;

use crate::source::ranks::RunFolder;

/// Follows no link, and writes into no file that is there already.
pub fn write(folder: &RunFolder, name: &str, record: &impl Serialize) -> io::Result<()> {
    let flags = OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let opened = File::from(open(&folder.path, flags | OFlags::DIRECTORY, Mode::empty())?);
    if opened.metadata()?.uid() != folder.owner {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let draft = format!(".draft-{:016x}", fastrand::u64(..));
    let new = flags | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    let mut file = File::from(openat(&opened, &draft, new, Mode::from(0o644))?);
    let written = file.write_all(&serde_json::to_vec(record)?);
    let placed = written.and_then(|()| Ok(renameat(&opened, &draft, &opened, name)?));
    if placed.is_err() {
        unlinkat(&opened, &draft, AtFlags::empty()).ok();
    }
    placed
}
