//! Follows a file that grows, and notices when it has been truncated, replaced or rewritten.
//!
//! At each change, the two ends of what was read are compared. To compare all of it each time would
//! make following a growing file quadratic, so a long one gets that at a limited rate.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::Heartbeat;
use super::input::InputPath;
use crate::clock::unix_now;

/// This many bytes at each end of the part already read make up a file's fingerprint.
const FINGERPRINT_BYTES: u64 = 256;
/// The rate limit for rereading a growing file to compare it in full. A file up to this size is compared in
/// full whenever it changes.
const COMPARED_BYTES_PER_SECOND: u64 = 256 << 10;
const CHUNK_BYTES: usize = 64 << 10;

/// The fields of a file's `stat` that show whether it has changed.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    pub inode: u64,
    pub length: u64,
    /// The hard link count. For a folder on most file systems, it tracks the number of sub-folders.
    pub links: u64,
    modified: Option<SystemTime>,
    /// The ctime, which reveals a write whose mtime was set back afterwards, as `cp -p` does.
    status_changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let (inode, links, status_changed) = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), metadata.nlink(), (metadata.ctime(), metadata.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let (inode, links, status_changed) = Default::default();
        let modified = metadata.modified().ok();
        Self { inode, length: metadata.len(), links, modified, status_changed }
    }

    /// The modification time in Unix seconds, capped at the present.
    pub fn modified_at(&self) -> f64 {
        let since = self.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        since.map_or(f64::INFINITY, |since| since.as_secs_f64()).min(unix_now())
    }
}

/// A number of bytes from the start of a file, with their checksum.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Position {
    pub offset: u64,
    digest: u32,
}

impl Position {
    /// Moves past these bytes.
    pub fn pass(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        self.digest = crc32c::crc32c_append(self.digest, bytes);
    }
}

/// How far a file has been read, and the checksums that show whether it is still the same file.
pub struct Tail {
    path: InputPath,
    offset: u64,
    fingerprint: u32,
    /// The checksum of all bytes read so far.
    digest: u32,
    stamp: Option<Stamp>,
    /// The file has changed since it was last compared in full.
    needs_full_comparison: bool,
    next_comparison: Option<Instant>,
}

/// A file that has changed, open at the point where reading goes on.
pub struct Changed {
    pub file: File,
    pub stamp: Stamp,
    /// The file no longer holds what was read, so reading starts over.
    pub is_other: bool,
}

impl Tail {
    pub fn new(path: InputPath) -> Self {
        Self {
            path,
            offset: 0,
            fingerprint: 0,
            digest: 0,
            stamp: None,
            needs_full_comparison: false,
            next_comparison: None,
        }
    }

    pub fn path(&self) -> &InputPath {
        &self.path
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn digest(&self) -> u32 {
        self.digest
    }

    pub fn position(&self) -> Position {
        Position { offset: self.offset, digest: self.digest }
    }

    /// The file's stamp when it was last read.
    pub fn stamp(&self) -> Option<Stamp> {
        self.stamp
    }

    pub fn forget(&mut self) {
        *self = Self::new(self.path.clone());
    }

    /// Opens the file if it has changed. An unchanged file costs one `stat`. A longer copy of the same file
    /// counts as that file.
    pub fn open_if_changed(&mut self) -> io::Result<Option<Changed>> {
        self.open_if_changed_by(|file, length| checksum(file, 0, 0..length))
    }

    /// Like [`Self::open_if_changed`], for a format with its own digest. `digest_of` computes that over the
    /// given number of bytes at the file's start.
    pub fn open_if_changed_by(
        &mut self,
        digest_of: impl FnOnce(&mut File, u64) -> io::Result<u32>,
    ) -> io::Result<Option<Changed>> {
        let current = self.path.stamp()?;
        let is_due = self.offset <= COMPARED_BYTES_PER_SECOND
            || self.next_comparison.is_none_or(|time| time <= Instant::now());
        if self.stamp == Some(current) && !(self.needs_full_comparison && is_due) {
            return Ok(None);
        }
        let mut file = self.path.open()?;
        let stamp = Stamp::of(&file.metadata()?);
        let mut is_other = self.offset > 0
            && (stamp.length < self.offset
                || fingerprint(&mut file, self.offset)? != self.fingerprint);
        let has_grown =
            self.stamp.is_none_or(|old| old.inode == stamp.inode && old.length < stamp.length);
        self.needs_full_comparison = self.offset > 0;
        if self.needs_full_comparison && !is_other && (is_due || !has_grown) {
            is_other = digest_of(&mut file, self.offset)? != self.digest;
            let pause = comparison_pause(self.offset);
            (self.needs_full_comparison, self.next_comparison) =
                (false, Some(Instant::now() + pause));
        }
        if is_other {
            self.forget();
        } else if self.stamp == Some(stamp) {
            return Ok(None);
        }
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(Some(Changed { file, stamp, is_other }))
    }

    /// Notes that the file has been dealt with up to `offset`.
    pub fn advance(&mut self, changed: &mut Changed, offset: u64) -> io::Result<()> {
        let (digest, from) = if offset < self.offset { (0, 0) } else { (self.digest, self.offset) };
        let digest = checksum(&mut changed.file, digest, from..offset)?;
        self.advance_by(changed, offset, digest)
    }

    /// Like [`Self::advance`], given the digest of everything before `offset`.
    pub fn advance_by(
        &mut self,
        changed: &mut Changed,
        offset: u64,
        digest: u32,
    ) -> io::Result<()> {
        (self.offset, self.digest) = (offset, digest);
        self.fingerprint = fingerprint(&mut changed.file, offset)?;
        self.stamp = Some(changed.stamp);
        changed.file.seek(SeekFrom::Start(offset)).map(drop)
    }

    /// Passes the new bytes to `take`, up to the length that the file had when it was opened.
    pub fn read(
        &mut self,
        changed: &mut Changed,
        heartbeat: &Heartbeat,
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        let (mut offset, mut digest) = (self.offset, self.digest);
        let unread = (&mut changed.file).take(changed.stamp.length - offset);
        let outcome = read_chunks(unread, heartbeat, &mut offset, |chunk| {
            digest = crc32c::crc32c_append(digest, chunk);
            take(chunk);
        });
        self.advance_by(changed, offset, digest).and(outcome).inspect_err(|_| self.stamp = None)
    }
}

/// How long to wait before this many bytes of a growing file are compared again.
pub fn comparison_pause(bytes: u64) -> Duration {
    Duration::from_secs(bytes / COMPARED_BYTES_PER_SECOND)
}

pub fn read_chunks(
    mut input: impl Read,
    heartbeat: &Heartbeat,
    offset: &mut u64,
    mut take: impl FnMut(&[u8]),
) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        heartbeat.beat();
        match input.read(&mut chunk)? {
            0 => return Ok(()),
            length => {
                take(&chunk[..length]);
                *offset += length as u64;
            }
        }
    }
}

/// Extends the checksum `sum` over this byte range of the file.
fn checksum(file: &mut File, mut sum: u32, bytes: Range<u64>) -> io::Result<u32> {
    file.seek(SeekFrom::Start(bytes.start))?;
    read_chunks(file.take(bytes.end - bytes.start), &Heartbeat::default(), &mut 0, |chunk| {
        sum = crc32c::crc32c_append(sum, chunk);
    })?;
    Ok(sum)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes the file in place. Returns whether it is taken for another, if it has changed.
    fn is_other_after(tail: &mut Tail, bytes: &[u8]) -> Option<bool> {
        std::fs::write(tail.path().as_path(), bytes).unwrap();
        // The clock that stamps files is coarse.
        let time = UNIX_EPOCH + Duration::from_secs(crc32c::crc32c(bytes).into());
        File::options()
            .write(true)
            .open(tail.path().as_path())
            .unwrap()
            .set_modified(time)
            .unwrap();
        look(tail)
    }

    fn look(tail: &mut Tail) -> Option<bool> {
        let mut changed = tail.open_if_changed().unwrap()?;
        tail.read(&mut changed, &Heartbeat::default(), |_| {}).unwrap();
        Some(changed.is_other)
    }

    #[test]
    fn a_change_in_the_middle_is_seen_with_growth_or_without() {
        for length in [2_000, 2_000_000] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let (mut tail, mut bytes) = (Tail::new(file.path().into()), vec![0; length]);
            assert_eq!(is_other_after(&mut tail, &bytes), Some(false));
            for added in [1, 0, 1] {
                bytes[length / 2] += 1;
                bytes.resize(bytes.len() + added, 7);
                assert_eq!(is_other_after(&mut tail, &bytes), Some(true));
            }
            bytes.push(7);
            assert_eq!((is_other_after(&mut tail, &bytes), look(&mut tail)), (Some(false), None));
        }
    }

    #[test]
    fn a_long_file_that_grows_is_compared_when_its_turn_comes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (mut tail, mut bytes) = (Tail::new(file.path().into()), vec![0; 1 << 20]);
        is_other_after(&mut tail, &bytes);
        let before = Instant::now();
        for (middle, in_the_end) in [(0, None), (1, Some(true))] {
            tail.next_comparison = Some(before + Duration::from_secs(3600));
            bytes[1 << 19] = middle;
            bytes.push(7);
            assert_eq!((is_other_after(&mut tail, &bytes), look(&mut tail)), (Some(false), None));
            tail.next_comparison = Some(before);
            assert_eq!(look(&mut tail), in_the_end);
            assert!(
                tail.next_comparison.is_none_or(|time| time >= before + Duration::from_secs(4))
            );
        }
    }
}
