//! Every run below a folder, in whichever format it is written.

mod board;
mod folder;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod grouping;
mod logs;
mod merge;
mod names;
mod settings;
mod tables;
mod trial;
mod twins;
mod vetting;

use std::path::PathBuf;
use std::sync::OnceLock;

use self::board::Board;
use self::folder::Folder;
use crate::config::NamedColumns;
use crate::io::Pulse;
use crate::io::input::InputPath;
use crate::io::walker::{Contents, Walk, Walker};
use crate::metrics::Skips;
use crate::model::runs::Feed;
use crate::supervisor::{FailedPart, Follower, Polled, SourceError};
use crate::text::printable;

const LOOKED_FOR: &str = "TensorBoard's event files, trainer_state.json, MLflow's mlruns and \
                          mlflow.db, NVFlare's jobs, and CSV or JSON Lines files that number their rounds";
const MOST_FILES_LOGGED: u64 = 20;

/// What all folders of the tree share.
pub struct Context {
    root: InputPath,
    columns: NamedColumns,
    board: Board,
    skips: Skips,
    pulse: Pulse,
    /// Why the first file that seemed to be a log gave no run.
    near_miss: OnceLock<String>,
}

impl Context {
    /// Reports a file's problem when it begins. `reported` is kept for that file.
    fn report(&self, problem: Option<&str>, reported: &mut bool) {
        let was_reported = std::mem::replace(reported, problem.is_some());
        if let Some(problem) = problem.filter(|_| !was_reported) {
            self.near_miss.get_or_init(|| problem.to_owned());
            let reason = "unreadable_file";
            if self.skips.count(reason, problem) <= MOST_FILES_LOGGED {
                tracing::warn!(reason, "{}: {}", self.skips.source(), printable(problem));
            }
        }
    }
}

/// Finds and follows the runs below one folder.
pub struct RunsDir {
    walker: Walker<Folder>,
    context: Context,
    /// Then runs may yet come, so finding none is no failure.
    serves: bool,
    is_loaded: bool,
    has_answered: bool,
}

impl RunsDir {
    pub fn new(
        root: PathBuf,
        columns: NamedColumns,
        serves: bool,
        feed: Feed,
        skips: Skips,
    ) -> Self {
        let root = InputPath::root(root, skips.clone());
        let (board, (pulse, near_miss)) = (Board::new(feed), Default::default());
        Self {
            walker: Walker::new(root.clone(), "--runs.dir"),
            context: Context { root, columns, board, skips, pulse, near_miss },
            serves,
            is_loaded: false,
            has_answered: false,
        }
    }

    fn read(&mut self) -> Result<(), SourceError> {
        let context @ Context { root, board, skips, pulse, .. } = &self.context;
        let root = root.display();
        self.walker.walk(&Walk { context, skips, pulse, is_backlog: !self.is_loaded }).map_err(
            |error| {
                SourceError::Failed(format!(
                    "cannot read {root}: {error}; give --runs.dir the folder that holds the runs"
                ))
            },
        )?;
        self.is_loaded = true;
        let mut is_waiting = false;
        if !self.has_answered {
            for folder in self.walker.contents().filter(|folder| folder.is_waiting()) {
                folder.read(context);
                is_waiting |= folder.is_waiting();
            }
        }
        board.settle(pulse);
        if is_waiting {
            return Err(SourceError::Starting);
        }
        self.has_answered = true;
        if !board.is_empty() {
            return Ok(());
        }
        let refused = context.root.refused().into_iter().next().map(|refused| refused.message);
        let near_miss = refused
            .as_ref()
            .or(context.near_miss.get())
            .map_or(String::new(), |why| format!(" ({why})"));
        let why = format!("no runs in {root}; looked for {LOOKED_FOR}{near_miss}");
        Err(SourceError::nothing_yet(why, self.serves))
    }
}

impl Follower for RunsDir {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async { self.read() })
    }

    fn interrupted(&mut self) {
        self.context.board.withdraw_live();
    }

    fn failed_parts(&self) -> Vec<FailedPart> {
        self.context.root.refused().into_iter().map(FailedPart::from).collect()
    }

    fn pulse(&self) -> Option<Pulse> {
        Some(self.context.pulse.clone())
    }
}
