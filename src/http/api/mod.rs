//! `/api/v1`: everything that the page shows. Replies are made from snapshots, off the server's own
//! thread, so that none delays a scrape.

mod board;
mod curves;
mod downloads;
mod printout;
mod reply;
mod why;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::Response;
use axum::routing::{MethodRouter, get};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use self::printout::{TROUBLE_HEADER, WhyRequest};
use self::reply::{JsonReply, Refusal, as_json, refuse, respond};
use super::Scraper;
use crate::model::batch::SharedBatch;
use crate::model::hardware::Hardware;
use crate::model::runs::{Run, RunStore, Snapshot};
use crate::supervisor::Healths;
use crate::views;

/// The shared state that the API's handlers read.
pub struct Api {
    pub runs: RunStore,
    pub batch: SharedBatch,
    pub healths: Healths,
    pub hardware: Arc<Mutex<Hardware>>,
    pub scraper: Scraper,
}

impl Api {
    pub fn routes<S>(self) -> Router<S> {
        Router::new()
            .route("/runs", get_off_thread(runs))
            .route("/nodes", get_off_thread(nodes))
            .route("/board", get_off_thread(board::table))
            .route("/picked", get_off_thread(board::picked))
            .route("/why", get_off_thread(why::why))
            .route("/workers", get_off_thread(why::workers))
            .route("/curve", get_off_thread(curves::curve))
            .route("/curves", get_off_thread(curves::curves))
            .route("/bands", get_off_thread(curves::bands))
            .route("/rounds", get(downloads::rounds))
            .route("/printout", get(printout::printout))
            .route("/printout/why", get(printout::why))
            .route("/sources", get_off_thread(|api, _| as_json(views::sources::list(&api.healths))))
            .route("/hardware", get(hardware))
            .with_state(Arc::new(self))
    }
}

fn runs(api: &Api, _: &Query) -> JsonReply {
    as_json(Vec::from_iter(api.runs.snapshot().runs.iter().map(|run| views::runs::summary(run))))
}

fn nodes(api: &Api, _: &Query) -> JsonReply {
    as_json(views::nodes::list(&api.runs.snapshot(), &api.batch))
}

async fn hardware(State(api): State<Arc<Api>>, request: HeaderMap) -> Response {
    api.scraper.refresh_hardware().await;
    let latest = api.hardware.lock().clone();
    respond(as_json(latest), &request)
}

fn get_off_thread(answer: fn(&Api, &Query) -> JsonReply) -> MethodRouter<Arc<Api>> {
    get(async move |State(api): State<Arc<Api>>, uri: Uri, request: HeaderMap| {
        let work = move || Ok(respond(answer(&api, &parse_query(&uri)), &request));
        off_thread(work).await.unwrap_or_else(refuse)
    })
}

/// Runs `work` on a blocking thread, one at a time, to leave a CPU for scrapes and a thread for password
/// checks.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    static PERMITS: Semaphore = Semaphore::const_new(1);
    let permit = PERMITS.acquire().await;
    // The task holds the permit, because it keeps running if the client disconnects.
    let done = tokio::task::spawn_blocking(move || (work(), permit).0).await;
    done.unwrap_or(Err((
        StatusCode::INTERNAL_SERVER_ERROR,
        "internal error; see swarmscope's log".into(),
    )))
}

/// Each parameter's values, in the order given.
struct Query(HashMap<String, Vec<String>>);

impl Query {
    fn all(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.all(name).last().map(String::as_str)
    }
}

fn parse_query(uri: &Uri) -> Query {
    let pairs: Vec<(String, String)> =
        serde_urlencoded::from_str(uri.query().unwrap_or("")).unwrap_or_default();
    let mut query = Query(HashMap::new());
    for (name, value) in pairs {
        query.0.entry(name).or_default().push(value);
    }
    query
}

fn required<'a>(query: &'a Query, name: &str) -> Result<&'a str, Refusal> {
    query.get(name).ok_or_else(|| (StatusCode::BAD_REQUEST, format!("give the parameter `{name}`")))
}

fn switch(query: &Query, name: &str) -> Result<bool, Refusal> {
    let wrong = |_| (StatusCode::BAD_REQUEST, format!("{name} must be true or false"));
    query.get(name).map_or(Ok(false), |text| text.parse().map_err(wrong))
}

fn find(all: &Snapshot, id: &str) -> Result<Arc<Run>, Refusal> {
    all.find(id)
        .cloned()
        .ok_or((StatusCode::NOT_FOUND, "no such run; /api/v1/runs lists them".into()))
}
