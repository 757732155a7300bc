//! TensorBoard's event files. Those that lie directly in one folder are one run.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod records;
mod scalars;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use self::records::{MAX_RECORD_BYTES, Record, Records};
use self::scalars::{Batch, Scalars};
use crate::io::Pulse;
use crate::io::tail::{Changed, Tail};
use crate::metrics::Skips;
use crate::model::runs::Run;

const BATCH_BYTES: usize = 32 << 10;

/// Follows the event files of one folder, and fills a draft run.
pub struct EventFiles {
    /// In order of name, which is the order of writing.
    files: BTreeMap<PathBuf, EventFile>,
    scalars: Scalars,
    draft: Run,
    has_started_over: bool,
    skips: Skips,
}

struct EventFile {
    tail: Tail,
    /// So that a lasting fault is counted once.
    is_reported: bool,
}

impl EventFiles {
    /// A hidden one is a copy in progress, or macOS's notes on a file.
    pub fn wants(name: &str) -> bool {
        name.contains("tfevents") && !name.starts_with('.') && !name.ends_with(".profile-empty")
    }

    /// `name` stands for the run in messages.
    pub fn new(name: String, skips: Skips) -> Self {
        Self {
            files: BTreeMap::new(),
            scalars: Scalars::default(),
            draft: Run::draft(name, skips.clone()),
            has_started_over: false,
            skips,
        }
    }

    /// All of the folder's event files, in any order.
    pub fn set_files(&mut self, paths: Vec<PathBuf>) {
        let mut old = std::mem::take(&mut self.files);
        let last_known = old.keys().next_back().cloned();
        let mut is_out_of_order = false;
        for path in paths {
            let file = old.remove(&path).unwrap_or_else(|| {
                is_out_of_order |= Some(&path) < last_known.as_ref();
                EventFile { tail: Tail::new(path.clone()), is_reported: false }
            });
            self.files.insert(path, file);
        }
        if is_out_of_order || !old.is_empty() {
            self.start_over();
        }
    }

    /// Reads what is new. Returns whether the run may have changed, or gone.
    pub fn catch_up(&mut self, pulse: &Pulse) -> bool {
        let changed = self.read_files(pulse).unwrap_or_else(|| {
            self.start_over();
            self.read_files(pulse);
            true
        });
        changed | std::mem::take(&mut self.has_started_over)
    }

    /// A folder is no run until it has a scalar.
    pub fn run(&mut self) -> Option<&mut Run> {
        Some(&mut self.draft).filter(|run| run.metrics.iter().next().is_some())
    }

    fn start_over(&mut self) {
        self.files.values_mut().for_each(|file| file.tail.forget());
        self.draft = Run::draft(std::mem::take(&mut self.draft.id), self.skips.clone());
        (self.scalars, self.has_started_over) = (Scalars::default(), true);
    }

    /// `None` if a file has been truncated or replaced.
    fn read_files(&mut self, pulse: &Pulse) -> Option<bool> {
        let (mut files, mut changed) = (std::mem::take(&mut self.files), Some(false));
        for file in files.values_mut() {
            pulse.beat();
            let outcome = match file.tail.open_if_changed() {
                Ok(None) => continue,
                Ok(Some(opened)) if opened.is_other => {
                    changed = None;
                    break;
                }
                Ok(Some(mut opened)) => {
                    changed = Some(true);
                    self.read_file(file, &mut opened, pulse)
                }
                Err(error) => Err(error),
            };
            // A file that has just been deleted goes with the next listing.
            if let Some(error) =
                outcome.err().filter(|error| error.kind() != io::ErrorKind::NotFound)
            {
                file.report_once(
                    "unreadable_file",
                    &format!("cannot be read: {error}; check its permissions"),
                    &self.skips,
                );
            }
        }
        self.files = files;
        changed
    }

    fn read_file(
        &mut self,
        file: &mut EventFile,
        opened: &mut Changed,
        pulse: &Pulse,
    ) -> io::Result<()> {
        if file.tail.offset() == 0 {
            self.scalars.begin_file();
        }
        let mut records = Records::new(&mut opened.file, file.tail.offset(), opened.stamp.length);
        let mut batch = Batch::default();
        let outcome = loop {
            let at = records.offset;
            let skip = |reason, problem: &str| {
                self.skips.add(
                    reason,
                    format_args!(
                        "{}: the record at byte {at} {problem}",
                        file.tail.path().display()
                    ),
                );
            };
            match records.next() {
                Ok(Some(Record::Payload(payload))) if batch.add(payload) => {}
                Ok(Some(Record::Payload(_))) => {
                    skip("damaged_record", "is no event, and is passed over")
                }
                Ok(Some(Record::Damaged)) => {
                    skip("damaged_record", "has a wrong checksum, and is passed over")
                }
                Ok(Some(Record::TooLarge)) => skip(
                    "large_record",
                    &format!(
                        "is over {} MiB, so it is taken for an image or a graph",
                        MAX_RECORD_BYTES >> 20
                    ),
                ),
                Ok(Some(Record::Unframed)) => file.report_once(
                    "damaged_file",
                    &format!("is damaged at byte {at}; what follows cannot be read"),
                    &self.skips,
                ),
                end => break end.map(drop),
            }
            if batch.bytes >= BATCH_BYTES {
                pulse.beat();
                self.scalars.apply(&mut batch, &mut self.draft);
            }
        };
        self.scalars.apply(&mut batch, &mut self.draft);
        let offset = records.offset;
        file.tail.advance(opened, offset).and(outcome)
    }
}

impl EventFile {
    fn report_once(&mut self, reason: &'static str, problem: &str, skips: &Skips) {
        if !std::mem::replace(&mut self.is_reported, true) {
            skips.add(reason, format_args!("{} {problem}", self.tail.path().display()));
        }
    }
}
