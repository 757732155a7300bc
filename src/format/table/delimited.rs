//! CSV and its relatives, a line at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::cells::Columns;
use super::names::{ColumnName, ColumnNames, find_roles};
use super::row::Output;
use crate::format::words::is_result;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A quoted cell may span lines. Past this many, the quote was a stray one.
pub const MAX_LINES_PER_ROW: usize = 20;
/// Generous, since a spreadsheet may save all of its 16,384 columns.
const MAX_COLUMNS: usize = 100_000;
const MAX_UNDECIDED_ROWS: usize = 1_000;

/// Turns the lines below a table's header into rows.
pub struct DelimitedTable {
    delimiter: u8,
    splitter: Box<Reader>,
    /// The latest header line, as it was written.
    pub header: String,
    columns: Columns,
    /// Buffered lines, from one that opens a quote that is not closed yet.
    open: VecDeque<(u64, String)>,
    /// Rows with a number such as `1,234`, buffered until another row shows which mark is the decimal one.
    undecided: Vec<(u64, Vec<String>)>,
}

/// `None` if the text ends inside quotes. Stops at the first cell past [`MAX_COLUMNS`].
fn split(splitter: &mut Reader, text: &str) -> Option<Vec<String>> {
    splitter.reset();
    let input = format!("{text}\n");
    let (mut rest, mut cell, mut cells) = (input.as_bytes(), vec![0; input.len()], Vec::new());
    loop {
        let (ReadFieldResult::Field { record_end }, read, length) =
            splitter.read_field(rest, &mut cell)
        else {
            return None;
        };
        cells.push(String::from_utf8_lossy(&cell[..length]).trim().to_owned());
        rest = &rest[read..];
        if record_end || cells.len() > MAX_COLUMNS {
            return Some(cells);
        }
    }
}

fn too_many_columns() -> String {
    format!("it has over {MAX_COLUMNS} columns; write fewer")
}

fn headings(cells: &[String], names: &mut ColumnNames) -> Vec<Arc<ColumnName>> {
    // Writers that put a space after the delimiter leave the quotes in the cell.
    let bare = cells.iter().map(|cell| cell.trim_start_matches('#').trim().trim_matches('"'));
    bare.map(|cell| names.get(&cell.replace('\n', " "))).collect()
}

impl DelimitedTable {
    /// `None` unless this is a header with a round column.
    pub fn from_header(
        number: u64,
        text: &str,
        names: &mut ColumnNames,
        out: &mut impl Output,
    ) -> Option<Result<Self, String>> {
        let used =
            DELIMITERS.into_iter().rev().filter(|delimiter| text.as_bytes().contains(delimiter));
        let candidates = used.filter_map(|delimiter| {
            let mut splitter = Box::new(ReaderBuilder::new().delimiter(delimiter).build());
            let cells = split(&mut splitter, text).filter(|cells| {
                cells.len() > MAX_COLUMNS
                    || cells.iter().filter(|cell| !cell.is_empty()).count() > 1
                    || matches!(&cells[..], [index, name] if index.is_empty() && is_result(name))
            })?;
            let headings = headings(&cells, names);
            Some((find_roles(&headings)?, delimiter, splitter, headings))
        });
        let (roles, delimiter, splitter, headings) =
            candidates.max_by_key(|(.., all)| all.len())?;
        if headings.len() > MAX_COLUMNS {
            return Some(Err(too_many_columns()));
        }
        Some(roles.map(|roles| Self {
            delimiter,
            splitter,
            header: text.to_owned(),
            columns: Columns::new(number, headings, roles, delimiter, out),
            open: VecDeque::new(),
            undecided: Vec::new(),
        }))
    }

    /// Whether this line could be one of its rows.
    pub fn fits(&mut self, line: &str) -> bool {
        split(&mut self.splitter, line).is_some_and(|cells| {
            self.columns.check_count(&cells).is_ok() && self.columns.has_round(&cells)
        })
    }

    pub fn line(
        &mut self,
        number: u64,
        line: &str,
        names: &mut ColumnNames,
        out: &mut impl Output,
    ) {
        self.open.push_back((number, line.to_owned()));
        self.resolve_open(false, names, out);
    }

    /// Reads or reports the buffered lines and rows, since the file ends here for now.
    pub fn flush(&mut self, names: &mut ColumnNames, out: &mut impl Output) {
        self.resolve_open(true, names, out);
        self.read_undecided(true, names, out);
    }

    pub fn is_waiting(&self) -> bool {
        !self.open.is_empty() || !self.undecided.is_empty()
    }

    fn resolve_open(&mut self, is_end: bool, names: &mut ColumnNames, out: &mut impl Output) {
        let mut span = self.open.len();
        while let Some(&(number, _)) = self.open.front()
            && span <= self.open.len()
        {
            let text = self
                .open
                .iter()
                .take(span)
                .map(|(_, line)| line.as_str())
                .collect::<Vec<_>>()
                .join("\n");
            match split(&mut self.splitter, &text) {
                Some(cells) if span == 1 || self.is_one_row(&text, &cells) => {
                    self.open.drain(..span);
                    self.cells(number, cells, names, out);
                }
                None if span < self.open.len() => {
                    span += 1;
                    continue;
                }
                None if !is_end && span < MAX_LINES_PER_ROW => return,
                // The lines after it are rows of their own.
                _ => {
                    self.open.pop_front();
                    out.skip(number, "a quote is opened and not closed");
                }
            }
            span = 1;
        }
    }

    /// A stray quote can be closed by some later row's, which must not make one row of them all.
    fn is_one_row(&self, text: &str, cells: &[String]) -> bool {
        text.matches('"').count().is_multiple_of(2) && self.columns.fit_across_lines(cells)
    }

    fn cells(
        &mut self,
        number: u64,
        cells: Vec<String>,
        names: &mut ColumnNames,
        out: &mut impl Output,
    ) {
        if cells.iter().all(String::is_empty) {
            return;
        }
        if cells.len() > MAX_COLUMNS {
            return out.skip(number, &too_many_columns());
        }
        // A script that appends writes its header again, perhaps with other columns.
        let has_number =
            || cells.iter().any(|cell| cell.contains('.') && cell.parse::<f64>().is_ok());
        if !self.columns.has_round(&cells)
            && !has_number()
            && let headings = headings(&cells, names)
            && let Some(Ok(roles)) = find_roles(&headings)
        {
            self.read_undecided(true, names, out);
            let quoted: Vec<_> =
                cells.iter().map(|cell| format!("\"{}\"", cell.replace('"', ""))).collect();
            self.header = quoted.join(&char::from(self.delimiter).to_string());
            self.columns = Columns::new(number, headings, roles, self.delimiter, out);
            return;
        }
        if let Err(problem) = self.columns.check_count(&cells) {
            return out.skip(number, &problem);
        }
        let (parsed, has_learnt) = self.columns.parse(&cells);
        if has_learnt || self.undecided.len() >= MAX_UNDECIDED_ROWS {
            self.read_undecided(!has_learnt, names, out);
        }
        match self.columns.is_undecided(&parsed) {
            true => self.undecided.push((number, cells)),
            false => self.columns.read(number, &cells, &parsed, names, out),
        }
    }

    fn read_undecided(
        &mut self,
        is_last_chance: bool,
        names: &mut ColumnNames,
        out: &mut impl Output,
    ) {
        for (number, cells) in std::mem::take(&mut self.undecided) {
            let (parsed, _) = self.columns.parse(&cells);
            match !is_last_chance && self.columns.is_undecided(&parsed) {
                true => self.undecided.push((number, cells)),
                false => self.columns.read(number, &cells, &parsed, names, out),
            }
        }
    }
}
