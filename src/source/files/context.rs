//! The state that all folders and files below one followed path share.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::publisher::Publisher;
use crate::config::NamedColumns;
use crate::format::reader::{Input, LogFormat};
use crate::format::{FORMATS, events};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::names::name_to_text;
use crate::metrics::Skips;
use crate::model::runs::Feed;
use crate::text::printable;

const MAX_FILES_LOGGED: u64 = 20;
const MAX_SKIPPED_LISTED: usize = 50;
const MAX_SKIPPED_KEPT: usize = 10_000;
static EVENTS_ONLY: [&LogFormat; 1] = [&events::FORMAT];

/// The kind of logs that a followed path is searched for.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Every run below a folder, in any format.
    Runs,
    /// Each folder below it that directly holds event files, as TensorBoard shows them.
    Events,
    File,
}

impl Scope {
    pub fn flag(self) -> &'static str {
        ["--runs.dir", "--tensorboard.logdir", "--rounds.file"][self as usize]
    }

    pub fn formats(self) -> &'static [&'static LogFormat] {
        if self == Self::Events { &EVENTS_ONLY } else { &FORMATS }
    }
}

/// The settings and outputs that all readers of one path share. Several threads use it at once.
pub struct FilesContext {
    pub scope: Scope,
    pub root: InputPath,
    pub publisher: Publisher,
    pub skips: Skips,
    pub heartbeat: Heartbeat,
    columns: NamedColumns,
    /// Why each file that might be a log gives no run, by its path. Each message begins with that path.
    skipped_files: Mutex<BTreeMap<PathBuf, String>>,
}

impl FilesContext {
    pub fn new(
        scope: Scope,
        path: PathBuf,
        columns: NamedColumns,
        feed: Feed,
        skips: Skips,
    ) -> Self {
        let real = (scope == Scope::Runs)
            .then(|| std::path::absolute(&path).ok())
            .flatten()
            .unwrap_or_default();
        let publisher =
            Publisher::new(feed, name_to_text(real.file_name().unwrap_or_default()).into());
        let root = if scope == Scope::File {
            InputPath::named(path, skips.clone())
        } else {
            InputPath::root(path, skips.clone())
        };
        let (heartbeat, skipped_files) = Default::default();
        Self { scope, root, publisher, skips, heartbeat, columns, skipped_files }
    }

    pub fn input(&self, path: InputPath) -> Input {
        Input {
            is_root: path == self.root,
            is_named: self.scope == Scope::File,
            is_rotated: false,
            path,
            columns: self.columns.clone(),
            skips: self.skips.clone(),
            heartbeat: self.heartbeat.clone(),
        }
    }

    /// Reports a file's problem once, when it first appears. `reported` is that file's flag.
    pub fn report(&self, problem: Option<&str>, reported: &mut bool) {
        let was_reported = std::mem::replace(reported, problem.is_some());
        if let Some(problem) = problem
            && !was_reported
        {
            let reason = "unreadable_file";
            if self.skips.count(reason, problem) <= MAX_FILES_LOGGED {
                tracing::warn!(reason, "{}: {}", self.skips.source(), printable(problem));
            }
        }
    }

    /// Records why a file that might be a log gives no run. `None` clears the record.
    pub fn note_skipped(&self, path: &InputPath, why: Option<String>) {
        let mut all = self.skipped_files.lock();
        match why {
            Some(why) if all.len() < MAX_SKIPPED_KEPT => {
                drop(all.insert(path.as_path().to_owned(), why))
            }
            Some(_) => {}
            None => drop(all.remove(path.as_path())),
        }
    }

    pub fn skipped_files(&self) -> Vec<String> {
        let all = self.skipped_files.lock();
        let more = all
            .len()
            .checked_sub(MAX_SKIPPED_LISTED + 1)
            .map(|count| format!("{} more files", count + 1));
        all.values().take(MAX_SKIPPED_LISTED).cloned().chain(more).collect()
    }

    pub fn why_no_runs(&self) -> String {
        let names = Vec::from_iter(
            self.scope.formats().iter().map(|format| format.name).filter(|name| !name.is_empty()),
        );
        let refused = self.root.refused().into_iter().next().map(|refused| refused.message);
        let near_miss = refused.or_else(|| {
            let all = self.skipped_files.lock();
            all.iter().find(|(path, _)| path.exists()).map(|(_, why)| why.clone())
        });
        let remedy = if self.scope == Scope::Events {
            " with scalars in them. For other formats, give --runs.dir"
        } else {
            ""
        };
        let near_miss = near_miss.map(|why| format!(" ({why})")).unwrap_or_default();
        format!(
            "no runs in {}; looked for {}{remedy}{near_miss}",
            self.root.display(),
            names.join(", ")
        )
    }
}
