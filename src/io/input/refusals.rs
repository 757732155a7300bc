//! The paths below one root that could not be opened. Each is counted once, and is listed for as
//! long as it cannot be opened.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{error, fmt};

use parking_lot::Mutex;

use super::Expected;
use crate::metrics::Skips;

const MAX_REMEMBERED: usize = 100_000;
const MAX_LISTED: usize = 20;

/// Why something is not opened although the system would allow it.
#[derive(Debug)]
pub(super) enum Rule {
    NotAFile,
    /// A symlink leads to something that its owner may not access. Holds the owner's uid.
    #[cfg(unix)]
    ForeignLink(u32),
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAFile => out.write_str("it is not a plain file"),
            #[cfg(unix)]
            Self::ForeignLink(uid) => {
                write!(out, "a symlink owned by user {uid} points to another user's file or folder")
            }
        }
    }
}

impl error::Error for Rule {}

pub(super) fn not_a_file() -> io::Error {
    io::Error::other(Rule::NotAFile)
}

pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// A path that cannot be opened.
pub struct Refused {
    reason: &'static str,
    /// The path, the cause and the remedy.
    pub message: String,
    /// The operating system refused the path, so runs that should be shown may be missing.
    pub is_failure: bool,
}

impl Refused {
    /// `None` if there is nothing at that path.
    pub(super) fn new(path: &str, error: &io::Error) -> Option<Self> {
        let rule = error.get_ref().and_then(|inner| inner.downcast_ref());
        let (reason, remedy) = match rule {
            None if is_gone(error) => return None,
            None if error.kind() == ErrorKind::PermissionDenied => {
                ("unreadable_file", "give swarmscope's user or group the permission to read it")
            }
            None => ("unreadable_file", "check the path and its mount"),
            Some(Rule::NotAFile) => ("special_file", "remove or rename it"),
            #[cfg(unix)]
            Some(Rule::ForeignLink(_)) => {
                ("foreign_link", "to show the link's target, give its path to swarmscope directly")
            }
        };
        let message = format!("cannot read {path}: {error}; {remedy}");
        Some(Self { reason, message, is_failure: rule.is_none() })
    }
}

/// How a path was tried, and with what result.
struct OpenAttempt {
    suffix: &'static str,
    expected: Expected,
    is_failure: bool,
}

pub(super) struct RefusedPaths {
    paths: Mutex<BTreeMap<PathBuf, OpenAttempt>>,
    pub skips: Skips,
}

impl RefusedPaths {
    pub fn new(skips: Skips) -> Self {
        Self { paths: Mutex::default(), skips }
    }

    pub fn add(&self, path: &Path, suffix: &'static str, expected: Expected, refused: &Refused) {
        let mut paths = self.paths.lock();
        if paths.len() < MAX_REMEMBERED && !paths.contains_key(path) {
            paths.insert(
                path.to_owned(),
                OpenAttempt { suffix, expected, is_failure: refused.is_failure },
            );
            self.skips.add(refused.reason, &refused.message);
        }
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.paths.lock().contains_key(path)
    }

    /// Retries the paths, forgets those that now open or are gone, and returns the rest. It stops at
    /// [`MAX_LISTED`] of each kind, so that a tree with thousands stays cheap.
    pub fn remaining(
        &self,
        retry: impl Fn(&Path, &'static str, Expected) -> Option<Refused>,
    ) -> Vec<Refused> {
        let (mut failures, mut others) = (Vec::new(), Vec::new());
        self.paths.lock().retain(|path, attempt| {
            let listed = if attempt.is_failure { &mut failures } else { &mut others };
            if listed.len() == MAX_LISTED {
                return true;
            }
            let Some(refused) = retry(path, attempt.suffix, attempt.expected) else { return false };
            attempt.is_failure = refused.is_failure;
            listed.push(refused);
            true
        });
        failures.extend(others);
        failures
    }
}
