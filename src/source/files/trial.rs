//! How a trial of Ray Tune ended.

use std::io::{self, Read, Seek, SeekFrom};

use crate::io::input::InputPath;
use crate::io::lines::MAX_LINE_BYTES;
use crate::io::literal::{self, Literal};
use crate::model::runs::RunState;
use crate::text::decode;

pub const ERROR: &str = "error.txt";
pub const RESULTS: &str = "result.json";
pub const TABLE: &str = "progress.csv";

/// The marks of an end in a trial's folder. Other folders have none.
#[derive(Default, PartialEq)]
pub struct Trial {
    results: Option<InputPath>,
    failed_at: Option<f64>,
}

impl Trial {
    pub fn new(results: Option<InputPath>, error: Option<InputPath>) -> Self {
        let error = error.filter(|_| results.is_some()).and_then(|path| path.stamp().ok());
        Self { results, failed_at: error.map(|stamp| stamp.modified_at()) }
    }

    /// An error that is older than the last result was followed by another try. A function that
    /// returns is never `done`, but Tune closes its event file, as it does after an error.
    pub fn end(&self, written_at: Option<f64>, is_closed: bool) -> Option<RunState> {
        if is_done(self.results.as_ref()?).unwrap_or(false) {
            return Some(RunState::Completed);
        }
        if self.failed_at.zip(written_at).is_some_and(|(failed, written)| failed >= written) {
            return Some(RunState::Failed);
        }
        is_closed.then_some(RunState::Completed)
    }
}

fn is_done(results: &InputPath) -> io::Result<bool> {
    let (mut file, mut bytes) = (results.open()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_LINE_BYTES as u64)))?;
    file.take(MAX_LINE_BYTES as u64).read_to_end(&mut bytes)?;
    let text = decode(&bytes);
    let last = text.trim_end().lines().next_back().and_then(literal::parse);
    Ok(last.is_some_and(|row| row.get("done").and_then(Literal::number) == Some(1.0)))
}
