//! Tells JSON from a delimited table, and turns a file's bytes into rows.

use super::delimited::{DelimitedTable, MAX_LINES_PER_ROW};
use super::json;
use super::names::ColumnNames;
use super::row::{Discard, Output, TableRow};
use crate::io::lines::{Lines, MAX_LINE_BYTES};

const MAX_LINES_ABOVE_HEADER: u64 = 100;

/// Turns one file into rows, in the format that its first lines show.
pub struct TableParser {
    lines: Lines,
    content: ParserState,
}

struct ParserState {
    format: TableSyntax,
    names: ColumnNames,
    /// The header that the file had before it was emptied, for rows that go on without one.
    former_header: Option<String>,
    uses_former_header: bool,
    /// Lines above the header, from one that opens a quote.
    open: Vec<(u64, String)>,
    first_line: Option<u64>,
    has_text_above: bool,
    tally: LineCounts,
}

enum TableSyntax {
    Unknown,
    Json,
    Table(u64, DelimitedTable),
    /// No header was found within [`MAX_LINES_ABOVE_HEADER`] lines.
    Headless,
    NotText,
    Unusable(u64, String),
}

#[derive(Default)]
struct LineCounts {
    lines: u64,
    first_row: Option<u64>,
    skipped: u64,
    has_numbers: bool,
    has_participants: bool,
    first_skip: Option<(u64, String)>,
}

struct Tallied<'a, O>(&'a mut LineCounts, &'a mut O);

impl<O: Output> Output for Tallied<'_, O> {
    fn row(&mut self, row: TableRow) {
        self.0.first_row.get_or_insert(row.line);
        self.0.has_numbers |= row.fields.iter().any(|field| field.number.is_some());
        self.0.has_participants |= row.participant.is_some();
        self.1.row(row);
    }

    fn skip(&mut self, line: u64, problem: &str) {
        self.0.skipped += 1;
        self.0.first_skip.get_or_insert_with(|| (line, problem.to_owned()));
        self.1.skip(line, problem);
    }

    fn note(&mut self, line: u64, problem: &str) {
        self.1.note(line, problem);
    }
}

fn too_long() -> String {
    format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20)
}

impl TableParser {
    pub fn new(names: ColumnNames, former_header: Option<String>) -> Self {
        let (format, open, tally) = (TableSyntax::Unknown, Vec::new(), LineCounts::default());
        let content = ParserState {
            format,
            names,
            former_header,
            uses_former_header: false,
            open,
            first_line: None,
            has_text_above: false,
            tally,
        };
        Self { lines: Lines::for_tables(), content }
    }

    /// Takes the start of a line whose rest begins the file. It must come before all other bytes.
    pub fn resume_line(&mut self, start: &[u8]) {
        self.feed(start, &mut Discard);
        self.lines.continue_in_next_file();
    }

    /// The last line, if it has no line end yet.
    pub fn unfinished_bytes(&self) -> &[u8] {
        self.lines.unfinished_bytes()
    }

    /// Drops the unfinished last line, and returns its number.
    pub fn drop_unfinished(&mut self) -> Option<u64> {
        let number = self.lines.unfinished().map(|(number, _)| number);
        self.lines.forget_unfinished();
        number
    }

    /// Whether a line so far was not UTF-8.
    pub fn has_bad_bytes(&self) -> bool {
        self.lines.has_bad_bytes()
    }

    /// Whether the rows have no header of their own, and fit the one from before.
    pub fn uses_former_header(&self) -> bool {
        self.content.uses_former_header
    }

    pub fn feed(&mut self, bytes: &[u8], out: &mut impl Output) {
        self.lines.feed(bytes, &mut |number, line| self.content.line(number, line, out));
    }

    /// Call at the end of each read. It parses a last line without a newline if that is a complete JSON
    /// object.
    pub fn pause(&mut self, out: &mut impl Output) {
        if matches!(self.content.format, TableSyntax::Unknown | TableSyntax::Json)
            && let Some((number, line)) = self.lines.unfinished()
            && json::object(line.trim()).is_some()
        {
            self.content.line(number, Some(&line), out);
            self.lines.drop_unfinished();
        }
    }

    /// Whether the last lines are held back, in case they are still being written.
    pub fn is_waiting(&self) -> bool {
        self.lines.unfinished().is_some()
            || matches!(&self.content.format, TableSyntax::Table(_, table) if table.is_waiting())
    }

    /// Parses whatever is held back, as at the end of the file.
    pub fn finish(&mut self, out: &mut impl Output) {
        if let Some((number, line)) = self.lines.unfinished() {
            self.content.line(number, Some(&line), out);
            self.lines.drop_unfinished();
        }
        let ParserState { format, names, tally, .. } = &mut self.content;
        if let TableSyntax::Table(_, table) = format {
            table.flush(names, &mut Tallied(tally, out));
        }
    }

    pub fn header(&self) -> Option<&str> {
        if let TableSyntax::Table(_, table) = &self.content.format {
            Some(&table.header)
        } else {
            None
        }
    }

    pub fn lines_read(&self) -> u64 {
        self.content.tally.lines
    }

    pub fn lines_skipped(&self) -> u64 {
        self.content.tally.skipped
    }

    pub fn has_numbers(&self) -> bool {
        self.content.tally.has_numbers
    }

    /// Whether the JSON objects come after a line that is neither an object nor a comment.
    pub fn is_json_after_text(&self) -> bool {
        matches!(self.content.format, TableSyntax::Json) && self.content.has_text_above
    }

    /// Whether anything so far numbers rounds. A word such as `round` far down a data set does not.
    pub fn is_log(&self) -> bool {
        match self.content.format {
            TableSyntax::Table(line, _) | TableSyntax::Unusable(line, _)
                if Some(line) == self.content.first_line =>
            {
                true
            }
            _ => self.content.tally.has_numbers,
        }
    }

    /// The line and the reason, if the file has content but gives no value.
    pub fn fault(&self) -> Option<(u64, String)> {
        let ParserState { format, names, first_line, tally, .. } = &self.content;
        if tally.has_numbers {
            if !names.is_strict || tally.has_participants {
                return None;
            }
            let wanted = names.wanted.participant.as_ref()?;
            return Some((
                tally.first_row?,
                format!("no row has `{wanted}`, which --rounds.participant-column names"),
            ));
        }
        if let Some(line) = tally.first_row {
            return Some((
                line,
                "the rows have a round, but no other number; add a column with a metric".into(),
            ));
        }
        let overlong = self.lines.overlong().map(|line| (line, too_long()));
        match (format, tally.first_skip.clone().or(overlong)) {
            (TableSyntax::Unusable(line, problem), _) => Some((*line, problem.clone())),
            (TableSyntax::NotText, _) => {
                Some(((*first_line)?, "it has NUL bytes; save the file as UTF-8 text".into()))
            }
            (TableSyntax::Json, Some((line, problem))) if !problem.contains("--rounds") => Some((
                line,
                format!(
                    "no row can be read; in this one, {problem}; write an object for each round, one on each line or all in one array"
                ),
            )),
            (_, Some((line, problem))) => {
                Some((line, format!("no row can be read; in this one, {problem}")))
            }
            (TableSyntax::Headless, None) => Some((
                (*first_line)?,
                format!(
                    "a header must be within {MAX_LINES_ABOVE_HEADER} lines of the start, and none there has {}",
                    names.needed()
                ),
            )),
            (TableSyntax::Unknown, None) => {
                Some(((*first_line)?, format!("no header has {}", names.needed())))
            }
            (TableSyntax::Json | TableSyntax::Table(..), None) => None,
        }
    }
}

impl ParserState {
    fn line(&mut self, number: u64, line: Option<&str>, out: &mut impl Output) {
        self.tally.lines += 1;
        let Some(line) = line else {
            return Tallied(&mut self.tally, out).skip(number, &too_long());
        };
        // Files joined with `cat` each bring their own byte order mark. A writer that keeps its
        // place in an emptied file leaves NULs before its next line.
        let line = line.trim_start_matches(['\u{feff}', '\0']);
        let content = line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\x1a'));
        if matches!(content, "" | "[" | "]" | "[]") {
            return;
        }
        let first_line = *self.first_line.get_or_insert(number);
        if matches!(self.format, TableSyntax::Unknown) {
            if content.contains('\0') {
                self.format = TableSyntax::NotText;
            } else if content.starts_with('{') {
                self.format = TableSyntax::Json;
            } else if number - first_line > MAX_LINES_ABOVE_HEADER {
                self.format = TableSyntax::Headless;
            } else if !self.seek_header(number, line, out) {
                self.has_text_above |= !content.starts_with('#');
                return;
            }
        }
        let out = &mut Tallied(&mut self.tally, out);
        match &mut self.format {
            _ if content.starts_with('#') => {}
            TableSyntax::Table(_, table) => table.line(number, line, &mut self.names, out),
            TableSyntax::Json => {
                match json::read(number, content, &mut self.names, out) {
                    // The first object often describes the run, and has no round.
                    Err(problem) if number == first_line && json::object(content).is_some() => {
                        out.0.first_skip = Some((number, problem))
                    }
                    Err(problem) => out.skip(number, &problem),
                    Ok(()) => {}
                }
            }
            _ => {}
        }
    }

    /// Returns whether the line turned out to be a row.
    fn seek_header(&mut self, number: u64, line: &str, out: &mut impl Output) -> bool {
        if let Some(former) = self.former_header.take()
            && let Some(Ok(mut table)) =
                DelimitedTable::from_header(number, &former, &mut self.names, out)
        {
            if table.fits(line) {
                (self.format, self.uses_former_header) = (TableSyntax::Table(number, table), true);
                return true;
            }
            let has_number =
                line.split([',', ';', '\t', '|']).any(|cell| cell.trim().parse::<f64>().is_ok());
            if number == 1 && has_number {
                out.skip(number, "its start was cut off when the file was emptied");
                self.former_header = Some(former);
                return false;
            }
        }
        // A quoted heading may have a line break in it.
        self.open.push((number, line.to_owned()));
        let joined = self.open.iter().map(|(_, line)| line.as_str()).collect::<Vec<_>>().join("\n");
        let (start, is_closed) = (self.open[0].0, joined.matches('"').count().is_multiple_of(2));
        let whole = (is_closed && start != number).then_some((start, joined.as_str()));
        for (number, text) in whole.into_iter().chain([(number, line)]) {
            if let Some(found) = DelimitedTable::from_header(number, text, &mut self.names, out) {
                self.format = match found {
                    Ok(table) => TableSyntax::Table(number, table),
                    Err(problem) => TableSyntax::Unusable(number, problem),
                };
                self.open.clear();
                return false;
            }
        }
        if is_closed || self.open.len() >= MAX_LINES_PER_ROW {
            self.open.clear();
        }
        false
    }
}

#[cfg(test)]
mod tests;
