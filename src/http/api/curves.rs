//! The points that charts draw.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use axum::http::StatusCode;

use super::{Api, JsonReply, Query, Refusal, as_json, find, required, switch};
use crate::views::board::key_of;
use crate::views::curves::{self, Axis, AxisRange, CurveRequest, USUAL_BUCKETS};

const MAX_RUNS: usize = 256;
const MAX_BUCKETS: usize = 4_096;
/// For all runs of a request together, which keeps its reply to some tens of megabytes.
const MAX_BUCKETS_IN_ALL: usize = 1 << 18;

pub fn curve(api: &Api, query: &Query) -> JsonReply {
    let (id, metric) = (required(query, "run")?, required(query, "metric")?);
    let run = find(&api.runs.snapshot(), id)?;
    as_json(curves::pairs(&run, metric))
}

pub fn curves(api: &Api, query: &Query) -> JsonReply {
    required(query, "run")?;
    let (ids, all) = (query.all("run"), api.runs.snapshot());
    let request = request(query, ids.len(), ids.len())?;
    let runs = ids.iter().map(|id| find(&all, id)).collect::<Result<Vec<_>, _>>()?;
    as_json(Vec::from_iter(runs.iter().map(|run| curves::line(run, &request))))
}

pub fn bands(api: &Api, query: &Query) -> JsonReply {
    required(query, "keys")?;
    let (groups, all) = (query.all("keys"), api.runs.snapshot());
    let request =
        request(query, groups.iter().flat_map(|keys| keys.split('.')).count(), groups.len())?;
    let by_key: HashMap<_, _> = all.runs.iter().map(|run| (key_of(run), &**run)).collect();
    let band = |keys: &String| {
        let runs: Option<Vec<_>> = keys.split('.').map(|key| by_key.get(key).copied()).collect();
        let unknown = || {
            (
                StatusCode::NOT_FOUND,
                "`keys` has a key that matches no run; /api/v1/picked lists the keys".into(),
            )
        };
        Ok(curves::band(&runs.ok_or_else(unknown)?, &request))
    };
    as_json(groups.iter().map(band).collect::<Result<Vec<_>, Refusal>>()?)
}

/// Parses a request that reads `runs` runs and returns `lines` curves.
fn request(query: &Query, runs: usize, lines: usize) -> Result<CurveRequest<'_>, Refusal> {
    let metric = required(query, "metric")?;
    if runs > MAX_RUNS {
        return Err(wrong(format!("ask for at most {MAX_RUNS} runs at once")));
    }
    let most = MAX_BUCKETS.min(MAX_BUCKETS_IN_ALL / lines);
    let buckets = number(query, "buckets", 1.0..=most as f64)?;
    Ok(CurveRequest {
        metric,
        window: window(query)?,
        buckets: buckets.map_or(USUAL_BUCKETS, |count| count as usize),
        smoothing: number(query, "smoothing", 0.0..=1.0)?,
        is_highest: switch(query, "highest")?,
    })
}

pub fn window(query: &Query) -> Result<AxisRange, Refusal> {
    let axis = match query.get("x") {
        None | Some("step") => Axis::Step,
        Some("time") => Axis::Time,
        Some(_) => return Err(wrong("`x` must be step or time".into())),
    };
    let AxisRange { from, to, .. } = AxisRange::WHOLE;
    let from = number(query, "from", from..=to)?.unwrap_or(from);
    Ok(AxisRange { axis, from, to: number(query, "to", from..=to)?.unwrap_or(to) })
}

fn number(query: &Query, name: &str, allowed: RangeInclusive<f64>) -> Result<Option<f64>, Refusal> {
    let Some(text) = query.get(name) else { return Ok(None) };
    text.parse().ok().filter(|value| allowed.contains(value)).map(Some).ok_or_else(|| {
        let ends = [("from", allowed.start()), ("to", allowed.end())].into_iter();
        let ends =
            ends.filter(|(_, end)| end.is_finite()).map(|(word, end)| format!(" {word} {end}"));
        wrong(format!("`{name}` must be a number{}", String::from_iter(ends)))
    })
}

fn wrong(why: String) -> Refusal {
    (StatusCode::BAD_REQUEST, why)
}
