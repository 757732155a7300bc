//! Bounded reads of the kernel's small files and folders.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::format::cgroup;

/// The most cgroups read in one job, which may create any number of its own.
const MAX_FOLDERS_IN_JOB: usize = 256;

/// The first 4 KiB of a file. One `read` is enough, because the kernel generates the text at once.
pub fn read(path: &Path) -> Option<String> {
    let mut bytes = [0; 4096];
    let length = File::open(path).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

pub fn number(path: &Path) -> Option<u64> {
    cgroup::number(&read(path)?)
}

/// `top` and the folders below it, breadth first. Folders are listed lazily.
pub fn subtree(top: PathBuf) -> impl Iterator<Item = PathBuf> {
    let (mut found, mut given, mut listed) = (vec![top], 0, 0);
    std::iter::from_fn(move || {
        while given == found.len() && listed < given && given < MAX_FOLDERS_IN_JOB {
            let entries = found[listed].read_dir().into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
            found.extend(folders.map(|entry| entry.path()).take(MAX_FOLDERS_IN_JOB - given));
            listed += 1;
        }
        let next = found.get(given)?.clone();
        given += 1;
        Some(next)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_below_a_job_is_bounded() {
        let top = tempfile::tempdir().unwrap();
        for number in 0..200 {
            std::fs::create_dir_all(top.path().join(format!("{number}/below"))).unwrap();
        }
        assert_eq!(subtree(top.path().join("0")).count(), 2);
        assert_eq!(subtree(top.path().into()).count(), MAX_FOLDERS_IN_JOB);
    }
}
