//! Which columns tell apart the rows of one round, and where that puts each value.

use std::borrow::Cow;

use super::names::ColumnKind;
use super::row::{RowField, TableRow, participant};
use crate::format::words::is_listed;

/// The keys that Ray Tune adds to every result for its own use.
const RAY_BOOKKEEPING: &str = "done pid timestamp shouldcheckpoint timesincerestore \
    timestepssincerestore iterationssincerestore warmuptime trialid experimentid experimenttag";

/// What a key column's value selects: a participant, a prefix for metric names, or a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyRole {
    Participant,
    Prefix,
    Run,
}

/// How a file's rows are told apart, beyond their round and a usual column of participants.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The column to use as the round, where the usual one does not keep rising.
    pub round: Option<String>,
    pub keys: Vec<(String, KeyRole)>,
    /// The round is an epoch with fractions, so the rows are numbered in its place.
    pub numbers_rows: bool,
    /// A round's rows follow each other in time, so its last row is shown and not their mean.
    pub keeps_last_row: bool,
}

/// A row's values under their final names.
pub struct PlacedRow<'a> {
    /// Empty unless the file holds several runs.
    pub run: String,
    pub participant: String,
    pub values: Vec<RowValue<'a>>,
    pub planned_rounds: Option<u64>,
}

/// One number of a row.
#[derive(Clone)]
pub struct RowValue<'a> {
    pub name: Cow<'a, str>,
    pub number: f64,
    /// The number is a metric, and not a counter or a clock that accompanies the metrics.
    pub is_measure: bool,
}

impl Layout {
    pub fn role(&self, field: &RowField) -> Option<KeyRole> {
        self.keys.iter().find(|(name, _)| *name == field.name.text).map(|&(_, role)| role)
    }

    pub fn place<'a>(&self, row: &'a TableRow) -> PlacedRow<'a> {
        let (mut run, mut prefix) = (Vec::new(), Vec::new());
        let mut who = Vec::from_iter(row.participant);
        for (name, role) in &self.keys {
            let Some(field) = row.fields.iter().find(|field| field.name.text == *name) else {
                continue;
            };
            // A bare number would not say what it is.
            let label = match field.number {
                Some(number) if field.text.is_empty() => format!("{name}={number}"),
                Some(_) => format!("{name}={}", field.text),
                None => field.text.to_owned(),
            };
            match role {
                KeyRole::Participant => who.extend(participant(field.text)),
                KeyRole::Prefix => prefix.push(label),
                KeyRole::Run => run.push(label),
            }
        }
        let prefix = prefix.join("/");
        let is_long = row.fields.iter().any(|field| field.name.kind == ColumnKind::Value);
        let is_ray = row
            .fields
            .iter()
            .any(|field| field.name.key == "timesincerestore" || field.name.key == "timethisiters");
        let is_measure = row.is_measure();
        let (mut values, mut planned_rounds) = (Vec::with_capacity(row.fields.len()), None);
        for field in row.fields.iter().filter(|field| self.role(field).is_none()) {
            let (name, Some(number)) = (&field.name, field.number) else { continue };
            if is_ray && (is_listed(RAY_BOOKKEEPING, &name.key) || name.text.starts_with("config/"))
            {
                continue;
            }
            // As LLaMA-Factory writes them.
            if row.axis.key == "currentsteps" && name.key == "totalsteps" {
                planned_rounds = Some(number as u64);
                continue;
            }
            let name = match name.kind {
                _ if prefix.is_empty() => name.text.as_str().into(),
                ColumnKind::Counter => name.text.as_str().into(),
                ColumnKind::Clock if is_long => name.text.as_str().into(),
                ColumnKind::Value => prefix.clone().into(),
                _ => format!("{prefix}/{}", name.text).into(),
            };
            values.push(RowValue { name, number, is_measure: is_measure(field) });
        }
        PlacedRow { run: run.join("/"), participant: who.join("/"), values, planned_rounds }
    }
}
