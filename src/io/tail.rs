//! Follows a file that grows, and notices when it has been truncated or replaced.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::Pulse;
use crate::clock::unix_now;

/// This much of the start, and of what was last read, tells one file from another.
const FINGERPRINT_BYTES: u64 = 256;
const CHUNK_BYTES: usize = 64 << 10;

/// What one `stat` tells of a file, to see whether it has changed.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    pub inode: u64,
    pub length: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self { inode, length: metadata.len(), modified: metadata.modified().ok() }
    }

    /// In Unix seconds, and never in the future.
    pub fn modified_at(&self) -> f64 {
        let since = self.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        since.map_or(f64::INFINITY, |since| since.as_secs_f64()).min(unix_now())
    }
}

/// How far a file has been read, and how to know that file again.
pub struct Tail {
    path: PathBuf,
    offset: u64,
    fingerprint: u32,
    stamp: Option<Stamp>,
}

/// A file that has changed, open at the point where reading goes on.
pub struct Changed {
    pub file: File,
    pub stamp: Stamp,
    /// It no longer holds what was read, so reading starts over.
    pub is_other: bool,
}

impl Tail {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0, fingerprint: 0, stamp: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// As it was when last read.
    pub fn stamp(&self) -> Option<Stamp> {
        self.stamp
    }

    pub fn forget(&mut self) {
        (self.offset, self.stamp) = (0, None);
    }

    /// An unchanged file costs one `stat`. A longer copy of the same file counts as that file.
    pub fn open_if_changed(&mut self) -> io::Result<Option<Changed>> {
        let metadata = self.path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        if self.stamp == Some(Stamp::of(&metadata)) {
            return Ok(None);
        }
        let mut file = File::open(&self.path)?;
        let stamp = Stamp::of(&file.metadata()?);
        let is_other = self.offset > 0
            && (stamp.length < self.offset
                || fingerprint(&mut file, self.offset)? != self.fingerprint);
        if is_other {
            self.forget();
        }
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(Some(Changed { file, stamp, is_other }))
    }

    /// Notes that the file has been dealt with up to `offset`.
    pub fn advance(&mut self, changed: &mut Changed, offset: u64) -> io::Result<()> {
        self.offset = offset;
        self.fingerprint = fingerprint(&mut changed.file, offset)?;
        self.stamp = Some(changed.stamp);
        changed.file.seek(SeekFrom::Start(offset)).map(drop)
    }

    /// Hands over the new bytes, up to the length that the file had when it was opened.
    pub fn read(
        &mut self,
        changed: &mut Changed,
        pulse: &Pulse,
        take: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        let mut offset = self.offset;
        let unread = (&mut changed.file).take(changed.stamp.length - offset);
        let outcome = read_chunks(unread, pulse, &mut offset, take);
        self.advance(changed, offset).and(outcome).inspect_err(|_| self.stamp = None)
    }
}

pub fn read_chunks(
    mut input: impl Read,
    pulse: &Pulse,
    offset: &mut u64,
    mut take: impl FnMut(&[u8]),
) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        pulse.beat();
        match input.read(&mut chunk)? {
            0 => return Ok(()),
            length => {
                take(&chunk[..length]);
                *offset += length as u64;
            }
        }
    }
}

fn fingerprint(file: &mut File, offset: u64) -> io::Result<u32> {
    let length = offset.min(FINGERPRINT_BYTES);
    let mut bytes = Vec::new();
    for start in [0, offset - length] {
        file.seek(SeekFrom::Start(start))?;
        file.take(length).read_to_end(&mut bytes)?;
    }
    Ok(crc32c::crc32c(&bytes))
}
