//! One row of a table, whatever its format.

use std::sync::Arc;

use super::names::{ColumnKind, ColumnName, ColumnNames};
use crate::format::words::is_listed;

/// The participant names that mark a row as the aggregate of all participants.
const EVERYONE: &str = "global server aggregate aggregated avg average mean all overall total";

/// A row's round, and its cells that are not empty.
pub struct TableRow<'a> {
    pub line: u64,
    pub round: i64,
    /// The round with its fraction, which only an epoch may have.
    pub exact_round: f64,
    /// The column that gave the round.
    pub axis: &'a Arc<ColumnName>,
    pub participant: Option<&'a str>,
    pub fields: Vec<RowField<'a>>,
}

/// A cell, or one number from a list or an object in a cell.
pub struct RowField<'a> {
    pub name: Arc<ColumnName>,
    /// The cell's text as written. Empty for a number from inside a cell.
    pub text: &'a str,
    pub number: Option<f64>,
}

impl RowField<'_> {
    pub fn from_inside(
        numbers: Vec<(String, f64)>,
        names: &mut ColumnNames,
    ) -> impl Iterator<Item = Self> {
        let field = |(name, value): (String, f64)| Self {
            name: names.get(&name),
            text: "",
            number: Some(value),
        };
        numbers.into_iter().map(field)
    }
}

impl TableRow<'_> {
    /// The row's time in Unix seconds, if a clock column has Unix seconds or milliseconds. A smaller number
    /// is ignored, since it may be the duration of either the round or the run.
    pub fn time(&self) -> Option<f64> {
        let clocks = self.fields.iter().filter(|field| field.name.kind == ColumnKind::Clock);
        clocks.filter_map(|field| field.number).find_map(|number| match number {
            1e9..4e9 => Some(number),
            1e12..4e12 => Some(number / 1e3),
            _ => None,
        })
    }

    /// The round in millionths, by which rows with fractional epochs are compared.
    pub fn fine_round(&self) -> i64 {
        (self.exact_round * 1e6).round() as i64
    }

    /// Returns a test for whether a field is a metric. Counters and clocks count only in a row with no other
    /// number.
    pub fn is_measure(&self) -> impl Fn(&RowField) -> bool + use<> {
        let is_proper = |field: &RowField| field.number.is_some() && !field.name.is_incidental();
        let has_proper = self.fields.iter().any(is_proper);
        move |field| if has_proper { is_proper(field) } else { field.number.is_some() }
    }
}

/// Takes the rows and the problems that the parser finds.
pub trait Output {
    fn row(&mut self, row: TableRow);
    /// The whole line is left out.
    fn skip(&mut self, _line: u64, _problem: &str) {}
    /// Part of the line is left out.
    fn note(&mut self, _line: u64, _problem: &str) {}
}

/// Takes rows and keeps none.
pub struct Discard;

impl Output for Discard {
    fn row(&mut self, _: TableRow) {}
}

pub fn participant(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty() && !is_listed(EVERYONE, text))
}

pub fn parse_round(value: Option<f64>, written: &str, axis: &ColumnName) -> Result<f64, String> {
    // As in `3/10`.
    let out_of = || {
        let (done, planned) = written.split_once('/')?;
        planned.trim().parse::<u64>().ok().and(done.trim().parse().ok())
    };
    let is_round = |value: &f64| {
        (value.fract() == 0.0 || axis.key.contains("epoch")) && value.abs() <= (1u64 << 53) as f64
    };
    value.or_else(out_of).filter(is_round).ok_or_else(|| {
        format!("the round `{}` is not a whole number", crate::metrics::clip(written))
    })
}
