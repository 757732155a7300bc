//! Interprets the cells below a header.

use std::sync::Arc;

use super::names::{ColumnName, ColumnNames, Roles};
use super::numbers::{self, Marks, Parsed};
use super::row::{Output, RowField, TableRow, parse_round, participant};
use crate::io::literal;
use crate::metrics::clip;

struct ColumnState {
    name: Arc<ColumnName>,
    is_skipped: bool,
    /// The count of numeric cells minus text cells so far. Above 0, text in this column is reported as an
    /// error.
    numeric_lead: i64,
    /// The line and the problem of text that came before the column proved numeric.
    early_text: Option<(u64, String)>,
    marks: Marks,
    /// The first number that showed a decimal comma.
    first_with_comma: Option<f64>,
}

/// A header, and what the rows so far have shown of each column.
pub struct Columns {
    all: Vec<ColumnState>,
    roles: Roles,
    delimiter: u8,
    /// The marks that hold for a column which has shown none itself.
    marks: Marks,
}

impl Columns {
    pub fn new(
        line: u64,
        names: Vec<Arc<ColumnName>>,
        roles: Roles,
        delimiter: u8,
        out: &mut impl Output,
    ) -> Self {
        let mut sorted: Vec<_> = names.iter().map(|name| name.text.as_str()).collect();
        sorted.sort_unstable();
        let column = |name: &Arc<ColumnName>| {
            let text = name.text.as_str();
            // pandas saves its index under no name, and reads that back as `Unnamed: 0`.
            let is_index = text.is_empty() || text.starts_with("Unnamed: ");
            let first = sorted.partition_point(|&other| other < text);
            let is_repeated = !is_index && sorted.get(first + 1) == Some(&text);
            if is_repeated {
                out.note(
                    line,
                    &format!("two columns are named `{text}`, so both are left out; rename one"),
                );
            }
            ColumnState {
                name: name.clone(),
                is_skipped: is_index || is_repeated,
                numeric_lead: 0,
                early_text: None,
                marks: Marks::default(),
                first_with_comma: None,
            }
        };
        Self { all: names.iter().map(column).collect(), roles, delimiter, marks: Marks::default() }
    }

    /// Whether cells from several lines fit as one row.
    pub fn fit_across_lines(&self, cells: &[String]) -> bool {
        let mut pairs = cells.iter().zip(&self.all);
        cells.len() == self.all.len()
            && pairs.all(|(cell, column)| !cell.contains('\n') || column.numeric_lead <= 0)
    }

    pub fn has_round(&self, cells: &[String]) -> bool {
        let round = cells.get(self.roles.round);
        round.is_some_and(|cell| cell.starts_with(|c: char| c.is_ascii_digit()))
    }

    pub fn check_count(&self, cells: &[String]) -> Result<(), String> {
        let last = self.all.iter().rposition(|column| !column.is_skipped).unwrap_or(0);
        let (found, expected) = (cells.len(), self.all.len());
        let is_short = found <= last.max(self.roles.round);
        match is_short || cells.iter().skip(expected).any(|cell| !cell.is_empty()) {
            true => Err(format!("it has {found} cells, but the header has {expected}")),
            false => Ok(()),
        }
    }

    /// Parses a row's cells. Also returns whether they showed something new about decimal marks.
    pub fn parse(&mut self, cells: &[String]) -> (Vec<Parsed>, bool) {
        let parsed: Vec<_> = cells.iter().map(|cell| numbers::parse(cell)).collect();
        let (before, mut has_learnt) = (self.marks, false);
        for (at, (column, &one)) in self.all.iter_mut().zip(&parsed).enumerate() {
            if Some(at) == self.roles.participant {
                continue;
            }
            has_learnt |= column.marks.learn(one);
            match one {
                // The same `0,1` in every row is more likely a list, and says nothing of the rest.
                Parsed::Number(value, Some(','))
                    if *column.first_with_comma.get_or_insert(value) == value => {}
                Parsed::Either('.', value) if self.delimiter == b',' && at != self.roles.round => {
                    self.marks.learn(Parsed::Number(value, Some('.')));
                }
                _ => drop(self.marks.learn(one)),
            }
        }
        (parsed, has_learnt || self.marks != before)
    }

    fn decide(&self, at: usize, mark: char, as_decimal: f64) -> Option<f64> {
        let own = self.all[at].marks;
        let marks = if own == Marks::default() { self.marks } else { own };
        let has_lone_comma = || self.all.iter().any(|column| column.first_with_comma.is_some());
        match (mark, self.delimiter) {
            ('.', b',') if own == Marks::default() => Some(as_decimal),
            ('.', _) if marks == Marks::default() && has_lone_comma() => None,
            (',', _) if marks == Marks::default() && has_lone_comma() => Some(as_decimal),
            _ => marks.decide(mark, as_decimal, self.delimiter),
        }
    }

    /// Whether a number such as `1,234` could still be read in two ways.
    pub fn is_undecided(&self, parsed: &[Parsed]) -> bool {
        parsed.iter().take(self.all.len()).enumerate().any(|(at, one)| {
            matches!(*one, Parsed::Either(mark, value)
                if self.holds_values(at) && self.decide(at, mark, value).is_none())
        })
    }

    fn holds_values(&self, at: usize) -> bool {
        at != self.roles.round && Some(at) != self.roles.participant && !self.all[at].is_skipped
    }

    /// Passes one row to `out`. A cell that cannot be read is left out, and the rest of the row is kept.
    pub fn read(
        &mut self,
        line: u64,
        cells: &[String],
        parsed: &[Parsed],
        names: &mut ColumnNames,
        out: &mut impl Output,
    ) {
        let axis = self.all[self.roles.round].name.clone();
        let round = match parsed[self.roles.round] {
            Parsed::Either('.', value) if axis.key.contains("epoch") => Some(value),
            // A round is whole, so a mark before three digits that are not zeros separates thousands.
            Parsed::Either(_, value) if value.fract() != 0.0 => Some((value * 1e3).round()),
            Parsed::Either(mark, value) => {
                self.decide(self.roles.round, mark, value).or(Some(value * 1e3))
            }
            Parsed::Number(value, _) => Some(value),
            Parsed::Empty | Parsed::Text => None,
        };
        let exact_round = match parse_round(round, &cells[self.roles.round], &axis) {
            Ok(round) => round,
            Err(problem) => return out.skip(line, &problem),
        };
        let mut fields = Vec::with_capacity(cells.len());
        for (at, text) in cells.iter().enumerate().take(self.all.len()) {
            if !self.holds_values(at) || parsed[at] == Parsed::Empty {
                continue;
            }
            let name = self.all[at].name.clone();
            let problem = |what| format!("`{}` in the column `{}` {what}", clip(text), name.text);
            let mut inner = Vec::new();
            let number = match parsed[at] {
                Parsed::Number(_, Some(',')) if self.delimiter == b',' && self.marks.point && !text.contains('.') => {
                    out.note(line, &problem("is left out, since other numbers have a decimal point"));
                    None
                }
                Parsed::Number(value, _) => Some(value),
                Parsed::Either(mark, value) => self.decide(at, mark, value).or_else(|| {
                    out.note(line, &problem("could have a decimal or a thousands mark; write numbers without thousands marks"));
                    None
                }),
                // Keras writes a list per class, and a forgotten `.item()` writes `tensor(0.5)`.
                _ => {
                    literal::parse(&text.replace('"', "")).map(|value| value.flatten(&name.text, &mut inner));
                    None
                }
            };
            let column = &mut self.all[at];
            let is_text = parsed[at] == Parsed::Text && inner.is_empty();
            if is_text && column.early_text.is_none() {
                if column.numeric_lead == 0 && has_unit(text) {
                    out.note(
                        line,
                        &problem("has a unit, so it is not read; put the unit in the heading"),
                    );
                }
                column.early_text = Some((line, problem("is not a number")));
            }
            let was_numeric = column.numeric_lead > 0;
            column.numeric_lead += if is_text { -1 } else { 1 };
            if was_numeric || column.numeric_lead > 0 {
                column.early_text.take().inspect(|(line, problem)| out.note(*line, problem));
            }
            match inner.is_empty() {
                true => fields.push(RowField { name, text, number }),
                false => fields.extend(RowField::from_inside(inner, names)),
            }
        }
        let participant = self.roles.participant.and_then(|at| participant(cells.get(at)?));
        out.row(TableRow {
            line,
            round: exact_round as i64,
            exact_round,
            axis: &axis,
            participant,
            fields,
        });
    }
}

/// Whether a cell is a number with a unit, as in `6.2 s` or `310MB/s`. A column of these would otherwise pass
/// for text.
fn has_unit(text: &str) -> bool {
    let number = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '/');
    let unit_letters = text[number.len()..].chars().count();
    (1..=8).contains(&unit_letters) && number.trim_end().parse::<f64>().is_ok()
}
