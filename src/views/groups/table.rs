//! Groups of runs as a table, CSV or JSON.

use std::io::{self, Write};

use super::{Grouping, RunGroup};
use crate::output::{Cell, Format, Screen, write_csv, write_json_rows, write_table};
use crate::views::run_table::param_cell;

const CSV_HEADINGS: [&str; 10] = [
    "runs",
    "diverged",
    "count",
    "metric",
    "best_mean",
    "best_std",
    "last_mean",
    "last_std",
    "shortest_round",
    "longest_round",
];
const CSV_TARGET_HEADINGS: [&str; 7] = [
    "reached",
    "target_round_mean",
    "target_round_std",
    "target_seconds_mean",
    "target_seconds_std",
    "target_bytes_mean",
    "target_bytes_std",
];

pub fn write(
    out: &mut dyn Write,
    grouping: &Grouping,
    groups: &[RunGroup],
    format: Format,
    screen: Option<Screen>,
) -> io::Result<()> {
    match format {
        Format::Json => write_json_rows(out, groups.iter()),
        Format::Csv => write_as_csv(out, grouping, groups),
        Format::Table if groups.is_empty() => writeln!(out, "No runs yet."),
        Format::Table => write_as_table(out, grouping, groups, screen),
    }
}

fn param_cells<'a>(grouping: &Grouping, group: &'a RunGroup) -> Vec<Cell<'a>> {
    grouping.0.iter().map(|name| param_cell(group.params.get(name).map(|value| value.0))).collect()
}

fn write_as_csv(out: &mut dyn Write, grouping: &Grouping, groups: &[RunGroup]) -> io::Result<()> {
    let params = Vec::from_iter(grouping.0.iter().map(|name| format!("params/{name}")));
    let has_target = groups.iter().any(|group| group.target.is_some());
    let headings = params.iter().map(String::as_str).chain(CSV_HEADINGS);
    let headings = headings.chain(CSV_TARGET_HEADINGS.into_iter().filter(|_| has_target));
    let count = |count: usize| Cell::Integer(count as i64);
    let rows = groups.iter().map(|group| {
        let mut cells = param_cells(grouping, group);
        cells.extend([group.runs.len(), group.diverged.len(), group.count].map(count));
        cells.push(group.metric.map_or(Cell::Empty, Cell::Text));
        cells.extend(
            [group.best_mean, group.best_std, group.last_mean, group.last_std].map(Cell::from),
        );
        cells.extend(
            [group.shortest_round, group.longest_round]
                .map(|own| own.map_or(Cell::Empty, Cell::Integer)),
        );
        if let Some(own) = &group.target {
            cells.push(count(own.reached));
            cells.extend(
                [
                    own.target_round_mean,
                    own.target_round_std,
                    own.target_seconds_mean,
                    own.target_seconds_std,
                    own.target_bytes_mean,
                    own.target_bytes_std,
                ]
                .map(Cell::from),
            );
        }
        cells
    });
    write_csv(out, [headings.map(Cell::Text).collect()].into_iter().chain(rows))
}

fn plus_minus(mean: Option<f64>, deviation: Option<f64>) -> String {
    let with_digits = |value: f64, digits: usize| {
        Cell::Number(format!("{value:.0$e}", digits - 1).parse().unwrap_or(value)).for_table()
    };
    let texts = [mean.map(|own| with_digits(own, 5)), deviation.map(|own| with_digits(own, 3))];
    Vec::from_iter(texts.into_iter().flatten()).join(" ± ")
}

/// Each column's heading and text. One that is empty for all groups is left out.
fn texts(group: &RunGroup) -> Vec<(String, String)> {
    let (metric, all) = (group.metric.unwrap_or_default(), group.runs.len());
    let out_of =
        |some: usize| if some == all { all.to_string() } else { format!("{some} of {all}") };
    let rounds = match group.shortest_round.zip(group.longest_round) {
        Some((shortest, longest)) if shortest < longest => format!("{shortest} to {longest}"),
        rounds => rounds.map(|(round, _)| round.to_string()).unwrap_or_default(),
    };
    let mut texts = vec![
        ("count".into(), out_of(group.count)),
        (format!("best {metric}"), plus_minus(group.best_mean, group.best_std)),
        (format!("last {metric}"), plus_minus(group.last_mean, group.last_std)),
        ("round".into(), rounds),
    ];
    texts.extend(group.target.iter().flat_map(|own| {
        [
            ("reached".into(), format!("{} of {all}", own.reached)),
            ("at round".into(), plus_minus(own.target_round_mean, own.target_round_std)),
            ("after (s)".into(), plus_minus(own.target_seconds_mean, own.target_seconds_std)),
            ("bytes".into(), plus_minus(own.target_bytes_mean, own.target_bytes_std)),
        ]
    }));
    texts.push(("DIVERGED".into(), group.diverged.join(", ")));
    texts
}

fn write_as_table(
    out: &mut dyn Write,
    grouping: &Grouping,
    groups: &[RunGroup],
    screen: Option<Screen>,
) -> io::Result<()> {
    let texts = Vec::from_iter(groups.iter().map(texts));
    let used = Vec::from_iter(
        (0..texts[0].len()).filter(|&at| texts.iter().any(|own| !own[at].1.is_empty())),
    );
    let headings = grouping.0.iter().copied().chain(used.iter().map(|&at| &*texts[0][at].0));
    let rows = groups.iter().zip(&texts).map(|(group, own)| {
        let figures = used.iter().map(|&at| Cell::Text(&own[at].1));
        param_cells(grouping, group).into_iter().chain(figures).collect()
    });
    write_table(out, [headings.map(Cell::Text).collect()].into_iter().chain(rows), screen)
}
