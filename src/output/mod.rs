//! Cells as tables, CSV and JSON, for the terminal and the API alike.

mod cell;
mod table;

pub use cell::{Cell, Number, Values, write_csv};
pub use table::{Screen, write_table};

/// What `--format` chooses.
#[derive(Clone, Copy, PartialEq)]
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
