//! `/api/v1`: everything that the page shows.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::Scraper;
use crate::model::batch::SharedBatch;
use crate::model::hardware::Hardware;
use crate::model::runs::{Curve, Run, SharedRuns};
use crate::output::{Format, json_number};
use crate::supervisor::{Health, SourceError};
use crate::views;

/// About as many as a chart has pixels.
const CURVE_POINTS: usize = 1_024;
const JSON: &str = "application/json";

pub struct Api {
    pub runs: SharedRuns,
    pub batch: SharedBatch,
    pub healths: Vec<Arc<Health>>,
    pub hardware: Arc<Mutex<Hardware>>,
    pub scraper: Scraper,
}

type Query = HashMap<String, String>;
/// The content type and the body, or the status and the reason.
type Answer = Result<(&'static str, Vec<u8>), (StatusCode, String)>;

impl Api {
    pub fn routes<S>(self) -> Router<S> {
        Router::new()
            .route("/runs", off_thread(Self::runs))
            .route("/curve", off_thread(Self::curve))
            .route("/rounds", off_thread(Self::rounds))
            .route(
                "/nodes",
                off_thread(|api, _| as_json(json!(views::nodes::list(&api.runs, &api.batch)))),
            )
            .route("/sources", off_thread(Self::sources))
            .route("/hardware", get(hardware))
            .with_state(Arc::new(self))
    }

    fn runs(&self, _: &Query) -> Answer {
        as_json(self.runs.lock().settled().into_iter().map(describe).collect())
    }

    fn curve(&self, query: &Query) -> Answer {
        let (id, name) = (required(query, "run")?, required(query, "metric")?);
        let mut runs = self.runs.lock();
        let run = find(&runs.settled(), id)?;
        let curve = run.metrics.find(name).map(|at| &run.metrics[at].value);
        as_json(json!(curve.map(|curve| with_gaps(curve, &run.all_rounds())).unwrap_or_default()))
    }

    fn rounds(&self, query: &Query) -> Answer {
        let (format, content_type) =
            match query.get("format").map_or(Some(Format::Json), |name| Format::named(name)) {
                Some(Format::Json) => (Format::Json, JSON),
                Some(Format::Csv) => (Format::Csv, "text/csv; charset=utf-8"),
                _ => return Err((StatusCode::BAD_REQUEST, "format must be json or csv".into())),
            };
        let mut runs = self.runs.lock();
        let all = runs.settled();
        let chosen =
            query.get("run").map(|id| find(&all, id)).transpose()?.map_or(all, |run| vec![run]);
        let mut body = Vec::new();
        views::rounds::write(&mut body, &chosen, format, None)
            .expect("writing to a Vec cannot fail");
        Ok((content_type, body))
    }

    fn sources(&self, _: &Query) -> Answer {
        let one = |health: &Arc<Health>| {
            let state = health.state();
            let (word, message) = match state.outcome {
                Ok(()) => ("up", None),
                Err(SourceError::Starting) => ("starting", None),
                Err(SourceError::Absent(why)) => ("absent", Some(why)),
                Err(SourceError::Failed(why)) => ("down", Some(why)),
            };
            json!({"source": health.source(), "state": word, "message": message, "last_success": state.last_success})
        };
        as_json(self.healths.iter().map(one).collect())
    }
}

async fn hardware(State(api): State<Arc<Api>>) -> Response {
    api.scraper.refresh_hardware().await;
    respond(as_json(json!(*api.hardware.lock())))
}

/// The thinned curve, with `null` where the page must not bridge a round that lacks this metric.
fn with_gaps(curve: &Curve, rounds: &[i64]) -> Vec<(i64, Value)> {
    let shown = curve.thinned(CURVE_POINTS, true);
    let mut points: Vec<_> =
        shown.iter().map(|&(round, value)| (round, json_number(value))).collect();
    // A metric that most rounds lack, such as a validation every tenth, is missing by design.
    if curve.points().len() * 2 > rounds.len() {
        let gaps = shown.windows(2).filter_map(|pair| {
            let [from, to] = [0, 1].map(|end| rounds.partition_point(|&round| round < pair[end].0));
            rounds[from..to].iter().find(|&&round| curve.get(round).is_none())
        });
        points.extend(gaps.map(|&round| (round, Value::Null)));
        points.sort_by_key(|&(round, _)| round);
    }
    points
}

fn describe(run: &Run) -> Value {
    let latest = run
        .metrics
        .iter()
        .filter_map(|(name, metric)| Some((name.to_owned(), json_number(metric.value.last()?.1))));
    let (status, round) = (&run.status, run.newest_round());
    json!({
        "run": run.id,
        "source": run.source(),
        "name": status.name,
        "state": status.state.map(|state| state.label()),
        "reason": Some(status.stop_reason).filter(|reason| !reason.is_empty()),
        "round": round,
        "planned_rounds": status.planned_rounds,
        "reports": round.and_then(|round| run.report_counts.get(round)).map(|count| count as u64),
        "round_seconds": run.typical_round_seconds(),
        "wait_seconds": run.wait_seconds,
        "values": Map::from_iter(latest),
    })
}

/// These wait for locks that a source may hold, which must not stall the server's own thread.
fn off_thread(answer: fn(&Api, &Query) -> Answer) -> MethodRouter<Arc<Api>> {
    get(async move |State(api): State<Arc<Api>>, uri: Uri| {
        let query = serde_urlencoded::from_str(uri.query().unwrap_or("")).unwrap_or_default();
        let answered = tokio::task::spawn_blocking(move || answer(&api, &query)).await;
        respond(
            answered.unwrap_or(Err((StatusCode::INTERNAL_SERVER_ERROR, "internal error".into()))),
        )
    })
}

fn respond(answer: Answer) -> Response {
    let (status, (content_type, body)) = match answer {
        Ok(content) => (StatusCode::OK, content),
        Err((status, why)) => (status, (JSON, json!({"error": why}).to_string().into())),
    };
    (
        status,
        [
            (CONTENT_TYPE, content_type),
            (CACHE_CONTROL, "no-store"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ],
        body,
    )
        .into_response()
}

fn as_json(value: Value) -> Answer {
    Ok((JSON, value.to_string().into()))
}

fn required<'a>(query: &'a Query, name: &str) -> Result<&'a str, (StatusCode, String)> {
    query
        .get(name)
        .map(String::as_str)
        .ok_or_else(|| (StatusCode::BAD_REQUEST, format!("give the parameter `{name}`")))
}

fn find<'a>(runs: &[&'a Run], id: &str) -> Result<&'a Run, (StatusCode, String)> {
    runs.iter()
        .copied()
        .find(|run| run.id == id)
        .ok_or((StatusCode::NOT_FOUND, "no such run; /api/v1/runs lists them".into()))
}
