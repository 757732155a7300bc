//! Why a collector failed, and the message for the operator.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use crate::config::Paths;

/// A failed read: its cause and its file.
#[derive(Clone, Debug)]
pub struct ReadError {
    pub cause: ReadErrorKind,
    /// `None` if the collector had not opened any file yet.
    pub file: Option<Arc<Path>>,
}

/// The kinds of fault. A change from one to another is logged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadErrorKind {
    Missing,
    /// The file was read, but holds none of the collector's figures.
    Empty,
    Unreadable(ErrorKind),
    /// This system call is not allowed.
    Refused(&'static str),
    Stuck,
}

impl ReadError {
    pub fn of(file: &Arc<Path>, error: &io::Error) -> Self {
        let cause = match error.kind() {
            // A kernel that was booted with a feature off may keep its files and refuse to read them.
            ErrorKind::NotFound | ErrorKind::Unsupported => ReadErrorKind::Missing,
            kind => ReadErrorKind::Unreadable(kind),
        };
        Self { cause, file: Some(file.clone()) }
    }

    pub fn is_below(&self, folder: &Path) -> bool {
        self.file.as_ref().is_some_and(|file| file.starts_with(folder))
    }

    /// The file, what is wrong with it, and the remedy.
    pub fn explain(&self, paths: &Paths) -> String {
        let file = self.file.as_ref().map_or("a system call".into(), |file| file.to_string_lossy());
        let flag = if self.is_below(&paths.procfs) { "--path.procfs" } else { "--path.sysfs" };
        let hidden = format!("check {flag}, and that no sandbox hides it");
        match self.cause {
            ReadErrorKind::Missing => format!("{file} is missing; {hidden}"),
            ReadErrorKind::Empty => format!("{file} holds no values; {hidden}"),
            ReadErrorKind::Unreadable(kind) => {
                format!("cannot read {file}: {kind}; check its permissions and {flag}")
            }
            ReadErrorKind::Refused(call) => {
                format!("the system call {call} is refused; allow it in the sandbox")
            }
            ReadErrorKind::Stuck => format!("{file} does not answer; check the kernel's log"),
        }
    }
}
