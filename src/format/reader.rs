//! What a format promises: how its files are found, and how they are followed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;

use crate::config::NamedColumns;
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::metrics::Skips;
use crate::model::runs::Run;

/// Follows the files of one log.
pub trait RunReader: Send {
    /// For a log of several files: all of them, whenever their folder has been listed.
    fn set_files(&mut self, _files: Vec<InputPath>) {}

    /// Reads what is new, and returns whether the runs may have changed.
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool;

    /// A settled copy of each run, with what tells it from the log's others. That is empty for the
    /// only one. The time of its last progress is set, and so is its end if the log marks one.
    fn runs(&mut self) -> Vec<(String, Run)>;

    /// For a log of so many runs that [`Self::runs`] gives only those that have changed: those that
    /// have gone since the last call.
    fn gone_runs(&mut self) -> Option<Vec<String>> {
        None
    }

    /// What is wrong with the log, for as long as that lasts.
    fn problem(&self) -> Option<LogProblem> {
        None
    }

    /// Whether its end is held back for a moment, in case it is half written.
    fn is_waiting(&self) -> bool {
        false
    }
}

/// For a log with at most one run.
pub fn only_run(run: Option<&mut Run>) -> Vec<(String, Run)> {
    Vec::from_iter(run.map(|run| (String::new(), run.settled_copy())))
}

/// Why a log gives no rounds, or not its newest. Each holds a whole message, with the file's path.
#[derive(Clone, Debug)]
pub enum LogProblem {
    /// Nothing in it numbers rounds, as in a data set.
    NoLog(String),
    /// It is a log, but any reading of it would be a guess.
    Unclear(String),
    Unreadable(String),
}

impl LogProblem {
    pub fn unreadable(path: &InputPath, error: &std::io::Error) -> Self {
        Self::Unreadable(format!("cannot read {}: {error}", path.display()))
    }
}

impl fmt::Display for LogProblem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::NoLog(text) | Self::Unclear(text) | Self::Unreadable(text)) = self;
        out.write_str(text)
    }
}

/// A row of [`super::FORMATS`]. A format is found by its files' names, by their content, or by both.
pub struct LogFormat {
    /// Completes "looked for ...". Empty for one that is never looked for in a folder.
    pub name: &'static str,
    pub origin: Origin,
    /// Whether [`Self::claim`] needs to see a file of this name.
    pub wants: fn(&str) -> bool,
    /// Takes its logs out of a folder's listing.
    pub claim: fn(&mut Unclaimed) -> Vec<Claim>,
    /// Judges a file that no format has claimed.
    pub recognise: fn(&FileSample) -> Fit,
    pub open: fn(Input) -> Box<dyn RunReader>,
}

impl LogFormat {
    /// The parts of a row that a format has no use for.
    pub const fn new(
        name: &'static str,
        origin: Origin,
        open: fn(Input) -> Box<dyn RunReader>,
    ) -> Self {
        Self { name, origin, wants: |_| false, claim: |_| Vec::new(), recognise: |_| Fit::No, open }
    }
}

/// What kind of log a format writes, which decides whether it may be one run with another. Of two
/// that are, the one that comes first here gives the names and digits.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Origin {
    Trainer,
    Table,
    Events,
    /// A document or a printed log, which often repeats what a log beside it has.
    Text,
    /// The rest make runs of their own. MLflow's may repeat one from another folder.
    Mlflow,
    /// One start of a run, which may resume an earlier one.
    Wandb,
    Whole,
}

/// One folder's files and folders that no format has claimed yet.
pub struct Unclaimed<'a> {
    pub path: &'a InputPath,
    /// By name.
    pub files: BTreeMap<String, InputPath>,
    /// The walk keeps out of those that are taken from here.
    pub folders: &'a mut Vec<OsString>,
}

impl Unclaimed<'_> {
    pub fn has_folder(&self, name: &str) -> bool {
        self.folders.iter().any(|own| own == name)
    }

    pub fn take_files(&mut self, fits: impl Fn(&str) -> bool) -> Vec<InputPath> {
        self.files.extract_if(.., |name, _| fits(name)).map(|(_, path)| path).collect()
    }

    pub fn keep_out_of(&mut self, names: &[&str]) {
        self.folders.retain(|own| names.iter().all(|name| own != name));
    }
}

/// One log in a folder.
pub struct Claim {
    /// Its file, where a folder can hold several such logs. Empty if the log is the folder's.
    pub name: String,
    pub files: Vec<InputPath>,
}

impl Claim {
    /// The folder's log, if `is_there`.
    pub fn of_folder(is_there: bool, files: Vec<InputPath>) -> Vec<Self> {
        Vec::from_iter(is_there.then_some(Self { name: String::new(), files }))
    }
}

/// What a reader is opened on.
#[derive(Clone)]
pub struct Input {
    /// The log's file, or its folder.
    pub path: InputPath,
    /// Nothing above the root is read.
    pub is_root: bool,
    /// The user has named this file, and so says that it is a log.
    pub is_named: bool,
    /// Rotated copies of it may lie beside it.
    pub is_rotated: bool,
    pub columns: NamedColumns,
    pub skips: Skips,
    pub heartbeat: Heartbeat,
}

/// A file's start, and what is known of the file.
pub struct FileSample<'a> {
    pub input: &'a Input,
    pub bytes: &'a [u8],
    pub text: &'a str,
    /// The file has no more than this.
    pub is_whole: bool,
    /// It begins with NULs, which are not in the sample.
    pub has_hole: bool,
    /// It lies below a folder such as `data`.
    pub is_among_data: bool,
    /// Its name has a word such as `log` or `history`.
    pub is_named_like_log: bool,
}

/// What a format makes of a file.
pub enum Fit {
    Yes,
    /// Its reader is to try, unless another format is sure. The file is judged again as it grows.
    Perhaps,
    No,
    /// It has this format's form, and is no log for this reason, which follows the file's path.
    Refused(String),
    /// The same, where it plainly was a log, so that its owner is told at once.
    Damaged(String),
}

#[cfg(test)]
impl Input {
    /// A file as the walk of a folder finds it.
    pub fn found(path: &std::path::Path) -> Self {
        let (columns, heartbeat) = Default::default();
        Self {
            path: path.into(),
            is_root: false,
            is_named: false,
            is_rotated: false,
            columns,
            skips: Skips::new("test"),
            heartbeat,
        }
    }
}
