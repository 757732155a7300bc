//! A tree of TensorBoard event files.

mod events;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod records;
mod run_files;

use std::io;
use std::path::PathBuf;

use self::run_files::RunFiles;
use crate::io::Pulse;
use crate::io::walker::{Contents, Walk, Walker};
use crate::metrics::Skips;
use crate::model::runs::Feed;
use crate::model::runs::liveness;
use crate::supervisor::{Follower, Polled, SourceError};

/// What every run of the tree shares.
pub struct Context {
    runs: Feed,
    skips: Skips,
    pulse: Pulse,
}

/// Follows every run below one folder.
pub struct TensorBoard {
    walker: Walker<RunFiles>,
    is_loaded: bool,
    context: Context,
}

impl TensorBoard {
    pub fn new(root: PathBuf, runs: Feed, skips: Skips) -> Self {
        Self {
            walker: Walker::new(root, "--tensorboard.logdir"),
            is_loaded: false,
            context: Context { runs, skips, pulse: Pulse::default() },
        }
    }

    fn read(&mut self) -> io::Result<()> {
        let context @ Context { skips, pulse, .. } = &self.context;
        self.walker.walk(&Walk { context, skips, pulse, is_backlog: !self.is_loaded })?;
        for run in self.walker.contents() {
            // After an outage, every run's state has been withdrawn.
            if !self.is_loaded || liveness::is_due(run.quiet_at) {
                run.publish(&self.context);
            }
        }
        self.is_loaded = true;
        Ok(())
    }
}

impl Contents for RunFiles {
    type Context = Context;

    fn new(id: String) -> Self {
        RunFiles::new(id)
    }

    /// A hidden one is a copy in progress, or macOS's notes on a file.
    fn wants(name: &str) -> bool {
        name.contains("tfevents") && !name.starts_with('.') && !name.ends_with(".profile-empty")
    }

    fn listed(&mut self, files: Vec<PathBuf>, context: &Context) {
        self.set_files(files, context);
    }

    fn read(&mut self, context: &Context) -> bool {
        !self.is_empty() && self.catch_up(context)
    }

    fn gone(mut self, context: &Context) {
        self.start_over(context);
    }
}

impl Follower for TensorBoard {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async {
            self.read().map_err(|error| {
                SourceError::Failed(format!("cannot read {}: {error}; give --tensorboard.logdir the folder that holds the runs", self.walker.root().display()))
            })
        })
    }

    fn interrupted(&mut self) {
        self.context.runs.lock().withdraw_live();
        self.is_loaded = false;
    }

    fn pulse(&self) -> Option<Pulse> {
        Some(self.context.pulse.clone())
    }
}
