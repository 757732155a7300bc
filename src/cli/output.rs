//! Writing results: outside text stays text in a terminal, in a spreadsheet and in JSON.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use clap::Arg;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::app::Failure;
use crate::text::printable;

pub fn format_arg() -> Arg {
    let formats = Arg::new("format").long("format").value_parser(["table", "csv", "json"]);
    formats.default_value("table").help("csv and json keep every digit")
}

pub fn print(text: &str) -> Result<(), Failure> {
    to_stdout(|out| out.write_all(text.as_bytes()))
}

/// A reader that has stopped listening is no error.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::Runtime(format!(
            "cannot write the result: {error}; check where the output goes"
        ))),
        _ => Ok(()),
    }
}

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

    fn for_table(self) -> Cow<'static, str> {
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

/// The rows are walked twice, first for the widths, so that a long table is never held in memory.
/// A column with a number in it is aligned to the right.
pub fn write_table<'a>(
    out: &mut dyn Write,
    rows: impl Iterator<Item = Vec<Cell<'a>>> + Clone,
) -> io::Result<()> {
    let mut columns: Vec<(usize, bool)> = Vec::new();
    for row in rows.clone() {
        columns.resize(columns.len().max(row.len()), (0, false));
        for (cell, (width, is_numeric)) in row.into_iter().zip(&mut columns) {
            *width = cell.for_table().width().max(*width);
            *is_numeric |= matches!(cell, Cell::Integer(_) | Cell::Number(_));
        }
    }
    for row in rows {
        let mut line = String::new();
        for (cell, &(width, is_numeric)) in row.into_iter().zip(&columns) {
            let text = cell.for_table();
            let padding = " ".repeat(width - text.width());
            line.extend(if is_numeric {
                [&padding, &*text, "  "]
            } else {
                [&*text, &padding, "  "]
            });
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
