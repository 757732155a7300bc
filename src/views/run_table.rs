//! The list of runs as a table, CSV or JSON.

use std::collections::HashMap;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::run_list::{RunList, RunRow};
use crate::model::finding::Verdict;
use crate::model::runs::{Param, RunState};
use crate::output::{Cell, Format, Screen, write_csv, write_json_rows, write_table};
use crate::text::printable;

/// The widths in characters reserved for the run and other text columns, before hyperparameters are fitted.
const RUN_WIDTH: usize = 24;
const TEXT_WIDTH: usize = 16;
const GAP: usize = 2;

/// A row, with the text that only a table needs.
struct RunTableRow<'a> {
    row: &'a RunRow<'a>,
    /// The run's name, or its id if the name is empty or not unique.
    label: &'a str,
    progress: String,
    left: String,
}

#[derive(Clone, Copy)]
enum RunColumnContent<'a> {
    Of(for<'b> fn(&'b RunTableRow<'b>) -> Cell<'b>),
    Param(&'a str),
}

type RunColumn<'a> = (String, RunColumnContent<'a>);

pub fn write(
    out: &mut dyn Write,
    list: &RunList,
    format: Format,
    screen: Option<Screen>,
) -> io::Result<()> {
    match format {
        Format::Json => write_json_rows(out, list.rows.iter()),
        Format::Csv => write_csv(out, cells(&csv_columns(list), &lines(list))),
        Format::Table if list.rows.is_empty() => writeln!(out, "No runs yet."),
        Format::Table => write_fitted(out, list, screen),
    }
}

fn counts<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

fn lines<'a>(list: &'a RunList) -> Vec<RunTableRow<'a>> {
    let names = counts(list.rows.iter().map(|row| &*row.run.status.name));
    let line = |row: &'a RunRow| {
        let (run, name) = (row.run, &*row.run.status.name);
        let progress = match (run.newest_round(), run.status.planned_rounds) {
            (round, Some(planned)) => format!("{}/{planned}", round.unwrap_or(0)),
            (round, None) => round.map(|round| round.to_string()).unwrap_or_default(),
        };
        let left = row.seconds_left.map(|seconds| seconds as u64).map(|seconds| {
            format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        });
        let label = if !name.is_empty() && names[name] == 1 { name } else { &run.id };
        RunTableRow { row, label, progress, left: left.unwrap_or_default() }
    };
    list.rows.iter().map(line).collect()
}

fn cell<'a>(content: RunColumnContent, line: &'a RunTableRow) -> Cell<'a> {
    match content {
        RunColumnContent::Of(cell) => cell(line),
        RunColumnContent::Param(name) => param_cell(line.row.run.params.get(name)),
    }
}

pub(super) fn param_cell(value: Option<&Param>) -> Cell<'_> {
    match value {
        None => Cell::Empty,
        Some(Param::Number(value)) => Cell::Number(*value),
        Some(Param::Switch(value)) => Cell::Text(if *value { "true" } else { "false" }),
        Some(Param::Text(text)) => Cell::Text(text),
    }
}

fn cells<'a>(
    columns: &'a [RunColumn],
    lines: &'a [RunTableRow],
) -> impl Iterator<Item = Vec<Cell<'a>>> + Clone {
    let heading = columns.iter().map(|(heading, _)| Cell::Text(heading)).collect();
    let row = |line| columns.iter().map(|(_, content)| cell(*content, line)).collect();
    std::iter::once(heading).chain(lines.iter().map(row))
}

fn column(heading: &str, cell: for<'b> fn(&'b RunTableRow<'b>) -> Cell<'b>) -> RunColumn<'static> {
    (heading.to_owned(), RunColumnContent::Of(cell))
}

fn state<'a>(line: &'a RunTableRow<'a>) -> Cell<'a> {
    line.row.run.status.state.map(RunState::label).map_or(Cell::Empty, Cell::Text)
}

fn last<'a>(line: &'a RunTableRow<'a>) -> Cell<'a> {
    line.row.last.map(|last| last.0).into()
}

/// The three `--target` columns under these headings, or none without that flag.
fn target_columns<'a>(
    list: &RunList,
    headings: [&str; 3],
) -> impl Iterator<Item = RunColumn<'a>> + use<'a> {
    let has_target = list.rows.iter().any(|row| row.target.is_some());
    let columns = [
        column(headings[0], |line| {
            line.row.target.and_then(|own| own.target_round).map_or(Cell::Empty, Cell::Integer)
        }),
        column(headings[1], |line| line.row.target.and_then(|own| own.target_seconds).into()),
        column(headings[2], |line| {
            line.row.target.and_then(|own| Some(own.target_bytes? as f64)).into()
        }),
    ];
    columns.into_iter().filter(move |_| has_target)
}

fn csv_columns<'a>(list: &RunList<'a>) -> Vec<RunColumn<'a>> {
    let own = [
        column("run", |line| Cell::Text(&line.row.run.id)),
        column("name", |line| Cell::Text(&line.row.run.status.name)),
        column("state", state),
        column("diverged", |line| Cell::Text(if line.row.diverged { "true" } else { "false" })),
        column("round", |line| line.row.run.newest_round().map_or(Cell::Empty, Cell::Integer)),
        column("planned_rounds", |line| {
            line.row.run.status.planned_rounds.map(|rounds| rounds as f64).into()
        }),
        column("seconds_left", |line| line.row.seconds_left.into()),
        column("metric", |line| line.row.metric.map_or(Cell::Empty, Cell::Text)),
        column("best", |line| line.row.best.into()),
        column("best_round", |line| line.row.best_round.map_or(Cell::Empty, Cell::Integer)),
        column("last", last),
    ];
    let is_any_incomplete = list.rows.iter().any(|row| row.run.omissions.first().is_some());
    let incomplete = is_any_incomplete.then(|| {
        column("incomplete", |line| line.row.run.omissions.first().map_or(Cell::Empty, Cell::Text))
    });
    let params =
        list.differing.iter().map(|name| (format!("params/{name}"), RunColumnContent::Param(name)));
    let target = target_columns(list, ["target_round", "target_seconds", "target_bytes"]);
    own.into_iter().chain(incomplete).chain(target).chain(params).collect()
}

/// The table's columns, without those that are empty for every run.
fn table_columns(
    list: &RunList,
    lines: &[RunTableRow],
    is_screen: bool,
) -> Vec<RunColumn<'static>> {
    let is_mixed = list.rows.iter().any(|row| row.metric.is_some() && row.metric != list.metric);
    let has_best = list.rows.iter().any(|row| row.best.is_some());
    let titled = |word: &str| match list.metric {
        Some(metric) if !is_mixed => format!("{word} {metric}"),
        _ => word.to_owned(),
    };
    let columns = [
        is_screen.then(|| column("run", |line| Cell::Text(line.label))),
        (!is_screen).then(|| column("run", |line| Cell::Text(&line.row.run.id))),
        (!is_screen).then(|| column("name", |line| Cell::Text(&line.row.run.status.name))),
        Some(column("state", |line| match line.row.diverged {
            _ if line.row.verdict == Verdict::Hung => Cell::Text("HUNG"),
            true => Cell::Text("DIVERGED"),
            false => state(line),
        })),
        Some(column("values", |line| match line.row.run.omissions.first() {
            Some(_) => Cell::Text("INCOMPLETE"),
            None => Cell::Empty,
        })),
        Some(column("round", |line| Cell::Text(&line.progress))),
        Some(column("left", |line| Cell::Text(&line.left))),
        is_mixed.then(|| column("metric", |line| line.row.metric.map_or(Cell::Empty, Cell::Text))),
        Some(column(&titled("best"), |line| line.row.best.into())),
        Some(column(&if has_best { "last".into() } else { titled("last") }, last)),
        Some(column("reached", |line| match line.row.target {
            Some(own) => Cell::Text(if own.target_round.is_some() { "yes" } else { "no" }),
            None => Cell::Empty,
        })),
    ];
    let target = target_columns(list, ["at round", "after (s)", "bytes"]);
    let is_used = |(_, content): &RunColumn| {
        lines.iter().any(|line| !matches!(cell(*content, line), Cell::Empty | Cell::Text("")))
    };
    columns.into_iter().flatten().chain(target).filter(is_used).collect()
}

/// How wide the column is in a table, if its text is cut at `most`.
fn width(column: &RunColumn, lines: &[RunTableRow], most: usize) -> io::Result<usize> {
    let mut text = Vec::new();
    write_table(&mut text, cells(std::slice::from_ref(column), lines), None)?;
    let widest = String::from_utf8_lossy(&text).lines().map(UnicodeWidthStr::width).max();
    Ok(widest.unwrap_or(0).min(most) + GAP)
}

/// A screen gets as many hyperparameters as fit, and a line that names the rest.
fn write_fitted(out: &mut dyn Write, list: &RunList, screen: Option<Screen>) -> io::Result<()> {
    let lines = lines(list);
    let mut columns: Vec<RunColumn> = table_columns(list, &lines, screen.is_some());
    let Some(screen) = screen else {
        columns.extend(
            list.differing.iter().map(|&name| (name.to_owned(), RunColumnContent::Param(name))),
        );
        return write_table(out, cells(&columns, &lines), None);
    };
    let mut used = 0;
    for (at, column) in columns.iter().enumerate() {
        used += width(column, &lines, if at == 0 { RUN_WIDTH } else { TEXT_WIDTH })?;
    }
    let ends = counts(list.differing.iter().map(|name| last_level(name)));
    let short = |name| Some(last_level(name)).filter(|end| ends[end] == 1).unwrap_or(name);
    let mut rest = &list.differing[..];
    while let [name, others @ ..] = rest {
        let column = (short(name).to_owned(), RunColumnContent::Param(name));
        used += width(&column, &lines, TEXT_WIDTH)?;
        if used > screen.width + GAP {
            break;
        }
        columns.push(column);
        rest = others;
    }
    let height = screen.height.saturating_sub(usize::from(!rest.is_empty()));
    write_table(out, cells(&columns, &lines), Some(Screen { height, ..screen }))?;
    if rest.is_empty() {
        return Ok(());
    }
    let mut note = format!("{} more hyperparameters in --format csv:", rest.len());
    for name in rest.iter().map(|name| printable(short(name))) {
        if note.width() + name.width() + " ".len() + " …".width() > screen.width {
            note.push_str(" …");
            break;
        }
        note = format!("{note} {name}");
    }
    writeln!(out, "{note}")
}

fn last_level(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::metrics::Skips;
    use crate::model::runs::Run;
    use crate::views::run_list::list;

    #[test]
    fn dozens_of_hyperparameters_leave_a_screen_readable() {
        let run = |number: i64| {
            let id = format!("sweeps/december/lightning_logs/version_{number}");
            let mut run = Run::draft(id, Skips::new("test"));
            run.set_value(9, "val_loss", 1.0 / number as f64);
            let switch = |at| (format!("model/option_{at}"), Param::Switch(number % 2 == 0));
            let rate = ("optimizer/lr".to_owned(), Param::Number(number as f64 / 1000.0));
            run.params = Arc::new((0..40).map(switch).chain([rate]).collect());
            Arc::new(run.settled_copy())
        };
        let runs: Vec<_> = (1..=100).map(run).collect();
        let list = list(&runs, Some("val_loss"), None).unwrap();
        for (width, more) in [(80, 39), (120, 35)] {
            let (mut out, screen) = (Vec::new(), Screen { width, height: 24, has_colour: false });
            write(&mut out, &list, Format::Table, Some(screen)).unwrap();
            let text = String::from_utf8(out).unwrap();
            let lines: Vec<_> = text.lines().collect();
            assert!(lines.len() <= 24 && lines.iter().all(|line| line.width() <= width), "{text}");
            let words = |at: usize| lines[at].split_whitespace().collect::<Vec<_>>().join(" ");
            assert!(words(0).starts_with("run round best val_loss last lr option_0"), "{text}");
            assert!(words(1).contains("version_100 9 0.01 0.01 0.1 true"), "{text}");
            assert!(
                words(23)
                    .starts_with(&format!("{more} more hyperparameters in --format csv: option_")),
                "{text}"
            );
        }
    }
}
