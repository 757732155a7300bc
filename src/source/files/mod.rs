//! Training logs in files: every run below a folder, a tree of event files, or one named file.

mod candidate;
mod candidates;
mod classify;
mod context;
mod duplicates;
mod folder;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod grouping;
mod logs;
mod merge;
mod named_file;
mod names;
mod publisher;
mod settings;
mod subfolders;
mod trial;

use std::path::PathBuf;

use self::context::FilesContext;
pub use self::context::Scope;
use self::folder::FolderReaders;
use self::named_file::NamedFile;
use crate::config::NamedColumns;
use crate::io::Heartbeat;
use crate::io::walker::{FolderState, Walk, Walker};
use crate::metrics::Skips;
use crate::model::runs::Feed;
use crate::supervisor::{FailedPart, Follower, Polled, SourceError};

/// Finds and follows the runs of one path.
pub struct Files {
    logs: WatchedLogs,
    context: FilesContext,
    /// The process keeps running as an exporter, so runs may still appear and finding none is not a failure.
    serves: bool,
    is_loaded: bool,
    has_answered: bool,
}

enum WatchedLogs {
    Tree(Walker<FolderReaders>),
    File(NamedFile),
}

impl Files {
    pub fn new(
        scope: Scope,
        path: PathBuf,
        columns: NamedColumns,
        serves: bool,
        feed: Feed,
        skips: Skips,
    ) -> Self {
        let context = FilesContext::new(scope, path, columns, feed, skips);
        let logs = match scope {
            Scope::File => WatchedLogs::File(NamedFile::new(&context)),
            Scope::Runs | Scope::Events => {
                WatchedLogs::Tree(Walker::new(context.root.clone(), scope.flag()))
            }
        };
        Self { logs, context, serves, is_loaded: false, has_answered: false }
    }

    fn read(&mut self) -> Result<(), SourceError> {
        let context @ FilesContext { root, scope, publisher, skips, heartbeat, .. } = &self.context;
        let (mut is_waiting, mut outcome) = (false, Ok(()));
        match &mut self.logs {
            WatchedLogs::File(file) => {
                outcome = file.read(context).map_err(SourceError::Failed);
                is_waiting = file.is_waiting();
            }
            WatchedLogs::Tree(walker) => {
                walker
                    .walk(&Walk { context, skips, heartbeat, is_backlog: !self.is_loaded })
                    .map_err(|error| {
                        SourceError::Failed(format!(
                            "cannot read {}: {error}; give {} the folder that holds the runs",
                            root.display(),
                            scope.flag()
                        ))
                    })?;
                self.is_loaded = true;
                if !self.has_answered {
                    for folder in walker.contents().filter(|folder| folder.is_waiting()) {
                        folder.read(context);
                        is_waiting |= folder.is_waiting();
                    }
                }
            }
        }
        publisher.settle(heartbeat);
        if is_waiting && !self.has_answered {
            return Err(SourceError::Starting);
        }
        self.has_answered = true;
        if *scope == Scope::File || !publisher.is_empty() {
            return outcome;
        }
        Err(SourceError::nothing_yet(context.why_no_runs(), self.serves))
    }
}

impl Follower for Files {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async { self.read() })
    }

    fn interrupted(&mut self) {
        self.context.publisher.withdraw_live();
    }

    fn failed_parts(&self) -> Vec<FailedPart> {
        self.context.root.refused().into_iter().map(FailedPart::from).collect()
    }

    fn skipped_files(&self) -> Vec<String> {
        if self.serves { Vec::new() } else { self.context.skipped_files() }
    }

    fn heartbeat(&self) -> Option<Heartbeat> {
        Some(self.context.heartbeat.clone())
    }
}
