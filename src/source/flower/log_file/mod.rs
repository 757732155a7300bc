//! A Flower server's log in a file, which may be truncated or rotated, or in a pipe.

mod runs;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::runs::LogContent;
pub(super) use self::runs::LogRuns;
use crate::clock::unix_now;
use crate::config::LogInput;
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::rotated;
use crate::io::tail::{Position, Tail, read_chunks};
use crate::metrics::Skips;
use crate::model::runs::Feed;
use crate::supervisor::{FailedPart, Follower, Polled, SourceError};

/// A pipe's input is live if a read had to wait this long for it. Otherwise it is a backlog.
const LIVE_AFTER: Duration = Duration::from_millis(20);

/// How much of the log is read.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadMode {
    /// Keeps following the log. Rounds may still come, so having none is not an error.
    Onwards,
    /// Reads what the log holds now.
    Check,
    /// Reads to the end of the log, and waits for a pipe to close.
    Once,
}

/// Follows a Flower server's log in a file or on standard input.
pub struct LogFollower {
    /// `None` for standard input.
    tail: Option<Tail>,
    /// The file as last read, so that its last lines can be read after it is rotated away.
    held: Option<File>,
    has_opened: bool,
    is_caught_up: bool,
    pipe: PipeState,
    /// The file was truncated or replaced, and none of its new content has been read.
    is_new: bool,
    reading: ReadMode,
    log: Arc<Mutex<LogRuns>>,
    heartbeat: Heartbeat,
}

enum PipeState {
    Unopened,
    Reading(JoinHandle<io::Result<()>>),
    Ended(Result<(), String>),
}

impl LogFollower {
    pub fn new(input: LogInput, reading: ReadMode, runs: Feed, skips: Skips) -> Self {
        let (name, tail) = match input {
            LogInput::Stdin => ("stdin".into(), None),
            LogInput::File(path) => {
                let path = InputPath::named(path, skips.clone());
                (path.name().into_owned(), Some(Tail::new(path)))
            }
        };
        let log = Arc::new(Mutex::new(LogRuns::new(name, runs, skips)));
        Self {
            tail,
            held: None,
            has_opened: false,
            is_caught_up: false,
            pipe: PipeState::Unopened,
            is_new: false,
            reading,
            log,
            heartbeat: Heartbeat::default(),
        }
    }

    fn read(&mut self) -> Result<(), SourceError> {
        let is_pipe = |tail: &Tail| {
            tail.path().as_path().metadata().is_ok_and(|kind| !kind.is_file() && !kind.is_dir())
        };
        if matches!(self.pipe, PipeState::Unopened)
            && self.tail.as_ref().is_some_and(|tail| !is_pipe(tail))
        {
            self.read_file().map_err(|error| SourceError::Failed(self.explain(&error)))?;
            return self.verdict();
        }
        self.pipe = match std::mem::replace(&mut self.pipe, PipeState::Unopened) {
            PipeState::Unopened => {
                let (path, log) = (
                    self.tail.as_ref().map(|tail| tail.path().as_path().to_owned()),
                    self.log.clone(),
                );
                let thread = std::thread::Builder::new()
                    .name("flower-log".into())
                    .spawn(move || read_pipe(path.as_deref(), &log));
                thread.map_or_else(
                    |error| PipeState::Ended(Err(self.explain(&error))),
                    PipeState::Reading,
                )
            }
            PipeState::Reading(thread) if thread.is_finished() => {
                let outcome =
                    thread.join().unwrap_or_else(|_| Err(io::Error::other("internal error")));
                PipeState::Ended(outcome.map_err(|error| self.explain(&error)))
            }
            other => other,
        };
        self.log.lock().end_batch(None);
        match &self.pipe {
            PipeState::Ended(outcome) => {
                outcome.clone().map_err(SourceError::Failed).and_then(|()| self.verdict())
            }
            _ if self.reading == ReadMode::Once => Err(SourceError::Starting),
            _ => Ok(()),
        }
    }

    fn verdict(&self) -> Result<(), SourceError> {
        let (found, input) = (self.log.lock().found(), self.input().display());
        let remedy = match (found, self.reading) {
            (LogContent::Nothing | LogContent::Rounds, _)
            | (LogContent::Start, ReadMode::Onwards) => return Ok(()),
            (LogContent::Start, _) => {
                "the server has started, so check whether it failed or is waiting for clients"
            }
            (LogContent::OtherText, _) => {
                "give --flower.log the server's output, with its stderr (2>&1)"
            }
        };
        let message = format!(
            "{input} has no rounds: no line logs `[ROUND 1]`, `fit_round 1` or `fit progress`; {remedy}"
        );
        Err(match self.reading {
            ReadMode::Onwards => SourceError::Absent(message),
            ReadMode::Check | ReadMode::Once => SourceError::Failed(message),
        })
    }

    fn input(&self) -> &Path {
        self.tail.as_ref().map_or(Path::new("standard input"), |tail| tail.path().as_path())
    }

    fn explain(&self, error: &io::Error) -> String {
        format!("cannot read {}: {error}; check --flower.log", self.input().display())
    }

    fn read_file(&mut self) -> io::Result<()> {
        let Some(tail) = &mut self.tail else { return Ok(()) };
        let (mut log, before, read) = (self.log.lock(), tail.stamp(), tail.position());
        let was_caught_up = std::mem::take(&mut self.is_caught_up);
        let mut live_at = None;
        // If the file is missing now, whatever appears in it later is live and not a backlog.
        let note_absence =
            |error: &io::Error| self.is_caught_up = error.kind() == io::ErrorKind::NotFound;
        if let Some(mut changed) = tail.open_if_changed().inspect_err(note_absence)? {
            let written_at = changed.stamp.modified_at();
            let was_rotated = before.is_some_and(|old| old.inode != changed.stamp.inode)
                && (changed.is_other || read.offset == 0);
            let mut has_copies = false;
            if let Some(old) = self.held.take().filter(|_| was_rotated) {
                read_chunks(old, &self.heartbeat, &mut 0, |chunk| log.feed(chunk, written_at))?;
            } else if changed.is_other || !self.has_opened {
                has_copies = read_copies(tail.path(), read, &mut log, &self.heartbeat);
            }
            self.has_opened = true;
            if changed.is_other && !has_copies {
                log.end_input(written_at);
                self.is_new = true;
            }
            let starts_over = self.is_new && changed.stamp.length > 0;
            let mut is_adopted = false;
            if starts_over {
                if let Some(mut again) = log.scratch_reader() {
                    tail.read(&mut changed, &self.heartbeat, |chunk| {
                        again.feed(chunk, written_at)
                    })?;
                    is_adopted = log.adopt(again);
                }
                self.is_new = false;
                if !is_adopted {
                    log.begin_file();
                    tail.forget();
                    changed.file.rewind()?;
                }
            }
            tail.read(&mut changed, &self.heartbeat, |chunk| log.feed(chunk, written_at))?;
            if self.reading != ReadMode::Onwards {
                log.end_input(written_at);
            }
            self.held = Some(changed.file);
            live_at = (was_caught_up && !is_adopted && !has_copies).then_some(written_at);
        }
        log.end_batch(live_at);
        self.is_caught_up = true;
        Ok(())
    }
}

/// Reads the rotated copies of the log from position `read` on. Returns whether there were any.
fn read_copies(
    path: &InputPath,
    mut read: Position,
    log: &mut LogRuns,
    heartbeat: &Heartbeat,
) -> bool {
    let copies = match read.offset {
        0 => rotated::copies(path),
        _ => rotated::copies_since(path, read, heartbeat),
    };
    for copy in &copies {
        let written_at = copy.modified_at();
        let outcome = copy.open_after(std::mem::take(&mut read), heartbeat).and_then(|unread| {
            read_chunks(unread, heartbeat, &mut 0, |chunk| log.feed(chunk, written_at))
        });
        if let Err(error) = outcome {
            copy.report(&error);
        }
        log.continue_in_next_file();
    }
    !copies.is_empty()
}

fn read_pipe(path: Option<&Path>, log: &Mutex<LogRuns>) -> io::Result<()> {
    let mut input: Box<dyn Read> = match path {
        Some(path) => Box::new(File::open(path)?),
        None => Box::new(io::stdin()),
    };
    let (mut chunk, mut is_live) = (vec![0; 64 << 10], false);
    loop {
        let waiting_since = Instant::now();
        let length = match input.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            length => length?,
        };
        // Lines come in bursts, so a line that closely follows a live line is live too. A read of 4
        // KiB or more means that the writer is ahead, so it is a backlog.
        is_live = (is_live || waiting_since.elapsed() > LIVE_AFTER) && length < 4096;
        let (mut log, now) = (log.lock(), unix_now());
        match length {
            0 => log.end_input(now),
            _ => log.feed(&chunk[..length], now),
        }
        log.end_batch(is_live.then_some(now));
        if length == 0 {
            return Ok(());
        }
    }
}

impl Follower for LogFollower {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async { self.read() })
    }

    fn interrupted(&mut self) {
        self.log.lock().withdraw_live();
    }

    fn failed_parts(&self) -> Vec<FailedPart> {
        self.tail.iter().flat_map(|tail| tail.path().refused()).map(FailedPart::from).collect()
    }

    fn heartbeat(&self) -> Option<Heartbeat> {
        Some(self.heartbeat.clone())
    }
}
