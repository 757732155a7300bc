//! The columns of the table of runs, and sorting by them.

use std::cmp::Ordering;

use super::Labels;
use crate::model::finding::Verdict;
use crate::model::runs::{Param, RunState};
use crate::views::groups::RunGroup;
use crate::views::listing::natural_order;
use crate::views::run_list::RunRow;

/// A column that the table can be sorted by.
#[derive(Clone, PartialEq)]
pub enum SortColumn {
    Best,
    Last,
    Run,
    State,
    Round,
    Left,
    Param(String),
}

/// A run's value in a column.
#[derive(Clone, Copy)]
pub enum ColumnValue<'a> {
    Number(f64),
    Text(&'a str),
}

/// A run's state labels. Failed, hung or diverged replaces the state, and `slow` is added beside it.
pub fn states(row: &RunRow) -> impl Iterator<Item = &'static str> + use<> {
    let main = match row.verdict {
        Verdict::Failed | Verdict::Hung | Verdict::Diverged => Some(row.verdict.label()),
        _ if row.diverged => Some(Verdict::Diverged.label()),
        _ => row.run.status.state.map(RunState::label),
    };
    main.into_iter().chain((row.verdict == Verdict::Slow).then_some(row.verdict.label()))
}

pub fn param(value: &Param) -> ColumnValue<'_> {
    match value {
        Param::Number(number) => ColumnValue::Number(*number),
        Param::Switch(is_on) => ColumnValue::Text(if *is_on { "true" } else { "false" }),
        Param::Text(text) => ColumnValue::Text(text),
    }
}

impl SortColumn {
    pub const NAMES: &str = "best, last, run, state, round, left or params/NAME";

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "best" => Self::Best,
            "last" => Self::Last,
            "run" => Self::Run,
            "state" => Self::State,
            "round" => Self::Round,
            "left" => Self::Left,
            _ => Self::Param(name.strip_prefix("params/")?.to_owned()),
        })
    }

    pub(super) fn value<'a>(&self, row: &RunRow<'a>) -> Option<ColumnValue<'a>> {
        match self {
            Self::Best => row.best.map(ColumnValue::Number),
            Self::Last => row.last.map(|last| ColumnValue::Number(last.0)),
            Self::Run => Some(ColumnValue::Text(&row.run.id)),
            Self::State => states(row).next().map(ColumnValue::Text),
            Self::Round => row.run.newest_round().map(|round| ColumnValue::Number(round as f64)),
            Self::Left => row.seconds_left.map(ColumnValue::Number),
            Self::Param(name) => row.run.params.get(name).map(param),
        }
    }
}

/// Sorts best first, without comparing values of different metrics. Rows that have `metric` come first.
pub fn sort_by_standing(rows: &mut [&RunRow], metric: Option<&str>, is_reversed: bool) {
    rows.sort_by(|a, b| {
        let order = if is_reversed { b.by_standing(a) } else { a.by_standing(b) };
        group(a, metric).cmp(&group(b, metric)).then(order)
    });
}

fn group<'a>(row: &RunRow<'a>, metric: Option<&str>) -> impl Ord + use<'a> {
    (row.metric.is_none(), row.metric != metric, row.metric)
}

/// Sorts by a column. Rows without a value come last in both directions, and ties keep their ranking.
pub fn sort(
    rows: &mut Vec<&RunRow>,
    column: &SortColumn,
    is_reversed: bool,
    metric: Option<&str>,
    labels: &Labels,
) {
    let directed = |order: Ordering| if is_reversed { order.reverse() } else { order };
    sort_by_standing(rows, metric, is_reversed && *column == SortColumn::Best);
    match column {
        SortColumn::Best => {}
        SortColumn::Run => {
            let mut keyed: Vec<_> = rows.iter().map(|&row| (labels.of(row.run), row)).collect();
            keyed.sort_by(|a, b| directed(natural_order(&a.0, &b.0)));
            *rows = keyed.into_iter().map(|(_, row)| row).collect();
        }
        _ => {
            let mut keyed: Vec<_> = rows.iter().map(|&row| (column.value(row), row)).collect();
            keyed.sort_by(|(a, a_row), (b, b_row)| {
                let group = |row| (*column == SortColumn::Last).then(|| group(row, metric));
                group(a_row).cmp(&group(b_row)).then(match (a, b) {
                    (Some(a), Some(b)) => directed(order(*a, *b)),
                    _ => a.is_none().cmp(&b.is_none()),
                })
            });
            *rows = keyed.into_iter().map(|(_, row)| row).collect();
        }
    }
}

fn order(a: ColumnValue, b: ColumnValue) -> Ordering {
    match (a, b) {
        (ColumnValue::Number(a), ColumnValue::Number(b)) => {
            a.is_nan().cmp(&b.is_nan()).then_with(|| a.total_cmp(&b))
        }
        (ColumnValue::Text(a), ColumnValue::Text(b)) => natural_order(a, b),
        (ColumnValue::Number(_), ColumnValue::Text(_)) => Ordering::Less,
        (ColumnValue::Text(_), ColumnValue::Number(_)) => Ordering::Greater,
    }
}

/// Sorts groups by a column. They must be passed in best first.
pub fn sort_groups(groups: &mut [RunGroup], column: &SortColumn, is_reversed: bool) {
    fn value<'a>(group: &'a RunGroup, column: &SortColumn) -> Option<ColumnValue<'a>> {
        match column {
            SortColumn::Last => group.last_mean.map(ColumnValue::Number),
            SortColumn::Run => Some(ColumnValue::Text(&group.group)),
            SortColumn::Round => group.longest_round.map(|round| ColumnValue::Number(round as f64)),
            SortColumn::Param(name) => group.params.get(&**name).map(|own| param(own.0)),
            SortColumn::Best | SortColumn::State | SortColumn::Left => None,
        }
    }
    if *column == SortColumn::Best && is_reversed {
        groups.reverse();
    }
    groups.sort_by(|a, b| match (value(a, column), value(b, column)) {
        (Some(a), Some(b)) if is_reversed => order(b, a),
        (Some(a), Some(b)) => order(a, b),
        (a, b) => a.is_none().cmp(&b.is_none()),
    });
}
