//! Reads the new records of one event file.

use std::fs::File;
use std::io;

use super::records::{EventRecord, MAX_RECORD_BYTES, Records};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::tail::{Changed, Stamp, Tail};
use crate::metrics::Skips;

const BUFFER_BYTES: usize = 128 << 10;
/// When more files of a run than this have changed, they share the buffers' memory, and are open
/// only while they are read.
const MAX_OPEN_FILES: usize = 16;

/// How far one writer's file has been read.
pub struct EventFile {
    tail: Tail,
    /// A read error has been reported, so that a lasting one is counted only once.
    is_reported: bool,
}

/// How a file has changed since it was last read. `Other` means that it was replaced or rewritten.
pub enum FileUpdate {
    None,
    More(Box<Unread>),
    Other,
}

/// The records that a file has gained.
pub struct Unread {
    records: Records,
    stamp: Stamp,
    file: Option<File>,
}

/// The outcome of handling one record's payload.
pub enum Taken {
    Yes,
    /// Another file's events come first. Holds this event's wall time.
    NotYet(f64),
    NoEvent,
}

impl EventFile {
    pub fn new(path: InputPath) -> Self {
        Self { tail: Tail::new(path), is_reported: false }
    }

    pub fn path(&self) -> &InputPath {
        self.tail.path()
    }

    pub fn forget(&mut self) {
        self.tail.forget();
    }

    /// Checks the file for changes. `others` is how many of the run's files have been found changed so far.
    pub fn look(&mut self, others: usize, skips: &Skips, heartbeat: &Heartbeat) -> FileUpdate {
        let digest_of = |file: &mut File, length| {
            let mut records = Records::new(0, 0, length);
            while records.fill(file, BUFFER_BYTES)? {
                heartbeat.beat();
                while records.next().is_some() {}
            }
            Ok(records.digest())
        };
        match self.tail.open_if_changed_by(digest_of) {
            Ok(None) => FileUpdate::None,
            Ok(Some(Changed { is_other: true, .. })) => FileUpdate::Other,
            Ok(Some(Changed { file, stamp, .. })) => {
                let records = Records::new(self.tail.offset(), self.tail.digest(), stamp.length);
                let file = (others < MAX_OPEN_FILES).then_some(file);
                FileUpdate::More(Unread { records, stamp, file }.into())
            }
            Err(error) => {
                self.report(&error, skips);
                FileUpdate::None
            }
        }
    }

    /// Passes payloads to `take` until one has to wait, and returns that one's wall time, or `None` at the
    /// end of the file. `files` is how many files are being read side by side.
    pub fn offer(
        &mut self,
        unread: &mut Unread,
        files: usize,
        (skips, heartbeat): (&Skips, &Heartbeat),
        mut take: impl FnMut(&[u8]) -> Taken,
    ) -> Option<f64> {
        let buffer_bytes = BUFFER_BYTES * MAX_OPEN_FILES / files.max(MAX_OPEN_FILES);
        loop {
            let place = unread.records.place();
            let (reason, problem) = match unread.records.next() {
                Some(EventRecord::Payload(payload)) => match take(payload) {
                    Taken::Yes => continue,
                    Taken::NotYet(time) => {
                        unread.records.go_back(place);
                        return Some(time);
                    }
                    Taken::NoEvent => ("damaged_record", "is not a TensorBoard event".to_owned()),
                },
                Some(EventRecord::Damaged) => ("damaged_record", "has a wrong checksum".to_owned()),
                Some(EventRecord::TooLarge) => {
                    let most = MAX_RECORD_BYTES >> 20;
                    ("large_record", format!("is over {most} MiB, probably an image or a graph"))
                }
                Some(EventRecord::Unframed) => {
                    let at = place.offset;
                    let problem = format!("is damaged at byte {at}; what follows cannot be read");
                    self.report_once("damaged_file", &problem, skips);
                    continue;
                }
                None => {
                    heartbeat.beat();
                    if self.refill(unread, buffer_bytes, skips) {
                        continue;
                    }
                    return None;
                }
            };
            let (path, at) = (self.path().display(), place.offset);
            skips.add(
                reason,
                format_args!("{path}: the record at byte {at} {problem}, and is skipped"),
            );
        }
    }

    /// Returns whether there is more. If not, notes how far the file has been read.
    fn refill(&mut self, unread: &mut Unread, buffer_bytes: usize, skips: &Skips) -> bool {
        let Unread { records, stamp, file: kept } = unread;
        let stays_open = kept.is_some();
        let file = kept.take().map_or_else(|| self.path().open(), Ok);
        let outcome = file.and_then(|mut file| match records.fill(&mut file, buffer_bytes) {
            Ok(true) => {
                *kept = stays_open.then_some(file);
                Ok(true)
            }
            end => {
                let mut changed = Changed { file, stamp: *stamp, is_other: false };
                self.tail
                    .advance_by(&mut changed, records.place().offset, records.digest())
                    .and(end)
            }
        });
        outcome.inspect_err(|error| self.report(error, skips)).unwrap_or(false)
    }

    fn report(&mut self, error: &io::Error, skips: &Skips) {
        if self.path().is_unreported(error) {
            let problem = format!("cannot be read: {error}; check its mount");
            self.report_once("unreadable_file", &problem, skips);
        }
    }

    fn report_once(&mut self, reason: &'static str, problem: &str, skips: &Skips) {
        if !self.is_reported {
            self.is_reported = true;
            skips.add(reason, format_args!("{} {problem}", self.path().display()));
        }
    }
}
