//! CSV and its relatives, a line at a time.

use std::collections::VecDeque;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::columns::{Roles, Row, find_roles, whole_round};
use super::numbers::{self, Marks, Parsed};
use super::parser::Output;
use crate::io::literal;
use crate::metrics::clip;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A quoted cell may span lines. Past this many, the quote was a stray one.
const MAX_LINES_PER_ROW: usize = 20;
/// A spreadsheet may save all of its 16,384.
const MAX_COLUMNS: usize = 100_000;
const MAX_UNDECIDED_ROWS: usize = 1_000;

struct Column {
    /// Empty for one to pass over.
    name: String,
    /// Numbers less text so far: above 0, text in this column is a fault.
    numeric_lead: i64,
    /// The line and the problem of text that came before the column proved numeric.
    early_text: Option<(u64, String)>,
}

/// Turns the lines below a table's header into rows.
pub struct Table {
    delimiter: u8,
    splitter: Box<Reader>,
    roles: Roles,
    columns: Vec<Column>,
    marks: Marks,
    /// Lines that begin with an open quote.
    open: VecDeque<(u64, String)>,
    /// Rows with a number such as `1,234`, until another shows which mark is the decimal one.
    undecided: VecDeque<(u64, Vec<String>, String)>,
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

fn names(cells: &[String]) -> Vec<&str> {
    // Writers that put a space after the delimiter leave the quotes in the cell.
    cells.iter().map(|cell| cell.trim_start_matches('#').trim().trim_matches('"')).collect()
}

impl Table {
    /// `None` unless this line is a header with a round column.
    pub fn from_header(
        number: u64,
        line: &str,
        out: &mut impl Output,
    ) -> Option<Result<Self, String>> {
        let candidates = DELIMITERS.iter().rev().filter_map(|&delimiter| {
            let mut splitter = Box::new(ReaderBuilder::new().delimiter(delimiter).build());
            let cells = split(&mut splitter, line).filter(|cells| {
                cells.len() > MAX_COLUMNS
                    || cells.iter().filter(|cell| !cell.is_empty()).count() > 1
            })?;
            Some((find_roles(&names(&cells))?, delimiter, splitter, cells))
        });
        let (roles, delimiter, splitter, cells) =
            candidates.max_by_key(|(.., cells)| cells.len())?;
        if cells.len() > MAX_COLUMNS {
            return Some(Err(too_many_columns()));
        }
        Some(roles.map(|roles| Self {
            delimiter,
            splitter,
            roles,
            columns: columns(number, &names(&cells), out),
            marks: Marks::default(),
            open: VecDeque::new(),
            undecided: VecDeque::new(),
        }))
    }

    pub fn line(&mut self, number: u64, line: &str, out: &mut impl Output) {
        self.open.push_back((number, line.to_owned()));
        self.resolve_open(false, out);
    }

    /// The file ends here for now, so what waits for later lines is decided or reported.
    pub fn flush(&mut self, out: &mut impl Output) {
        self.resolve_open(true, out);
        self.undecided.drain(..).for_each(|(number, _, problem)| out.skip(number, &problem));
    }

    pub fn is_waiting(&self) -> bool {
        !self.open.is_empty() || !self.undecided.is_empty()
    }

    fn resolve_open(&mut self, is_end: bool, out: &mut impl Output) {
        let mut span = self.open.len();
        while let Some(&(number, _)) = self.open.front().filter(|_| span <= self.open.len()) {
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
                    self.cells(number, cells, out);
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
        let mut in_columns = cells.iter().zip(&self.columns);
        cells.len() == self.columns.len()
            && text.matches('"').count().is_multiple_of(2)
            && in_columns.all(|(cell, column)| !cell.contains('\n') || column.numeric_lead <= 0)
    }

    fn cells(&mut self, number: u64, cells: Vec<String>, out: &mut impl Output) {
        if cells.iter().all(String::is_empty) {
            return;
        }
        if cells.len() > MAX_COLUMNS {
            return out.skip(number, &too_many_columns());
        }
        // A script that appends writes its header again, perhaps with other columns.
        let starts_with_word = cells
            .get(self.roles.round)
            .is_none_or(|cell| !cell.starts_with(|c: char| c.is_ascii_digit()));
        if starts_with_word && let Some(Ok(roles)) = find_roles(&names(&cells)) {
            (self.roles, self.columns) = (roles, columns(number, &names(&cells), out));
            return;
        }
        let named = self
            .columns
            .iter()
            .rposition(|column| !column.name.is_empty())
            .map_or(0, |last| last + 1);
        if cells.len() < named || cells.iter().skip(self.columns.len()).any(|cell| !cell.is_empty())
        {
            let (found, expected) = (cells.len(), self.columns.len());
            return out
                .skip(number, &format!("it has {found} cells, but the header has {expected}"));
        }
        let parsed: Vec<_> = cells.iter().map(|cell| numbers::parse(cell)).collect();
        let marks = self.marks;
        (0..)
            .zip(&parsed)
            .filter(|&(at, _)| Some(at) != self.roles.participant)
            .for_each(|(_, &one)| self.marks.learn(one));
        if self.marks != marks {
            for (number, cells, _) in std::mem::take(&mut self.undecided) {
                self.cells(number, cells, out);
            }
        }
        let row = self.row(number, &cells, &parsed);
        for column in self.columns.iter_mut().filter(|column| column.numeric_lead > 0) {
            column.early_text.take().inspect(|(line, problem)| out.note(*line, problem));
        }
        match row {
            Ok(row) => out.row(row),
            Err(Fault::Bad(problem)) => out.skip(number, &problem),
            Err(Fault::Undecided(problem)) if self.undecided.len() >= MAX_UNDECIDED_ROWS => {
                out.skip(number, &problem)
            }
            Err(Fault::Undecided(problem)) => self.undecided.push_back((number, cells, problem)),
        }
    }

    fn row(&mut self, line: u64, cells: &[String], parsed: &[Parsed]) -> Result<Row, Fault> {
        let (marks, delimiter, Roles { round, participant }) =
            (self.marks, self.delimiter, self.roles);
        let value = |at: usize| {
            match parsed[at] {
            Parsed::Number(value, _) => Ok(Some(value)),
            Parsed::Either(mark, value) => marks.decide(mark, value, delimiter).map(Some).ok_or_else(|| {
                Fault::Undecided(format!("`{}` could have a decimal or a thousands mark; write numbers without thousands marks", cells[at]))
            }),
            Parsed::Empty | Parsed::Text => Ok(None),
        }
        };
        let round_number = match parsed[round] {
            // A round is whole, so a mark before three digits that are not zeros separates thousands.
            Parsed::Either(_, value) if value.fract() != 0.0 => Some((value * 1e3).round()),
            _ => value(round)?,
        };
        let mut row = Row {
            round: whole_round(round_number, &cells[round]).map_err(Fault::Bad)?,
            participant: participant.map(|at| cells[at].clone()).filter(|name| !name.is_empty()),
            values: Vec::new(),
        };
        let mut fault = None;
        for (at, column) in self.columns.iter_mut().enumerate().take(cells.len()) {
            if at == round
                || Some(at) == participant
                || column.name.is_empty()
                || parsed[at] == Parsed::Empty
            {
                continue;
            }
            let before = row.values.len();
            match value(at)? {
                Some(value) => row.values.push((column.name.clone(), value)),
                // Keras writes a list per class, and a forgotten `.item()` writes `tensor(0.5)`.
                None => drop(
                    literal::parse(&cells[at].replace('"', ""))
                        .map(|inner| inner.flatten(&column.name, &mut row.values)),
                ),
            }
            let is_text = row.values.len() == before;
            let problem = || {
                format!("`{}` in the column `{}` is not a number", clip(&cells[at]), column.name)
            };
            if is_text && column.numeric_lead > 0 {
                fault = Some(Fault::Bad(problem()));
            } else if is_text && column.early_text.is_none() {
                column.early_text = Some((line, problem()));
            }
            column.numeric_lead += if is_text { -1 } else { 1 };
        }
        fault.map_or(Ok(row), Err)
    }
}

enum Fault {
    Bad(String),
    Undecided(String),
}

fn columns(number: u64, names: &[&str], out: &mut impl Output) -> Vec<Column> {
    let mut sorted: Vec<_> = names.iter().copied().filter(|name| !name.is_empty()).collect();
    sorted.sort_unstable();
    let column = |&name: &&str| {
        // pandas saves its index under no name, and reads that back as `Unnamed: 0`.
        let is_index = name.is_empty() || name.starts_with("Unnamed: ");
        let first = sorted.partition_point(|&other| other < name);
        let is_repeated = !is_index && sorted.get(first + 1) == Some(&name);
        if is_repeated {
            out.note(
                number,
                &format!(
                    "two columns are named `{}`, so both are left out; rename one",
                    clip(name)
                ),
            );
        }
        Column {
            name: if is_index || is_repeated { String::new() } else { clip(name).into_owned() },
            numeric_lead: 0,
            early_text: None,
        }
    };
    names.iter().map(column).collect()
}
