//! The points that charts draw.

use super::{Answer, Api, Query, as_json, find, required};
use crate::views;

pub fn curve(api: &Api, query: &Query) -> Answer {
    let (id, metric) = (required(query, "run")?, required(query, "metric")?);
    let run = find(&api.runs.snapshot(), id)?;
    as_json(views::runs::curve(&run, metric))
}
