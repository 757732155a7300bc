//! Joins a message that goes on over several lines, as one with a NumPy array does.

use std::borrow::Cow;

use super::prefix::record;
use crate::io::lines::MAX_LINE_BYTES;

/// Holds back a message until its brackets are closed.
#[derive(Default)]
pub struct WrappedLines {
    open: Option<String>,
    depth: i64,
}

fn depth_change(text: &str) -> i64 {
    text.bytes()
        .map(|byte| i64::from(b"([{".contains(&byte)) - i64::from(b")]}".contains(&byte)))
        .sum()
}

impl WrappedLines {
    /// Takes one line, and returns the lines that are now complete.
    pub fn take<'a>(&mut self, line: Cow<'a, str>) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
        let message = record(&line).map(|own| own.message);
        let lines = match (&mut self.open, message) {
            (Some(open), None) if open.len() < MAX_LINE_BYTES => {
                *open += &line;
                self.depth += depth_change(&line);
                let finished = if self.depth <= 0 { self.open.take() } else { None };
                [finished.map(Cow::Owned), None]
            }
            // Each line of the summary is a message of its own, and begins with a bracket or a key.
            (_, Some(message))
                if message.starts_with(char::is_alphabetic)
                    && message.contains("array(")
                    && depth_change(message) > 0 =>
            {
                self.depth = depth_change(message);
                [self.open.replace(line.into_owned()).map(Cow::Owned), None]
            }
            _ => [self.open.take().map(Cow::Owned), Some(line)],
        };
        lines.into_iter().flatten()
    }
}
