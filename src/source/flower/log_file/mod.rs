//! A Flower server's log in a file, which may be truncated or rotated, or in a pipe.

mod runs;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub(super) use self::runs::LogRuns;
use crate::clock::unix_now;
use crate::config::LogInput;
use crate::io::Pulse;
use crate::io::tail::{Tail, read_chunks};
use crate::metrics::Skips;
use crate::model::runs::Feed;
use crate::supervisor::{Follower, Polled, SourceError};

/// Input that was already waiting in a pipe is a backlog.
const LIVE_AFTER: Duration = Duration::from_millis(20);

/// Follows a Flower server's log in a file or on standard input.
pub struct LogFollower {
    /// `None` for standard input.
    tail: Option<Tail>,
    /// The file as last read, so that its last lines can be read after it is rotated away.
    held: Option<File>,
    is_caught_up: bool,
    pipe: Pipe,
    /// Nothing will be read after the first answer, so that waits for the end of a pipe.
    is_last_read: bool,
    log: Arc<Mutex<LogRuns>>,
    pulse: Pulse,
}

enum Pipe {
    Unopened,
    Reading(JoinHandle<io::Result<()>>),
    Ended(Result<(), String>),
}

impl LogFollower {
    pub fn new(input: LogInput, is_last_read: bool, runs: Feed, skips: Skips) -> Self {
        let (name, tail) = match input {
            LogInput::Stdin => ("stdin".into(), None),
            LogInput::File(path) => (
                path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                Some(Tail::new(path)),
            ),
        };
        let log = Arc::new(Mutex::new(LogRuns::new(name, runs, skips)));
        Self {
            tail,
            held: None,
            is_caught_up: false,
            pipe: Pipe::Unopened,
            is_last_read,
            log,
            pulse: Pulse::default(),
        }
    }

    fn read(&mut self) -> Result<(), SourceError> {
        let is_pipe = |tail: &Tail| {
            tail.path().metadata().is_ok_and(|kind| !kind.is_file() && !kind.is_dir())
        };
        if matches!(self.pipe, Pipe::Unopened)
            && self.tail.as_ref().is_some_and(|tail| !is_pipe(tail))
        {
            return self.read_file().map_err(|error| SourceError::Failed(self.explain(&error)));
        }
        self.pipe = match std::mem::replace(&mut self.pipe, Pipe::Unopened) {
            Pipe::Unopened => {
                let (path, log) =
                    (self.tail.as_ref().map(|tail| tail.path().to_owned()), self.log.clone());
                let thread = std::thread::Builder::new()
                    .name("flower-log".into())
                    .spawn(move || read_pipe(path.as_deref(), &log));
                thread.map_or_else(|error| Pipe::Ended(Err(self.explain(&error))), Pipe::Reading)
            }
            Pipe::Reading(thread) if thread.is_finished() => {
                let outcome =
                    thread.join().unwrap_or_else(|_| Err(io::Error::other("internal error")));
                Pipe::Ended(outcome.map_err(|error| self.explain(&error)))
            }
            other => other,
        };
        self.log.lock().end_batch(None);
        match &self.pipe {
            Pipe::Ended(outcome) => outcome.clone().map_err(SourceError::Failed),
            _ if self.is_last_read => Err(SourceError::Starting),
            _ => Ok(()),
        }
    }

    fn explain(&self, error: &io::Error) -> String {
        let input = self.tail.as_ref().map_or(Path::new("standard input"), Tail::path);
        format!("cannot read {}: {error}; check --flower.log", input.display())
    }

    fn read_file(&mut self) -> io::Result<()> {
        let Some(tail) = &mut self.tail else { return Ok(()) };
        let (mut log, before, offset) = (self.log.lock(), tail.stamp(), tail.offset());
        let was_caught_up = std::mem::take(&mut self.is_caught_up);
        let mut live_at = None;
        if let Some(mut changed) = tail.open_if_changed()? {
            let written_at = changed.stamp.modified_at();
            let was_rotated = before.is_some_and(|old| old.inode != changed.stamp.inode)
                && (changed.is_other || offset == 0);
            if let Some(old) = self.held.take().filter(|_| was_rotated) {
                read_chunks(old, &self.pulse, &mut 0, |chunk| log.feed(chunk, written_at))?;
            }
            if changed.is_other {
                log.end_input(written_at);
            }
            tail.read(&mut changed, &self.pulse, |chunk| log.feed(chunk, written_at))?;
            if self.is_last_read {
                log.end_input(written_at);
            }
            self.held = Some(changed.file);
            live_at = (was_caught_up && !changed.is_other).then_some(written_at);
        }
        log.end_batch(live_at);
        self.is_caught_up = true;
        Ok(())
    }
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
        // Lines come in bursts, so one that follows a live line closely is live too. A full read
        // means that the writer is ahead of us.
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

    fn pulse(&self) -> Option<Pulse> {
        Some(self.pulse.clone())
    }
}
