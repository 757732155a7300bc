//! One run: the event files that lie directly in one folder.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use super::Context;
use super::events::{Batch, Scalars};
use super::records::{MAX_RECORD_BYTES, Record, Records};
use crate::io::tail::{Changed, Tail};
use crate::model::runs::liveness;

/// Events are applied in batches, so that the runs are never locked during a read.
const BATCH_BYTES: usize = 32 << 10;

/// Follows the event files of one run.
pub struct RunFiles {
    id: String,
    /// In order of name, which is the order of writing.
    files: BTreeMap<PathBuf, EventFile>,
    scalars: Scalars,
    has_run: bool,
    pub quiet_at: Option<f64>,
}

struct EventFile {
    tail: Tail,
    /// So that a lasting fault is counted once.
    is_reported: bool,
}

impl RunFiles {
    pub fn new(id: String) -> Self {
        Self {
            id,
            files: BTreeMap::new(),
            scalars: Scalars::default(),
            has_run: false,
            quiet_at: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn set_files(&mut self, paths: Vec<PathBuf>, context: &Context) {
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
            self.start_over(context);
        }
    }

    pub fn start_over(&mut self, context: &Context) {
        self.files.values_mut().for_each(|file| file.tail.forget());
        (self.scalars, self.quiet_at) = (Scalars::default(), None);
        if std::mem::take(&mut self.has_run) {
            context.runs.lock().remove(&self.id);
        }
    }

    /// Returns whether any file had changed.
    pub fn catch_up(&mut self, context: &Context) -> bool {
        let changed = self.read_files(context).unwrap_or_else(|| {
            self.start_over(context);
            self.read_files(context);
            true
        });
        if changed {
            self.publish(context);
        }
        changed
    }

    pub fn publish(&mut self, context: &Context) {
        if self.has_run {
            let mut runs = context.runs.lock();
            let run = runs.run(&self.id);
            run.loading = false;
            self.quiet_at = liveness::judge(run);
        }
    }

    /// `None` if a file has been truncated or replaced.
    fn read_files(&mut self, context: &Context) -> Option<bool> {
        let (mut files, mut changed) = (std::mem::take(&mut self.files), Some(false));
        for file in files.values_mut() {
            context.pulse.beat();
            let outcome = match file.tail.open_if_changed() {
                Ok(None) => continue,
                Ok(Some(opened)) if opened.is_other => {
                    changed = None;
                    break;
                }
                Ok(Some(mut opened)) => {
                    changed = Some(true);
                    self.read_file(file, &mut opened, context)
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
                    context,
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
        context: &Context,
    ) -> io::Result<()> {
        if file.tail.offset() == 0 {
            self.scalars.begin_file();
        }
        let mut records = Records::new(&mut opened.file, file.tail.offset(), opened.stamp.length);
        let mut batch = Batch::default();
        let outcome = loop {
            let at = records.offset;
            let skip = |reason, problem: &str| {
                context.skips.add(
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
                    context,
                ),
                end => break end.map(drop),
            }
            if batch.bytes >= BATCH_BYTES {
                self.apply(&mut batch, context);
            }
        };
        self.apply(&mut batch, context);
        let offset = records.offset;
        file.tail.advance(opened, offset).and(outcome)
    }

    /// A folder is no run until it has a scalar.
    fn apply(&mut self, batch: &mut Batch, context: &Context) {
        context.pulse.beat();
        let mut runs = context.runs.lock();
        let run = runs.run(&self.id);
        run.loading |= !self.has_run;
        self.scalars.apply(batch, run);
        self.has_run = run.metrics.iter().next().is_some();
        if !self.has_run {
            runs.remove(&self.id);
        }
    }
}

impl EventFile {
    fn report_once(&mut self, reason: &'static str, problem: &str, context: &Context) {
        if !std::mem::replace(&mut self.is_reported, true) {
            context.skips.add(reason, format_args!("{} {problem}", self.tail.path().display()));
        }
    }
}
