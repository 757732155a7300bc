//! Follows one rank's file, and tells whether its process lives.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use super::file::{self, FILE_BYTES, HEAD_BYTES};
use crate::clock::unix_now;
use crate::hostname;
use crate::io::tail::Stamp;
use crate::model::ranks::{Ending, Identity, Life, Rank};

/// On top of three missed reports, for a filesystem that is slow or whose clock is off.
const SILENT_AFTER_SECONDS: f64 = 15.0;

static BOOT_ID: LazyLock<Option<String>> = LazyLock::new(|| {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned())
});

/// Which ranks to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    ThisMachine,
    Everywhere,
}

/// One file, with what was last read from it.
pub struct RankReader {
    path: PathBuf,
    stamp: Option<Stamp>,
    /// When it was last seen to change, which needs no trust in the filesystem's clock.
    changed_at: Option<Instant>,
    /// `None` if it is out of reach or cannot be read.
    pub rank: Option<Rank>,
    is_faulty: bool,
}

/// A container has a name of its own, but its host's kernel.
fn shares_our_kernel(identity: &Identity) -> bool {
    match &*BOOT_ID {
        Some(own) => identity.boot_id == *own,
        None => identity.hostname == hostname::own(),
    }
}

impl RankReader {
    pub fn new(path: PathBuf) -> Self {
        Self { path, stamp: None, changed_at: None, rank: None, is_faulty: false }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the file can change without its folder changing.
    pub fn may_change(&self) -> bool {
        self.is_faulty
            || self
                .rank
                .as_ref()
                .is_some_and(|rank| matches!(rank.life, Life::Alive | Life::Silent))
    }

    /// Gives the problem with the file, the first time that it has one.
    pub fn refresh(&mut self, reach: Reach) -> Option<String> {
        let outcome = self.read(reach);
        let was_faulty = std::mem::replace(&mut self.is_faulty, outcome.is_err());
        let error = outcome.err()?;
        (self.rank, self.stamp) = (None, None);
        let problem = match error.kind() {
            io::ErrorKind::NotFound => return None,
            io::ErrorKind::InvalidData => error.to_string(),
            _ => format!("cannot be read: {error}; check its permissions"),
        };
        (!was_faulty).then_some(problem)
    }

    fn read(&mut self, reach: Reach) -> io::Result<()> {
        let invalid = |problem| io::Error::new(io::ErrorKind::InvalidData, problem);
        // Opening a pipe would wait for a writer.
        if !self.path.metadata()?.is_file() {
            return Err(invalid("is not a plain file; move it out of this folder"));
        }
        let (mut file, mut bytes) = (File::open(&self.path)?, Vec::with_capacity(FILE_BYTES));
        (&file).take(HEAD_BYTES as u64).read_to_end(&mut bytes)?;
        let (identity, _) = file::identity(&bytes).map_err(invalid)?;
        let is_here = shares_our_kernel(&identity);
        if reach == Reach::ThisMachine && !is_here && identity.hostname != hostname::own() {
            self.rank = None;
            return Ok(());
        }
        // Before the rest is read, so that a dead rank's last words are in it.
        let is_running = (is_here && identity.is_locked).then(|| file.try_lock_shared().is_err());
        let stamp = Stamp::of(&file.metadata()?);
        if self.stamp.replace(stamp).is_some_and(|old| old != stamp) {
            self.changed_at = Some(Instant::now());
        }
        bytes.clear();
        io::Seek::rewind(&mut file)?;
        file.take(FILE_BYTES as u64).read_to_end(&mut bytes)?;
        let (_, steps) = file::identity(&bytes).map_err(invalid)?;
        let (mut status, rows) =
            file::report(bytes.get(HEAD_BYTES..).unwrap_or_default()).map_err(invalid)?;
        if steps > status.steps {
            (status.steps, status.idle) = (steps, 0.0);
        }
        let silence = self
            .changed_at
            .map_or(unix_now() - stamp.modified_at(), |time| time.elapsed().as_secs_f64());
        let life = match (status.ending, is_running) {
            (Some(ending), _) => Life::Ended(ending),
            (None, Some(true)) => Life::Alive,
            (None, _) if stamp.length > FILE_BYTES as u64 => Life::Ended(Ending::Stopped),
            (None, Some(false)) => Life::Vanished,
            (None, None) if silence > SILENT_AFTER_SECONDS + 3.0 * identity.interval => {
                Life::Silent
            }
            (None, None) => Life::Alive,
        };
        let silence = match life {
            Life::Alive | Life::Silent => silence,
            Life::Ended(_) if status.ending.is_none() => {
                stamp.modified_at() - identity.created - status.seconds
            }
            _ => 0.0,
        };
        let (identity, status, written_at) =
            (Arc::new(identity), Arc::new(status), stamp.modified_at());
        self.rank = Some(Rank { identity, status, rows: rows.into(), life, written_at, silence });
        Ok(())
    }
}
