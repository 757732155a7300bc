//! Follows one rank's file, and tells whether its process is alive.
//!
//! File times are never compared with a clock. A rank on this machine holds a lock while it is
//! alive, and any other rank counts as alive while its file changes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use super::file::{self, DAMAGED, HEAD_BYTES, RankFileHeader, SLOT_HEAD_BYTES};
use super::run_folder::{RunFolder, invalid};
use super::signal_traceback;
use crate::hostname;
use crate::io::tail::Stamp;
use crate::model::ranks::{Exit, Job, Life, Rank, RankIdentity, RankStatus, StepRow};
use crate::secrets::redact;
use crate::text::decode;

/// The probe reports at least this often, so a file that claims a longer interval is not waited for.
const LONGEST_INTERVAL_SECONDS: f64 = 10.0;

/// Ranks below this number keep their rows from earlier attempts, as in the probe's `rank_file.py`.
const RANKS_WITH_HISTORY: u32 = 8;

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
    /// The rank as its file alone describes it. `None` if `reach` excludes it or the file cannot be read.
    rank: Option<Rank>,
    /// Whether the rank holds its file's lock. `None` if the lock proves nothing, as on another machine.
    holds_lock: Option<bool>,
    /// The write number and the step count at the last read.
    version: (u64, u64),
    inode: u64,
    /// When the file was last seen to change, or else first read.
    changed_at: Instant,
    has_changed: bool,
    /// The file's problem, and whether the cause may be its permissions.
    pub problem: Option<(String, bool)>,
}

/// Compares boot ids where possible, because a container has its own host name but its host's kernel.
fn shares_our_kernel(identity: &RankIdentity) -> bool {
    match &*BOOT_ID {
        Some(own) => identity.boot_id == *own,
        None => identity.hostname == hostname::own(),
    }
}

/// Reads `length` bytes at offset `at`, or fewer if the file ends sooner.
fn read_at(mut file: &File, at: usize, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    file.seek(SeekFrom::Start(at as u64))?;
    file.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The write number, offset and length of each written slot, newest first.
fn written_slots(file: &File, head: &RankFileHeader) -> io::Result<Vec<(u64, usize, usize)>> {
    let mut slots = Vec::new();
    for &at in &head.offsets()[..2] {
        let slot = file::slot_head(&read_at(file, at, SLOT_HEAD_BYTES)?);
        slots.extend(
            slot.filter(|&(number, _)| number > 0)
                .map(|(number, length)| (number, at, length.min(head.slot_bytes()))),
        );
    }
    slots.sort_by_key(|&slot| std::cmp::Reverse(slot));
    Ok(slots)
}

/// Reads the newest slot that is intact.
fn read_report(
    file: &File,
    head: &RankFileHeader,
    slots: &[(u64, usize, usize)],
) -> io::Result<(RankStatus, Vec<StepRow>)> {
    for &(_, at, length) in slots {
        if let Some((mut status, rows)) = head.report(&read_at(file, at, length)?) {
            // The probe of format 1 stored errors without redacting them.
            status.error = redact(&status.error).into_owned();
            return Ok((status, rows));
        }
    }
    Err(invalid(DAMAGED))
}

impl RankReader {
    pub fn new(path: PathBuf) -> Self {
        let changed_at = Instant::now();
        Self {
            path,
            rank: None,
            holds_lock: None,
            version: (0, 0),
            inode: 0,
            changed_at,
            has_changed: false,
            problem: None,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the file can change without its folder changing.
    pub fn may_change(&self) -> bool {
        let is_open = |rank: &Rank| {
            self.holds_lock.unwrap_or(rank.status.ending.is_none() && rank.fatal_signal.is_none())
        };
        self.problem.is_some() || self.rank.as_ref().is_some_and(is_open)
    }

    /// Whether it is too soon to say if the rank still reports.
    pub fn is_unproven(&self, rank: &Rank) -> bool {
        let is_due =
            rank.identity.interval <= LONGEST_INTERVAL_SECONDS && rank.status.ending.is_none();
        rank.is_alive() && is_due && !self.has_changed && !rank.has_missed_reports()
    }

    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    /// Trims the rows of a rank of an earlier attempt, where only the end matters. The first few
    /// ranks keep all rows, since they show where that attempt's time went.
    pub fn keep_last_rows(&mut self, count: usize) {
        if let Some(rank) = self
            .rank
            .as_mut()
            .filter(|rank| rank.rows.len() > count && rank.number() >= RANKS_WITH_HISTORY)
        {
            rank.rows = rank.rows[rank.rows.len() - count..].into();
        }
    }

    /// The rank's current state, with its exit as its launcher or `exec` recorded it.
    pub fn rank(&self, exit_of: impl Fn(&RankIdentity) -> Exit) -> Option<Rank> {
        let mut rank = self.rank.clone()?;
        rank.exit = exit_of(&rank.identity);
        rank.silence = self.changed_at.elapsed().as_secs_f64();
        rank.life = rank.life_by(self.holds_lock);
        let longest =
            if self.has_changed { Job::silent_after(&rank) } else { rank.identity.report_gap() };
        match rank.life {
            Life::Alive if self.holds_lock.is_none() && rank.silence > longest => {
                rank.life = Life::Silent
            }
            Life::Alive => {}
            _ => rank.silence = 0.0,
        }
        Some(rank)
    }

    pub fn refresh(&mut self, folder: &RunFolder, reach: Reach) {
        let outcome = self.read(folder, reach);
        if outcome.is_err() {
            self.rank = None;
        }
        self.problem = outcome.err().and_then(|error| match error.kind() {
            io::ErrorKind::NotFound => None,
            io::ErrorKind::InvalidData => Some((error.to_string(), false)),
            _ => Some((format!("cannot be read: {error}; check its permissions"), true)),
        });
    }

    fn read(&mut self, folder: &RunFolder, reach: Reach) -> io::Result<()> {
        let (file, metadata) = folder.open(&self.path)?;
        let head = RankFileHeader::parse(&read_at(&file, 0, HEAD_BYTES)?).map_err(invalid)?;
        let (identity, stamp) = (&head.identity, Stamp::of(&metadata));
        let is_here = shares_our_kernel(identity);
        if reach == Reach::ThisMachine && !is_here && identity.hostname != hostname::own() {
            self.rank = None;
            return Ok(());
        }
        // The lock is tested before the rest is read, so that a dead rank's traceback is included.
        let holds_lock = (is_here && identity.is_locked).then(|| file.try_lock_shared().is_err());
        let is_original = identity.inode.is_none_or(|inode| inode == stamp.inode);
        self.holds_lock = holds_lock.filter(|&holds| holds || is_original);
        let head = RankFileHeader::parse(&read_at(&file, 0, HEAD_BYTES)?).map_err(invalid)?;
        let slots = written_slots(&file, &head)?;
        let version = (slots.first().map_or(0, |slot| slot.0), head.steps);

        let is_same_process = |known: &Rank| {
            known.identity.token() == head.identity.token()
                && known.identity.created == head.identity.created
        };
        let known = self.rank.take().filter(is_same_process);
        let mut rank = match known {
            Some(known) if version == self.version && stamp.inode == self.inode => known,
            _ => {
                // A rank that has only just started has written neither slot.
                let is_new = slots.is_empty() && stamp.length >= head.offsets()[2] as u64;
                let (mut status, rows) =
                    if is_new { Default::default() } else { read_report(&file, &head, &slots)? };
                if head.steps > status.steps && head.steps < 1 << 48 {
                    (status.steps, status.idle) = (head.steps, 0.0);
                    // The rank has done more steps since this status, so its location and stage are stale.
                    (status.place, status.stage) = Default::default();
                }
                (self.changed_at, self.has_changed) = (Instant::now(), known.is_some());
                let identity = Arc::new(head.identity.clone());
                Rank { identity, status: Arc::new(status), rows: rows.into(), ..Rank::default() }
            }
        };
        let appended = read_at(&file, head.offsets()[2], signal_traceback::MAX_BYTES)?;
        rank.fatal_signal = (!appended.is_empty()).then(|| {
            let (signal, place) =
                signal_traceback::parse(&decode(&appended), &head.identity.standard_library);
            (signal, Arc::new(place))
        });
        rank.written_at = stamp.modified_at();
        (self.rank, self.version, self.inode) = (Some(rank), version, stamp.inode);
        Ok(())
    }
}
