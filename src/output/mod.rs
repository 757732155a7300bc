//! Cells as tables, CSV and JSON, for the terminal and the API alike.

mod cell;
mod table;

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

pub use cell::{Cell, MetricValues, Number, write_csv};
pub use table::{Screen, write_table};

/// The output format that `--format` chooses.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Table,
    Csv,
    Json,
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "table" => Some(Self::Table),
            "csv" => Some(Self::Csv),
            "json" => Some(Self::Json),
            _ => None,
        }
    }
}

/// Writes the value as indented JSON, with a final newline.
pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{:#}", serde_json::json!(value))
}

/// A JSON list with a line for each row, which is written as the rows come.
pub fn write_json_rows(
    out: &mut dyn Write,
    rows: impl Iterator<Item = impl Serialize>,
) -> io::Result<()> {
    write!(out, "[")?;
    for (at, row) in rows.enumerate() {
        out.write_all(if at == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut *out, &row)?;
    }
    writeln!(out, "\n]")
}

/// CSV, or else a table. `if_empty` stands in for a table without rows.
pub fn write_rows<'a>(
    out: &mut dyn Write,
    headings: &'a [String],
    body: impl Iterator<Item = Vec<Cell<'a>>> + Clone,
    format: Format,
    screen: Option<Screen>,
    if_empty: &str,
) -> io::Result<()> {
    let is_empty = body.clone().next().is_none();
    let rows =
        [headings.iter().map(|heading| Cell::Text(heading)).collect()].into_iter().chain(body);
    match format {
        Format::Csv => write_csv(out, rows),
        _ if is_empty => writeln!(out, "{if_empty}"),
        _ => write_table(out, rows, screen),
    }
}
