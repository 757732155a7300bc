//! A tree of TensorBoard event files.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use crate::format::events::EventFiles;
use crate::io::Pulse;
use crate::io::input::InputPath;
use crate::io::walker::{Contents, Walk, Walker};
use crate::metrics::Skips;
use crate::model::runs::Feed;
use crate::model::runs::liveness;
use crate::supervisor::{FailedPart, Follower, Polled, SourceError};

/// What every run of the tree shares.
pub struct Context {
    runs: Feed,
    skips: Skips,
    pulse: Pulse,
}

/// Follows every run below one folder.
pub struct TensorBoard {
    walker: Walker<Folder>,
    /// Then runs may yet come, so finding none is no failure.
    serves: bool,
    is_loaded: bool,
    context: Context,
}

impl TensorBoard {
    pub fn new(root: PathBuf, serves: bool, runs: Feed, skips: Skips) -> Self {
        Self {
            walker: Walker::new(InputPath::root(root, skips.clone()), "--tensorboard.logdir"),
            serves,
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

/// One folder of the tree, which is a run if its event files hold a scalar.
struct Folder {
    id: String,
    events: Option<Box<EventFiles>>,
    quiet_at: Option<f64>,
}

impl Folder {
    fn publish(&mut self, context: &Context) {
        self.quiet_at = None;
        let Some(events) = &mut self.events else { return };
        match events.run() {
            Some(run) => {
                self.quiet_at = liveness::judge(run);
                context.runs.publish(&self.id, run);
            }
            None => context.runs.lock().remove(&self.id),
        }
    }
}

impl Contents for Folder {
    type Context = Context;

    fn new(id: String) -> Self {
        Self { id, events: None, quiet_at: None }
    }

    fn wants(name: &str) -> bool {
        EventFiles::wants(name)
    }

    fn listed(
        &mut self,
        _: &InputPath,
        files: Vec<InputPath>,
        _: &mut Vec<OsString>,
        context: &Context,
    ) {
        if self.events.is_some() || !files.is_empty() {
            let new = || EventFiles::new(self.id.clone(), context.skips.clone()).into();
            self.events.get_or_insert_with(new).set_files(files);
        }
    }

    fn read(&mut self, context: &Context) -> bool {
        let changed = self.events.as_mut().is_some_and(|events| events.catch_up(&context.pulse));
        if changed {
            self.publish(context);
        }
        changed
    }

    fn gone(self, context: &Context) {
        if self.events.is_some() {
            context.runs.lock().remove(&self.id);
        }
    }
}

impl Follower for TensorBoard {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async {
            self.read().map_err(|error| {
                SourceError::Failed(format!("cannot read {}: {error}; give --tensorboard.logdir the folder that holds the runs", self.walker.root().display()))
            })?;
            if !self.context.runs.lock().is_empty() {
                return Ok(());
            }
            let root = self.walker.root().display();
            let why = format!(
                "no runs in {root}; looked for files with `tfevents` in their names and scalars in them. For other formats, give --runs.dir"
            );
            Err(SourceError::nothing_yet(why, self.serves))
        })
    }

    fn interrupted(&mut self) {
        self.context.runs.lock().withdraw_live();
        self.is_loaded = false;
    }

    fn failed_parts(&self) -> Vec<FailedPart> {
        self.walker.root().refused().into_iter().map(FailedPart::from).collect()
    }

    fn pulse(&self) -> Option<Pulse> {
        Some(self.context.pulse.clone())
    }
}
