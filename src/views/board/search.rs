//! The search of the table of runs: words, and comparisons such as `lr < 0.01`.

use std::cmp::Ordering;

use super::columns::{ColumnValue, SortColumn, param, states};
use crate::model::runs::{Param, Run};
use crate::views::goal::Goal;
use crate::views::listing::{has_word, natural_order};
use crate::views::run_list::{RunRow, best_point};

const OPERATORS: [char; 4] = ['=', '<', '>', '!'];
const ROUND_NAMES: [&str; 5] = ["step", "steps", "rounds", "epoch", "iteration"];

/// A parsed comparison, such as `lr<=0.01`.
struct Condition<'a> {
    name: &'a str,
    holds: fn(Ordering) -> bool,
    wanted: &'a str,
}

/// Joins the words around an operator into one term, so `lr < 0.01` becomes `lr<0.01`.
pub fn terms(words: &[String]) -> Vec<String> {
    let mut terms = Vec::<String>::new();
    for word in words {
        match terms
            .last_mut()
            .filter(|last| last.ends_with(OPERATORS) || word.starts_with(OPERATORS))
        {
            Some(last) => last.push_str(word),
            None => terms.push(word.clone()),
        }
    }
    terms
}

/// Whether the term is a comparison that holds, or else is part of the run's id, name, state or a
/// hyperparameter's text. A sweep's folders are often named like a comparison.
pub fn matches(row: &RunRow, term: &str) -> bool {
    let run = row.run;
    let texts = run.params.values().filter_map(|value| match value {
        Param::Text(text) => Some(&**text),
        _ => None,
    });
    let mut texts = [&*run.id, &run.status.name]
        .into_iter()
        .chain(states(row).map(|own| own as &str))
        .chain(texts);
    let compared = Condition::parse(term).and_then(|comparison| comparison.holds_for(row));
    compared.unwrap_or_else(|| texts.any(|text| has_word(text, term)))
}

/// A note for the user on how a comparison was interpreted, or why it matches nothing.
pub fn hint(rows: &[RunRow], terms: &[String], has_matches: bool) -> Option<String> {
    terms.iter().find_map(|term| {
        let Condition { name, wanted, .. } = Condition::parse(term)?;
        let is_metric = |row: &RunRow| plain_value(row, name).is_none() && metric(row.run, name).is_some();
        let known = rows.iter().find_map(|row| value(row, name));
        match known {
            None if !has_matches => Some(format!(
                "No run has a hyperparameter or a metric `{name}`. You can also compare best, last, step and state."
            )),
            Some(ColumnValue::Number(_)) if wanted.parse::<f64>().is_err() && !has_matches => {
                Some(format!("Compare `{name}` with a number, as in {name}<0.5."))
            }
            Some(_) if rows.iter().any(is_metric) => {
                let which = if Goal::of(name).is_some() { "best" } else { "last" };
                Some(format!("`{name}` is compared by each run's {which} value."))
            }
            _ => None,
        }
    })
}

/// The first item with this name, ignoring case, or else the first whose last `/` segment is this name.
fn named<'a, T>(all: impl Iterator<Item = (&'a str, T)> + Clone, name: &str) -> Option<T> {
    let fits = |own: &str| own.eq_ignore_ascii_case(name);
    let by_end = || all.clone().find(|(own, _)| own.rsplit('/').next().is_some_and(fits));
    all.clone().find(|(own, _)| fits(own)).or_else(by_end).map(|(_, found)| found)
}

fn metric(run: &Run, name: &str) -> Option<usize> {
    named((0..run.metrics.len()).map(|at| (run.metrics.name(at), at)), name)
}

/// The value of the column or hyperparameter with this name.
fn plain_value<'a>(row: &RunRow<'a>, name: &str) -> Option<ColumnValue<'a>> {
    let of_params =
        || named(row.run.params.iter().map(|(own, value)| (&**own, value)), name).map(param);
    SortColumn::named(name).and_then(|column| column.value(row)).or_else(of_params)
}

fn value<'a>(row: &RunRow<'a>, name: &str) -> Option<ColumnValue<'a>> {
    let of_metric = || {
        let at = metric(row.run, name)?;
        let point = match Goal::of(row.run.metrics.name(at)) {
            _ if row.metric == Some(row.run.metrics.name(at)) && row.best.is_some() => {
                return row.best;
            }
            Some(goal) => best_point(row.run, at, goal),
            None => row.run.metrics[at].value.last(),
        };
        Some(point?.1)
    };
    let of_round = || SortColumn::Round.value(row).filter(|_| ROUND_NAMES.contains(&name));
    plain_value(row, name).or_else(|| of_metric().map(ColumnValue::Number)).or_else(of_round)
}

impl<'a> Condition<'a> {
    fn parse(term: &'a str) -> Option<Self> {
        let (name, rest) = term.split_at(term.find(OPERATORS)?);
        let wanted = rest.trim_start_matches(OPERATORS);
        let holds = match &rest[..rest.len() - wanted.len()] {
            "=" | "==" => Ordering::is_eq,
            "!=" => Ordering::is_ne,
            "<" => Ordering::is_lt,
            "<=" => Ordering::is_le,
            ">" => Ordering::is_gt,
            ">=" => Ordering::is_ge,
            _ => return None,
        };
        Some(Self { name, holds, wanted })
    }

    /// Whether the comparison holds. `None` if the run has no such value, or it cannot be compared.
    fn holds_for(&self, row: &RunRow) -> Option<bool> {
        if self.name == "state" && states(row).any(|state| state == self.wanted) {
            return Some((self.holds)(Ordering::Equal));
        }
        let order = match value(row, self.name)? {
            ColumnValue::Number(own) => {
                let wanted: f64 = self.wanted.parse().ok()?;
                // Event files keep a hyperparameter of 0.001 as the nearest 32-bit float.
                let is_same = own == f64::from(wanted as f32);
                if is_same { Some(Ordering::Equal) } else { own.partial_cmp(&wanted) }
            }
            ColumnValue::Text(own) => Some(natural_order(&own.to_lowercase(), self.wanted)),
        };
        Some(order.is_some_and(self.holds))
    }
}
