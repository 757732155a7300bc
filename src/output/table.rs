//! Aligned tables. On a screen, what does not fit is left out from the middle.

use std::borrow::Cow;
use std::io::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::cell::Cell;

const GAP: &str = "  ";
const ELLIPSIS: &str = "…";
const NARROWEST_TEXT: usize = 12;
const MIN_LINES: usize = 6;

/// The terminal that a table has to fit.
#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub height: usize,
    pub has_colour: bool,
}

impl Screen {
    /// The screen for one of `tables` stacked tables: an equal share of the height, less a blank line.
    pub fn shared_by(self, tables: usize) -> Self {
        Self { height: (self.height / tables.max(1)).saturating_sub(1), ..self }
    }
}

#[derive(Clone, Copy, Default)]
struct ColumnWidth {
    /// The column's index in a row. `None` is the ellipsis that replaces the columns left out.
    index: Option<usize>,
    width: usize,
    /// The width of the column's widest number, since numbers are never shortened.
    number_width: usize,
}

/// The first row is the heading. Rows are walked more than once, so that a long table is never held
/// in memory. A column with a number in it is aligned to the right.
pub fn write_table<'a>(
    out: &mut dyn Write,
    rows: impl Iterator<Item = Vec<Cell<'a>>> + Clone,
    screen: Option<Screen>,
) -> io::Result<()> {
    let count = rows.clone().count();
    let hidden = match screen.map(|screen| screen.height.max(MIN_LINES)) {
        Some(lines) if count > lines => lines / 2..count - (lines - 1) / 2,
        _ => 0..0,
    };
    let shown = rows.enumerate().filter(|(at, _)| !hidden.contains(at));
    let mut columns = measure(shown.clone().map(|(_, row)| row));
    screen.inspect(|screen| fit(&mut columns, screen.width));
    for (at, row) in shown {
        if at == hidden.end && !hidden.is_empty() {
            writeln!(out, "{ELLIPSIS} {} more rows", hidden.len())?;
        }
        let mut line = String::new();
        for column in &columns {
            let text = column
                .index
                .map_or(ELLIPSIS.into(), |index| shorten(row[index].for_table(), column.width));
            let padding = " ".repeat(column.width.saturating_sub(text.width()));
            line.extend(if column.number_width > 0 {
                [&padding, &*text, GAP]
            } else {
                [&*text, &padding, GAP]
            });
        }
        match at == 0 && screen.is_some_and(|screen| screen.has_colour) {
            true => writeln!(out, "\x1b[1m{}\x1b[0m", line.trim_end())?,
            false => writeln!(out, "{}", line.trim_end())?,
        }
    }
    Ok(())
}

fn measure<'a>(rows: impl Iterator<Item = Vec<Cell<'a>>>) -> Vec<ColumnWidth> {
    let mut columns = Vec::new();
    for row in rows {
        columns.resize(row.len(), ColumnWidth::default());
        for (index, (cell, column)) in row.into_iter().zip(&mut columns).enumerate() {
            let width = cell.for_table().width();
            let number_width =
                if matches!(cell, Cell::Integer(_) | Cell::Number(_) | Cell::Tenths(_)) {
                    width
                } else {
                    0
                };
            *column = ColumnWidth {
                index: Some(index),
                width: width.max(column.width),
                number_width: number_width.max(column.number_width),
            };
        }
    }
    columns
}

/// Narrows the widest text first, and then drops columns.
fn fit(columns: &mut Vec<ColumnWidth>, width: usize) {
    let total = |columns: &[ColumnWidth]| {
        columns.iter().map(|column| column.width + GAP.len()).sum::<usize>()
    };
    let excess = |columns: &[ColumnWidth]| total(columns).saturating_sub(width + GAP.len());
    for _ in 0..excess(columns) {
        let narrowable = columns
            .iter_mut()
            .filter(|column| column.width > NARROWEST_TEXT.max(column.number_width));
        let Some(widest) = narrowable.max_by_key(|column| column.width) else { break };
        widest.width -= 1;
    }
    if excess(columns) == 0 {
        return;
    }
    // The first two columns identify the row, so they are dropped last.
    let mut at = (columns.len() / 2).max(2).min(columns.len() - 1);
    columns[at] = ColumnWidth { index: None, width: 1, number_width: 0 };
    while excess(columns) > 0 && columns.len() > 2 {
        if at + 1 < columns.len() && (at <= 2 || columns.len() - at > at) {
            columns.remove(at + 1);
        } else {
            at -= 1;
            columns.remove(at);
        }
    }
}

fn shorten(text: Cow<str>, width: usize) -> Cow<str> {
    fn take(characters: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
        characters
            .take_while(|c| {
                room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some()
            })
            .collect()
    }
    if text.width() <= width {
        return text;
    }
    let (start, end) = (take(text.chars(), width / 2), take(text.chars().rev(), (width - 1) / 2));
    start
        .into_iter()
        .chain(ELLIPSIS.chars())
        .chain(end.into_iter().rev())
        .collect::<String>()
        .into()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::{prop_assert, proptest};

    use super::*;

    fn shown(headings: &[String], rows: i64, width: usize, height: usize) -> String {
        let row = |at| match at {
            0 => headings.iter().map(|heading| Cell::Text(heading)).collect(),
            _ => vec![Cell::Integer(at); headings.len()],
        };
        let mut out = Vec::new();
        write_table(
            &mut out,
            (0..=rows).map(row),
            Some(Screen { width, height, has_colour: false }),
        )
        .unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn rows_and_text_are_shortened_in_the_middle() {
        let text = shown(&["a_very_long_metric_name".into()], 100, 13, 6);
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        assert_eq!(lines, ["a_very…c_name", "1", "2", "… 96 more rows", "99", "100"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_table_fits_its_screen(headings in vec("[a損]{1,30}", 1..20), rows in 0..60i64, width in 30..120usize, height in 6..40usize) {
            let text = shown(&headings, rows, width, height);
            prop_assert!(text.lines().count() <= height && text.lines().all(|line| line.width() <= width), "{text}");
        }
    }
}
