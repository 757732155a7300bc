//! Follows a table from its rotated copies into the file that has its name now.

use std::io::{self, Read, Seek};
use std::time::Instant;

use super::continuation::{Continuation, ReplacementStart, judge};
use super::reading::TablePass;
use super::{QUIET_SECONDS, TableFile};
use crate::clock::unix_now;
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::lines::MAX_LINE_BYTES;
use crate::io::rotated::{self, RotatedCopy, skip_hole};
use crate::io::tail::{Changed, Position, Stamp, comparison_pause, read_chunks};

/// Enough for a header and a row.
const HEAD_BYTES: u64 = 2 * MAX_LINE_BYTES as u64;

/// The state while a file no longer holds the rows that were read, and it is not yet clear whether it
/// continues them. Until that is clear, those rows stay.
#[derive(Clone, Default)]
pub struct Handover {
    /// How much of the previous file was read. Zero if all copies are still to be read.
    read: Position,
    /// The newest copy, as it was when it was read.
    copy: Option<(InputPath, Option<Stamp>)>,
    copy_read_at: Option<Instant>,
    /// The new file as it was last seen, and when that was written by this machine's clock.
    written: Option<(Stamp, f64)>,
    /// The file was being followed when it was emptied or replaced.
    is_live: bool,
    /// The new file's first row is held back for a moment, in case it is half written.
    pub is_waiting: bool,
}

impl Handover {
    pub fn after(read: Position) -> Self {
        Self { read, is_live: true, ..Self::default() }
    }

    /// Whether it is time to read the newest copy again. A writer that keeps its file open goes on
    /// writing there after a rename.
    pub fn has_copy_changed(&self) -> bool {
        let pause = comparison_pause(self.read.offset);
        self.copy_read_at.is_some_and(|time| time.elapsed() >= pause)
            && self.copy.as_ref().is_some_and(|(path, stamp)| path.stamp().ok() != *stamp)
    }
}

impl TableFile {
    /// Reads what is new in the copies, and ends the handover if the file has a row by now.
    pub(super) fn hand_over(
        &mut self,
        mut handover: Handover,
        changed: &mut Changed,
    ) -> io::Result<()> {
        self.read_copies(&mut handover);
        let written = handover.written.filter(|(stamp, _)| *stamp == changed.stamp);
        let written_at = written.map_or(changed.stamp.modified_at(), |(_, time)| time);
        handover.written = Some((changed.stamp, written_at));
        self.handover = Some(handover.clone());
        let is_final = unix_now() - written_at >= QUIET_SECONDS;
        let head = head(&mut changed.file, handover.copy.is_some(), is_final, &self.heartbeat)?;
        changed.file.rewind()?;
        let sequel = judge(&self.reading, &head);
        if let Continuation::TooEarly { has_unfinished_line } = sequel {
            self.handover = Some(Handover { is_waiting: has_unfinished_line, ..handover });
            // Not advancing leaves the stamp unset, so the next poll checks the file again.
            return if has_unfinished_line { Ok(()) } else { self.tail.advance(changed, 0) };
        }
        let had_earlier_files = self.reading.has_earlier_files();
        self.reading.begin_file(self.tail.path().display(), sequel);
        if sequel == Continuation::NewRun && had_earlier_files && handover.is_live {
            // Only the part since the last rotation may have been rewritten.
            return self.hand_over(Handover::default(), changed);
        }
        self.has_grown = handover.is_live && sequel != Continuation::NewRun;
        self.handover = None;
        Ok(())
    }

    fn read_copies(&mut self, handover: &mut Handover) {
        let (path, heartbeat) = (self.tail.path(), &self.heartbeat);
        let mut is_begun = handover.read.offset > 0;
        let copies = match is_begun {
            true => rotated::copies_since(path, handover.read, heartbeat),
            false => rotated::copies(path),
        };
        handover.copy_read_at = None;
        for copy in copies {
            if let Err(error) = read_copy(&mut self.reading, &copy, is_begun, handover, heartbeat) {
                copy.report(&error);
            }
            is_begun = false;
        }
    }
}

/// `is_begun` says that the start of this copy has been read, as far as `handover` says.
fn read_copy(
    reading: &mut TablePass,
    copy: &RotatedCopy,
    is_begun: bool,
    handover: &mut Handover,
    heartbeat: &Heartbeat,
) -> io::Result<()> {
    if !is_begun {
        match judge(reading, &head(copy.open()?, true, true, heartbeat)?) {
            Continuation::TooEarly { .. } => return Ok(()),
            sequel => reading.begin_file(copy.path.display(), sequel),
        }
        handover.read = Position::default();
    } else if reading.was_finished {
        reading.start_over();
        handover.read = Position::default();
    }
    handover.copy = Some((copy.path.clone(), copy.path.stamp().ok()));
    handover.copy_read_at = Some(Instant::now());
    let outcome =
        read_chunks(copy.open_after(handover.read, heartbeat)?, heartbeat, &mut 0, |chunk| {
            handover.read.pass(chunk);
            reading.parser.feed(chunk, &mut reading.sink);
        });
    reading.parser.pause(&mut reading.sink);
    let length = handover.read.offset;
    reading.review(&|take| read_chunks(copy.open()?.take(length), heartbeat, &mut 0, take))?;
    let written_at = copy.modified_at();
    reading.sink.drafts.values_mut().for_each(|draft| draft.note_progress(written_at, false));
    outcome
}

fn head(
    input: impl Read,
    has_copy: bool,
    is_final: bool,
    heartbeat: &Heartbeat,
) -> io::Result<ReplacementStart> {
    let ((input, has_hole), mut bytes) = (skip_hole(input, heartbeat)?, Vec::new());
    input.take(HEAD_BYTES).read_to_end(&mut bytes)?;
    Ok(ReplacementStart { bytes, has_hole, has_copy, is_final })
}
