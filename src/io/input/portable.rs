//! Opens paths on Windows, where a folder holds no FIFOs and making a link takes a privilege.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;

use super::EntryKind;
use super::refusals::not_a_file;

pub fn named_file(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() { File::open(path) } else { Err(not_a_file()) }
}

pub fn file(root: &Path, below: &Path, suffix: &OsStr) -> io::Result<File> {
    let path = root.join(below);
    let mut path = if path.is_symlink() { path.canonicalize()? } else { path }.into_os_string();
    path.push(suffix);
    named_file(Path::new(&path))
}

pub fn folder(
    root: &Path,
    below: &Path,
) -> io::Result<impl Iterator<Item = io::Result<(OsString, EntryKind)>> + use<>> {
    Ok(root.join(below).read_dir()?.map(|entry| {
        let entry = entry?;
        let kind = match entry.file_type()? {
            kind if kind.is_symlink() => EntryKind::Link,
            kind if kind.is_dir() => EntryKind::Folder,
            _ => EntryKind::Other,
        };
        Ok((entry.file_name(), kind))
    }))
}
