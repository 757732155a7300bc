//! The interface of a log format: how its files are found, and how they are followed.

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
    /// Gives a log of several files its full file list, each time their folder has been listed.
    fn set_files(&mut self, _files: Vec<InputPath>) {}

    /// Reads what is new, and returns whether the runs may have changed.
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool;

    /// A settled copy of each run, with a name that is unique within the log, and empty if there is only one
    /// run. Each run has its last progress time set, and its end if the log records one.
    fn runs(&mut self) -> Vec<(String, Run)>;

    /// The names of the runs removed since the last call. `Some` only for a log with so many runs that
    /// [`Self::runs`] returns just the changed ones.
    fn gone_runs(&mut self) -> Option<Vec<String>> {
        None
    }

    /// The log's current problem, if it has one.
    fn problem(&self) -> Option<LogProblem> {
        None
    }

    /// Whether the log's last line is being held back briefly, in case it is half written.
    fn is_waiting(&self) -> bool {
        false
    }
}

/// The result of [`RunReader::runs`] for a log with at most one run.
pub fn only_run(run: Option<&mut Run>) -> Vec<(String, Run)> {
    Vec::from_iter(run.map(|run| (String::new(), run.settled_copy())))
}

/// Why a log gives no rounds, or not its newest. Each holds a whole message, with the file's path.
#[derive(Clone, Debug)]
pub enum LogProblem {
    /// Nothing in the file numbers rounds, as in a data set.
    NoLog(String),
    /// The file is a log, but is ambiguous: any reading would be a guess.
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
    /// Removes this format's logs from a folder's listing, and returns them.
    pub claim: fn(&mut Unclaimed) -> Vec<Claim>,
    /// Decides from its content whether an unclaimed file has this format.
    pub recognise: fn(&FileSample) -> Fit,
    pub open: fn(Input) -> Box<dyn RunReader>,
}

impl LogFormat {
    /// A format that wants, claims and recognises nothing. Each format overrides the hooks that it needs.
    pub const fn new(
        name: &'static str,
        origin: Origin,
        open: fn(Input) -> Box<dyn RunReader>,
    ) -> Self {
        Self { name, origin, wants: |_| false, claim: |_| Vec::new(), recognise: |_| Fit::No, open }
    }
}

/// The kind of log, which decides whether it may be merged with another into one run. In a merge, the kind
/// listed first supplies the metric names and the values.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Origin {
    Trainer,
    Table,
    Events,
    /// A document or a printed log, which often repeats what a log beside it has.
    Text,
    /// This kind and those below are not merged within a folder. An MLflow run may duplicate a run in another
    /// folder.
    Mlflow,
    /// One start of a run, which may resume an earlier one.
    Wandb,
    Whole,
}

/// One folder's files and folders that no format has claimed yet.
pub struct Unclaimed<'a> {
    pub path: &'a InputPath,
    /// The files, by name.
    pub files: BTreeMap<String, InputPath>,
    /// The sub-folders. The walker does not enter those that are removed from this list.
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
    /// The log's file name, where a folder can hold several such logs. Empty if the whole folder is the log.
    pub name: String,
    pub files: Vec<InputPath>,
}

impl Claim {
    /// The folder's log, if `is_there`.
    pub fn of_folder(is_there: bool, files: Vec<InputPath>) -> Vec<Self> {
        Vec::from_iter(is_there.then_some(Self { name: String::new(), files }))
    }
}

/// The path and options that a reader is opened with.
#[derive(Clone)]
pub struct Input {
    /// The log's file, or its folder.
    pub path: InputPath,
    /// `path` is the root that the user gave, so nothing above it may be read.
    pub is_root: bool,
    /// The user has named this file, and so says that it is a log.
    pub is_named: bool,
    /// Rotated copies of the file may lie beside it.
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
    /// The sample is the whole file.
    pub is_whole: bool,
    /// The file begins with NUL bytes, which are left out of the sample.
    pub has_hole: bool,
    /// The file lies below a folder such as `data`.
    pub is_among_data: bool,
    /// The file's name has a word such as `log` or `history`.
    pub is_named_like_log: bool,
}

/// How well a file matches a format.
pub enum Fit {
    Yes,
    /// Use this format unless an earlier one refused the file or another says `Yes`. The file is classified
    /// again as it grows.
    Perhaps,
    No,
    /// The file has this format's syntax but is not a log. Holds the reason, which is printed after the path.
    Refused(String),
    /// Like `Refused`, for a file that clearly was a log, so a warning is logged at once.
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
