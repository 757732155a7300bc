//! `/api/v1`: everything that the page shows. Replies are made from snapshots, off the server's own
//! thread, so that none delays a scrape.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Semaphore;

use super::{Scraper, download};
use crate::model::batch::SharedBatch;
use crate::model::hardware::Hardware;
use crate::model::runs::{Run, RunStore, Snapshot};
use crate::output::Format;
use crate::supervisor::Healths;
use crate::views;

const JSON: &str = "application/json";

/// What the API answers from.
pub struct Api {
    pub runs: RunStore,
    pub batch: SharedBatch,
    pub healths: Healths,
    pub hardware: Arc<Mutex<Hardware>>,
    pub scraper: Scraper,
}

type Query = HashMap<String, String>;
/// The status and the reason.
type Refusal = (StatusCode, String);
/// With the content type.
type Answer = Result<(&'static str, Body), Refusal>;

impl Api {
    pub fn routes<S>(self) -> Router<S> {
        Router::new()
            .route("/runs", in_turn(Self::runs))
            .route("/curve", in_turn(Self::curve))
            .route("/rounds", get(rounds))
            .route(
                "/nodes",
                in_turn(|api, _| as_json(views::nodes::list(&api.runs.snapshot(), &api.batch))),
            )
            .route("/sources", in_turn(|api, _| as_json(views::sources::list(&api.healths))))
            .route("/hardware", get(hardware))
            .with_state(Arc::new(self))
    }

    fn runs(&self, _: &Query) -> Answer {
        as_json(Vec::from_iter(
            self.runs.snapshot().runs.iter().map(|run| views::runs::summary(run)),
        ))
    }

    fn curve(&self, query: &Query) -> Answer {
        let (id, metric) = (required(query, "run")?, required(query, "metric")?);
        let run = find(&self.runs.snapshot(), id)?;
        as_json(views::runs::curve(&run, metric))
    }
}

async fn hardware(State(api): State<Arc<Api>>) -> Response {
    api.scraper.refresh_hardware().await;
    let latest = api.hardware.lock().clone();
    respond(as_json(latest))
}

async fn rounds(State(api): State<Arc<Api>>, uri: Uri) -> Response {
    let query = parse_query(&uri);
    let answer = async {
        let (format, content_type) =
            match query.get("format").map_or(Some(Format::Json), |name| Format::named(name)) {
                Some(Format::Json) => (Format::Json, JSON),
                Some(Format::Csv) => (Format::Csv, "text/csv; charset=utf-8"),
                _ => return Err((StatusCode::BAD_REQUEST, "format must be json or csv".into())),
            };
        let turn = download::Turn::take().await;
        let choose = move || {
            let all = api.runs.snapshot();
            Ok(query
                .get("run")
                .map(|id| find(&all, id))
                .transpose()?
                .map_or(all.runs, |run| vec![run]))
        };
        let runs = off_thread(choose).await?;
        let body = turn.stream(move |out| {
            views::rounds::write(out, &Vec::from_iter(runs.iter().map(|run| &**run)), format, None)
        });
        Ok((content_type, body))
    };
    respond(answer.await)
}

fn in_turn(answer: fn(&Api, &Query) -> Answer) -> MethodRouter<Arc<Api>> {
    get(async move |State(api): State<Arc<Api>>, uri: Uri| {
        respond(off_thread(move || answer(&api, &parse_query(&uri))).await)
    })
}

/// One at a time, which leaves a CPU for scrapes, and a thread for the check of a scraper's password.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    // The turn goes with the work, which goes on if the client hangs up.
    let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
    done.unwrap_or(Err((StatusCode::INTERNAL_SERVER_ERROR, "internal error".into())))
}

fn parse_query(uri: &Uri) -> Query {
    serde_urlencoded::from_str(uri.query().unwrap_or("")).unwrap_or_default()
}

fn respond(answer: Answer) -> Response {
    let (status, (content_type, body)) = match answer {
        Ok(content) => (StatusCode::OK, content),
        Err((status, why)) => {
            (status, (JSON, serde_json::json!({"error": why}).to_string().into()))
        }
    };
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, body).into_response()
}

fn as_json(view: impl Serialize) -> Answer {
    Ok((JSON, serde_json::to_vec(&view).expect("views hold only plain values").into()))
}

fn required<'a>(query: &'a Query, name: &str) -> Result<&'a str, Refusal> {
    let missing = || (StatusCode::BAD_REQUEST, format!("give the parameter `{name}`"));
    query.get(name).map(String::as_str).ok_or_else(missing)
}

fn find(all: &Snapshot, id: &str) -> Result<Arc<Run>, Refusal> {
    all.find(id)
        .cloned()
        .ok_or((StatusCode::NOT_FOUND, "no such run; /api/v1/runs lists them".into()))
}
