//! Where a file's rows and problems go.

use std::path::Path;

use super::columns::Row;
use super::parser::Output;
use crate::metrics::Skips;
use crate::model::runs::Run;

/// Writes a file's rows to its run, and reports each bad line once.
pub struct Sink {
    pub shown_path: String,
    pub run: Option<Run>,
    pub skips: Skips,
    /// The run is replaced at the next row, so that it does not vanish while a writer starts over.
    is_outdated: bool,
    /// So that reading the file again counts no line twice.
    reported_up_to: u64,
    newest_report: u64,
    /// The highest round so far, and how often it rose in this poll.
    pub highest: (Option<i64>, u32),
}

impl Output for Sink {
    fn row(&mut self, Row { round, participant, values }: Row) {
        if std::mem::take(&mut self.is_outdated) {
            self.run = None;
        }
        let run =
            self.run.get_or_insert_with(|| Run::draft(self.shown_path.clone(), self.skips.clone()));
        for (name, value) in &values {
            match &participant {
                // Each cell is a report of its own, because a round may take several rows.
                Some(participant) => {
                    run.report(round, participant, name, [(name.as_str(), *value)])
                }
                None => run.set_value(round, name, *value),
            }
        }
        if self.highest.0 < Some(round) {
            self.highest = (Some(round), self.highest.1 + 1);
        }
    }

    fn skip(&mut self, line: u64, problem: &str) {
        self.report("bad_row", line, &format!("{problem}; the row is skipped"));
    }

    fn note(&mut self, line: u64, problem: &str) {
        self.report("bad_column", line, problem);
    }
}

impl Sink {
    pub fn new(path: &Path, skips: Skips) -> Self {
        Self {
            shown_path: path.display().to_string(),
            run: None,
            skips,
            is_outdated: true,
            reported_up_to: 0,
            newest_report: 0,
            highest: (None, 0),
        }
    }

    /// The file is about to be read again from its start.
    pub fn start_over(&mut self) {
        (self.is_outdated, self.highest.0, self.reported_up_to) = (true, None, self.newest_report);
    }

    fn report(&mut self, reason: &'static str, line: u64, problem: &str) {
        self.newest_report = self.newest_report.max(line);
        if line > self.reported_up_to {
            self.skips.add(reason, format_args!("{}, line {line}: {problem}", self.shown_path));
        }
    }
}
