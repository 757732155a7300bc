//! Tells JSON Lines from a table, and turns lines into rows.

use super::columns::{NAME_THE_ROUND, Row, find_roles, whole_round};
use super::delimited::Table;
use crate::io::lines::MAX_LINE_BYTES;
use crate::io::literal::{self, Literal};

const MAX_LINES_ABOVE_HEADER: u64 = 100;

/// Takes the rows and the problems that the parser finds.
pub trait Output {
    fn row(&mut self, row: Row);
    /// The whole line is left out.
    fn skip(&mut self, line: u64, problem: &str);
    /// Part of the line is left out.
    fn note(&mut self, line: u64, problem: &str);
}

/// Turns one file's lines into rows, in the format that its first lines show.
#[derive(Default)]
pub struct Parser {
    format: Format,
    first_line: Option<u64>,
    has_json_rows: bool,
}

#[derive(Default)]
enum Format {
    #[default]
    Unknown,
    JsonLines,
    Table(Table),
    Unusable(u64, String),
}

impl Parser {
    pub fn line(&mut self, number: u64, line: Option<&str>, out: &mut impl Output) {
        let Some(line) = line else {
            return out.skip(number, &format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20));
        };
        // Files joined with `cat` each bring their own byte order mark.
        let line = line.trim_start_matches('\u{feff}');
        let content = line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\x1a'));
        if content.is_empty() {
            return;
        }
        let first_line = *self.first_line.get_or_insert(number);
        match &mut self.format {
            Format::Unknown if content.contains('\0') => {
                let problem = "it has NUL bytes; save the file as UTF-8 text";
                self.format = Format::Unusable(number, problem.into());
            }
            Format::Table(_) | Format::JsonLines if content.starts_with('#') => {}
            Format::Table(table) => table.line(number, line, out),
            Format::JsonLines => self.json_line(number, content, out),
            Format::Unknown if content.starts_with('{') => {
                self.format = Format::JsonLines;
                self.json_line(number, content, out);
            }
            Format::Unknown if content == "[" || content.starts_with("[{") => {
                self.format = Format::Unusable(
                    number,
                    "this is one JSON array; write one object on each line".into(),
                );
            }
            Format::Unknown if number - first_line <= MAX_LINES_ABOVE_HEADER => {
                if let Some(table) = Table::from_header(number, line, out) {
                    self.format = table
                        .map_or_else(|problem| Format::Unusable(number, problem), Format::Table);
                }
            }
            Format::Unknown | Format::Unusable(..) => {}
        }
    }

    fn json_line(&mut self, number: u64, line: &str, out: &mut impl Output) {
        match json_row(line) {
            Ok((row, is_whole)) => {
                self.has_json_rows = true;
                out.row(row);
                if !is_whole {
                    out.note(number, &format!("left out: {}", literal::CUT));
                }
            }
            Err(problem) => out.skip(number, &problem),
        }
    }

    /// A JSON object shows its own end, so it needs no line end to be trusted.
    pub fn is_whole_without_line_end(&self, line: &str) -> bool {
        matches!(self.format, Format::Unknown | Format::JsonLines) && json_row(line).is_ok()
    }

    /// Whether some lines cannot be read until more follow.
    pub fn is_waiting(&self) -> bool {
        matches!(&self.format, Format::Table(table) if table.is_waiting())
    }

    pub fn flush(&mut self, out: &mut impl Output) {
        if let Format::Table(table) = &mut self.format {
            table.flush(out);
        }
    }

    pub fn is_log(&self) -> bool {
        matches!(self.format, Format::Table(_) | Format::Unusable(..)) || self.has_json_rows
    }

    /// The line and the reason, if the file has content but can give no row.
    pub fn fault(&self) -> Option<(u64, String)> {
        match &self.format {
            Format::Unusable(line, problem) => Some((*line, problem.clone())),
            Format::Unknown => Some((self.first_line?, format!("no header has a round; {NAME_THE_ROUND}"))),
            Format::JsonLines if !self.has_json_rows => {
                Some((self.first_line?, "no line is a whole JSON object with a round, step, epoch or iteration; write one on each line".into()))
            }
            Format::JsonLines | Format::Table(_) => None,
        }
    }
}

/// With whether every number in it was taken.
fn json_row(line: &str) -> Result<(Row, bool), String> {
    let object =
        literal::parse(line.trim_end_matches(',')).filter(|value| matches!(value, Literal::Map(_)));
    let object = object.ok_or("it is not a whole JSON object")?;
    let (keys, values): (Vec<_>, Vec<_>) =
        object.entries().filter(|(_, value)| **value != Literal::Other).unzip();
    let roles = find_roles(&keys).ok_or("it has no round, step, epoch or iteration")??;
    let round = values[roles.round].text().unwrap_or("");
    let mut row = Row {
        round: whole_round(round.trim().parse().ok(), round)?,
        participant: roles
            .participant
            .and_then(|at| values[at].text())
            .filter(|name| !name.is_empty())
            .map(str::to_owned),
        values: Vec::new(),
    };
    let mut is_whole = true;
    for at in (0..keys.len()).filter(|&at| at != roles.round && Some(at) != roles.participant) {
        is_whole &= values[at].flatten(keys[at], &mut row.values);
    }
    Ok((row, is_whole))
}

#[cfg(test)]
mod tests;
