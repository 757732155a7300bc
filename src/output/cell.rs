//! Cells, whose outside text stays text in a terminal, in a spreadsheet and in JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::Value;

use crate::text::printable;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Empty,
    Text(&'a str),
    Integer(i64),
    Number(f64),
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

/// JSON has no NaN or infinity, so those are strings.
pub fn json_number(value: f64) -> Value {
    non_finite(value).map_or(value.into(), Value::from)
}

impl Cell<'_> {
    /// Every digit, and a quote before text that a spreadsheet would run as a formula.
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

    pub(super) fn for_table(self) -> Cow<'static, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(text) => printable(text).into(),
            Self::Integer(value) => value.to_string().into(),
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
