//! TensorBoard's event files. Those that lie directly in one folder are one run.

mod checksum;
mod clock;
mod draft;
mod file;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod history;
mod hparams;
mod records;
mod scalars;
#[cfg(test)]
pub mod tests;
mod verdict;

mod wire {
    include!(concat!(env!("OUT_DIR"), "/tensorboard.rs"));
}

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use self::draft::EventsDraft;
use self::file::{EventFile, FileUpdate, Unread};
use super::reader::{Claim, Fit, Input, LogFormat, Origin, RunReader, only_run};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::metrics::Skips;
use crate::model::runs::Run;

/// How often one file's late events may cause the run to be reread. With a wrong clock, all of them are late.
const MAX_REREADS: u8 = 8;

pub static FORMAT: LogFormat = LogFormat {
    wants: EventFiles::wants,
    claim: |listing| {
        let files = listing.take_files(EventFiles::wants);
        Claim::of_folder(!files.is_empty(), files)
    },
    recognise: |sample| {
        if EventFiles::wants(&sample.input.path.name()) { Fit::Yes } else { Fit::No }
    },
    ..LogFormat::new("TensorBoard's event files (`tfevents`)", Origin::Events, open)
};

fn open(input: Input) -> Box<dyn RunReader> {
    Box::new(EventFiles::new(input.path.display(), input.skips))
}

/// Follows the event files of one folder, and fills a draft run.
pub struct EventFiles {
    /// Indexed by writer. Each file comes with the number of rereads that it has caused.
    files: Vec<(EventFile, u8)>,
    draft: EventsDraft,
    has_started_over: bool,
    skips: Skips,
}

impl EventFiles {
    /// Whether this is an event file's name. A hidden file is a copy in progress, or macOS metadata.
    pub fn wants(name: &str) -> bool {
        name.contains("tfevents") && !name.starts_with('.') && !name.ends_with(".profile-empty")
    }

    /// `name` stands for the run in messages.
    pub fn new(name: String, skips: Skips) -> Self {
        Self {
            files: Vec::new(),
            draft: EventsDraft::new(Run::draft(name, skips.clone())),
            has_started_over: false,
            skips,
        }
    }

    /// `None` until the folder has a scalar.
    pub fn run(&mut self) -> Option<&mut Run> {
        Some(&mut self.draft.run).filter(|run| run.metrics.iter().next().is_some())
    }

    fn start_over(&mut self) {
        self.files.sort_by(|(a, _), (b, _)| a.path().as_path().cmp(b.path().as_path()));
        self.files.iter_mut().for_each(|(file, _)| file.forget());
        let name = std::mem::take(&mut self.draft.run.id);
        self.draft = EventsDraft::new(Run::draft(name, self.skips.clone()));
        self.has_started_over = true;
    }

    /// Reads the files' new events in order of wall time, and of name where that is the same.
    /// `None` if the run has to be read again.
    fn read_files(&mut self, heartbeat: &Heartbeat) -> Option<bool> {
        let mut changed = Vec::new();
        for (writer, (file, _)) in self.files.iter_mut().enumerate() {
            heartbeat.beat();
            match file.look(changed.len(), &self.skips, heartbeat) {
                FileUpdate::None => {}
                FileUpdate::More(unread) => changed.push((writer, unread)),
                FileUpdate::Other => return None,
            }
        }
        let count = changed.len();
        if count == 0 {
            return Some(false);
        }
        let EventsDraft { history, run, .. } = &mut self.draft;
        history.writers.resize_with(self.files.len(), Default::default);
        history.resume(run);
        // Times are never negative, so their bit patterns sort in the same order.
        let mut waiting = BinaryHeap::new();
        for (at, (writer, unread)) in changed.iter_mut().enumerate() {
            if let Some(time) = self.read_until(-1.0, *writer, unread, count, heartbeat) {
                if self.is_late(*writer, time) {
                    self.files[*writer].1 += 1;
                    return None;
                }
                waiting.push(Reverse((time.to_bits(), at)));
            }
        }
        while let Some(Reverse((_, at))) = waiting.pop() {
            let until = match waiting.peek() {
                Some(&Reverse((time, other))) if other < at => f64::from_bits(time).next_down(),
                Some(&Reverse((time, _))) => f64::from_bits(time),
                None => f64::INFINITY,
            };
            let (writer, unread) = &mut changed[at];
            let next = self.read_until(until, *writer, unread, count, heartbeat);
            waiting.extend(next.map(|time| Reverse((time.to_bits(), at))));
        }
        self.draft.pause();
        Some(true)
    }

    /// Returns the time of the writer's next event, if it has one.
    fn read_until(
        &mut self,
        until: f64,
        writer: usize,
        unread: &mut Unread,
        files: usize,
        heartbeat: &Heartbeat,
    ) -> Option<f64> {
        let take = |payload: &[u8]| self.draft.take(payload, writer, until);
        self.files[writer].0.offer(unread, files, (&self.skips, heartbeat), take)
    }

    /// Whether an event is too old to be ordered correctly against those already read. A writer buffers for
    /// minutes, and a copy delivers files in any order.
    fn is_late(&self, writer: usize, time: f64) -> bool {
        let writers = &self.draft.history.writers;
        let is_first = writers[writer].last_at.is_none();
        let others = writers.iter().enumerate().filter(|&(other, _)| other != writer);
        let mut active = others.map(|(_, other)| other).filter(|other| other.last_at.is_some());
        self.files[writer].1 < MAX_REREADS
            && active
                .any(|other| Some(time) < if is_first { other.last_at } else { other.opened_at })
    }
}

impl RunReader for EventFiles {
    fn set_files(&mut self, paths: Vec<InputPath>) {
        let by_path = paths.into_iter().map(|path| (path.as_path().to_owned(), path));
        let (mut new, known) = (BTreeMap::from_iter(by_path), self.files.len());
        self.files.retain(|(file, _)| new.remove(file.path().as_path()).is_some());
        let has_lost_one = self.files.len() < known;
        self.files.reserve_exact(new.len());
        self.files.extend(new.into_values().map(|path| (EventFile::new(path), 0)));
        if has_lost_one {
            self.start_over();
        }
    }

    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        let changed = self.read_files(heartbeat).unwrap_or_else(|| {
            self.start_over();
            self.read_files(heartbeat);
            true
        });
        changed | std::mem::take(&mut self.has_started_over)
    }

    fn runs(&mut self) -> Vec<(String, Run)> {
        only_run(self.run())
    }
}
