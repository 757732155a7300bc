//! Searching and sorting the table of runs by its columns.

use std::cmp::Ordering;

use super::Labels;
use crate::model::runs::{Param, RunState};
use crate::views::listing::{has_word, natural_order};
use crate::views::run_list::Row;

/// What the table can be sorted by.
#[derive(Clone, PartialEq)]
pub enum Column {
    Best,
    Last,
    Run,
    State,
    Round,
    Left,
    Param(String),
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Number(f64),
    Text(&'a str),
}

/// A diverged run is called so whatever else it is.
pub fn state(row: &Row) -> Option<&'static str> {
    if row.diverged { Some("diverged") } else { row.run.status.state.map(RunState::label) }
}

fn param(value: &Param) -> Value<'_> {
    match value {
        Param::Number(number) => Value::Number(*number),
        Param::Switch(is_on) => Value::Text(if *is_on { "true" } else { "false" }),
        Param::Text(text) => Value::Text(text),
    }
}

impl Column {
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

    fn value<'a>(&self, row: &Row<'a>) -> Option<Value<'a>> {
        match self {
            Self::Best => row.best.map(Value::Number),
            Self::Last => row.last.map(|last| Value::Number(last.0)),
            Self::Run => Some(Value::Text(&row.run.id)),
            Self::State => state(row).map(Value::Text),
            Self::Round => row.run.newest_round().map(|round| Value::Number(round as f64)),
            Self::Left => row.seconds_left.map(Value::Number),
            Self::Param(name) => row.run.params.get(name).map(param),
        }
    }
}

/// Values of different metrics are never set against each other: those of `metric` come first.
pub fn sort_by_standing(rows: &mut [&Row], metric: Option<&str>, is_reversed: bool) {
    rows.sort_by(|a, b| {
        let order = if is_reversed { b.by_standing(a) } else { a.by_standing(b) };
        group(a, metric).cmp(&group(b, metric)).then(order)
    });
}

fn group<'a>(row: &Row<'a>, metric: Option<&str>) -> impl Ord + use<'a> {
    (row.metric.is_none(), row.metric != metric, row.metric)
}

/// Rows without a value end the list either way, and equal ones keep their order.
pub fn sort(
    rows: &mut Vec<&Row>,
    column: &Column,
    is_reversed: bool,
    metric: Option<&str>,
    labels: &Labels,
) {
    let directed = |order: Ordering| if is_reversed { order.reverse() } else { order };
    sort_by_standing(rows, metric, is_reversed && *column == Column::Best);
    match column {
        Column::Best => {}
        Column::Run => {
            let mut keyed: Vec<_> = rows.iter().map(|&row| (labels.of(row.run), row)).collect();
            keyed.sort_by(|a, b| directed(natural_order(&a.0, &b.0)));
            *rows = keyed.into_iter().map(|(_, row)| row).collect();
        }
        _ => {
            let mut keyed: Vec<_> = rows.iter().map(|&row| (column.value(row), row)).collect();
            keyed.sort_by(|(a, a_row), (b, b_row)| {
                let group = |row| (*column == Column::Last).then(|| group(row, metric));
                group(a_row).cmp(&group(b_row)).then(match (a, b) {
                    (Some(a), Some(b)) => directed(order(*a, *b)),
                    _ => a.is_none().cmp(&b.is_none()),
                })
            });
            *rows = keyed.into_iter().map(|(_, row)| row).collect();
        }
    }
}

fn order(a: Value, b: Value) -> Ordering {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => {
            a.is_nan().cmp(&b.is_nan()).then_with(|| a.total_cmp(&b))
        }
        (Value::Text(a), Value::Text(b)) => natural_order(a, b),
        (Value::Number(_), Value::Text(_)) => Ordering::Less,
        (Value::Text(_), Value::Number(_)) => Ordering::Greater,
    }
}

/// Whether the word is part of the run's id, name, state or a hyperparameter's text, or is a
/// comparison that holds, such as `lr>=1e-3`. A sweep's folders are often named like one.
pub fn matches(row: &Row, word: &str) -> bool {
    let run = row.run;
    let texts = run.params.values().filter_map(|value| match value {
        Param::Text(text) => Some(&**text),
        _ => None,
    });
    let mut texts = [&*run.id, &run.status.name].into_iter().chain(state(row)).chain(texts);
    comparison(row, word).unwrap_or_else(|| texts.any(|text| has_word(text, word)))
}

/// `None` unless the word compares something that this run has.
fn comparison(row: &Row, word: &str) -> Option<bool> {
    let (name, rest) = word.split_at(word.find(['=', '<', '>', '!'])?);
    let wanted = rest.trim_start_matches(['=', '<', '>', '!']);
    let holds = match &rest[..rest.len() - wanted.len()] {
        "=" | "==" => Ordering::is_eq,
        "!=" => Ordering::is_ne,
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        ">=" => Ordering::is_ge,
        _ => return None,
    };
    let params = || row.run.params.iter();
    let is_last_level =
        |own: &str| own.rsplit('/').next().is_some_and(|end| end.eq_ignore_ascii_case(name));
    let of_params = || {
        let whole = params().find(|(own, _)| own.eq_ignore_ascii_case(name));
        Some(param(whole.or_else(|| params().find(|(own, _)| is_last_level(own)))?.1))
    };
    let order = match Column::named(name).and_then(|column| column.value(row)).or_else(of_params)? {
        Value::Number(own) => {
            let wanted: f64 = wanted.parse().ok()?;
            // Event files keep a hyperparameter of 0.001 as the nearest 32-bit float.
            let is_same = own == f64::from(wanted as f32);
            if is_same { Some(Ordering::Equal) } else { own.partial_cmp(&wanted) }
        }
        Value::Text(own) => Some(natural_order(&own.to_lowercase(), wanted)),
    };
    Some(order.is_some_and(holds))
}
