//! Table cells. Untrusted text is escaped, so that it stays plain text in a terminal, a spreadsheet
//! and JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::text::printable;

/// One cell of a table or a CSV file.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Empty,
    Text(&'a str),
    Integer(i64),
    Number(f64),
    /// Always with one decimal, so that a column lines up.
    Tenths(f64),
}

impl<'a> From<Option<f64>> for Cell<'a> {
    fn from(value: Option<f64>) -> Self {
        value.map_or(Self::Empty, Self::Number)
    }
}

fn non_finite(value: f64) -> Option<&'static str> {
    let sign = if value > 0.0 { "+Inf" } else { "-Inf" };
    (!value.is_finite()).then_some(if value.is_nan() { "NaN" } else { sign })
}

/// A value in JSON, which has no NaN or infinity, so those are strings.
#[derive(Clone, Copy)]
pub struct Number(pub f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match non_finite(self.0) {
            Some(word) => out.serialize_str(word),
            None => out.serialize_f64(self.0),
        }
    }
}

/// Metrics' values as a JSON object, in the order given.
pub struct MetricValues<'a>(pub Vec<(&'a str, Number)>);

impl Serialize for MetricValues<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().copied())
    }
}

impl Cell<'_> {
    /// The CSV form: full precision, and a `'` before text that a spreadsheet would run as a formula.
    fn for_csv(self) -> String {
        match self {
            Self::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                format!("'{}", printable(text))
            }
            Self::Number(value) if value.is_finite() => {
                format!("{value:?}").trim_end_matches(".0").to_owned()
            }
            other => other.for_table().into_owned(),
        }
    }

    pub fn for_table(self) -> Cow<'static, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(text) => printable(text).into(),
            Self::Integer(value) => value.to_string().into(),
            Self::Tenths(value) => format!("{value:.1}").into(),
            Self::Number(value) => {
                non_finite(value).map_or_else(|| rounded(value).into(), Cow::from)
            }
        }
    }
}

/// Six decimals, or an exponent where those would hide the value.
fn rounded(value: f64) -> String {
    if value != 0.0 && !(1e-3..1e12).contains(&value.abs()) {
        return format!("{value:.3e}");
    }
    format!("{value:.6}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub fn write_csv<'a>(
    out: &mut dyn Write,
    rows: impl Iterator<Item = Vec<Cell<'a>>>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        writer.write_record(row.into_iter().map(Cell::for_csv)).map_err(|error| {
            match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            }
        })?;
    }
    writer.flush()
}
