//! The routes, and the handlers of `/metrics` and the health paths.

use std::sync::Arc;

use axum::Router;
use axum::extract::{RawQuery, State};
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};

use super::{Api, Scraper, page};
use crate::gather::Selection;
use crate::model::targets::Discovery;

pub const HEALTH_PATHS: [&str; 2] = ["/-/healthy", "/-/ready"];
/// The paths that Prometheus reads. `--web.page` governs all but these and the health paths.
pub const SCRAPE_PATHS: [&str; 2] = ["/metrics", "/sd"];

pub fn router(scraper: Scraper, api: Api, discovery: Arc<Discovery>) -> Router {
    Router::new()
        .merge(page::routes())
        .nest("/api/v1", api.routes())
        .route("/metrics", get(metrics))
        .route("/sd", get(async move || ([(CONTENT_TYPE, "application/json")], discovery.json())))
        // Health ignores the sources: one that is down calls for an alert, not for a restart.
        .route(HEALTH_PATHS[0], health("swarmscope is healthy.\n"))
        .route(HEALTH_PATHS[1], health("swarmscope is ready.\n"))
        .fallback((StatusCode::NOT_FOUND, "no such page; the metrics are at /metrics\n"))
        .with_state(scraper)
}

fn health(when_working: &'static str) -> MethodRouter<Scraper> {
    const BROKEN: &str = "swarmscope can take no more readings; see its log, and restart it\n";
    get(async move |State(scraper): State<Scraper>| match scraper.is_working() {
        true => (StatusCode::OK, when_working),
        false => (StatusCode::SERVICE_UNAVAILABLE, BROKEN),
    })
}

async fn metrics(
    State(scraper): State<Scraper>,
    RawQuery(query): RawQuery,
    request: HeaderMap,
) -> Response {
    let wants_gzip = accepts_gzip(&request);
    let scraped = match Selection::from_query(&query.unwrap_or_default()) {
        Ok(selection) => scraper.scrape(wants_gzip, selection).await,
        Err(why) => Some(Err(why)),
    };
    let body = match scraped {
        Some(Ok(body)) => body,
        Some(Err(why)) => return (StatusCode::BAD_REQUEST, why + "\n").into_response(),
        None => {
            return (StatusCode::INTERNAL_SERVER_ERROR, "internal error; see swarmscope's log\n")
                .into_response();
        }
    };
    let mut response = body.into_response();
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(crate::metrics::CONTENT_TYPE));
    headers.insert(VARY, HeaderValue::from_static("accept-encoding"));
    if wants_gzip {
        headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    response
}

pub(super) fn accepts_gzip(headers: &HeaderMap) -> bool {
    let values =
        headers.get_all(ACCEPT_ENCODING).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|offer| {
        let (coding, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let weight = weight.trim().strip_prefix("q=").and_then(|weight| weight.parse().ok());
        coding.trim().eq_ignore_ascii_case("gzip") && weight != Some(0.0)
    })
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{self, Receiver};

    use axum::body::Body;
    use hyper::Request;
    use hyper::service::Service;
    use hyper_util::service::TowerToHyperService;

    use super::*;
    use crate::gather::{Gatherer, Local, Monitor};
    use crate::metrics::{Samples, Skips};
    use crate::model::hardware::Hardware;
    use crate::model::runs::{RunExporter, RunStore};
    use crate::supervisor::{Healths, LocalSource, SourceError};

    /// Each reading waits for its cue, and panics when there will be none.
    struct OnCue(Receiver<()>);

    impl LocalSource for OnCue {
        fn read(&mut self, _: &mut Vec<Arc<Samples>>, _: &mut Hardware) -> Result<(), SourceError> {
            self.0.recv().expect("a bug in a source");
            Ok(())
        }
    }

    #[tokio::test]
    async fn the_health_routes_fail_once_the_thread_that_scrapes_has_died() {
        let ((cue, cues), mut healths, runs) =
            (mpsc::channel(), Healths::default(), RunStore::default());
        let health = healths.add(Skips::new("test"), None);
        let monitor = Monitor::new(Default::default());
        let hardware = monitor.latest();
        let scraper = Scraper::start(Gatherer {
            locals: vec![Local { source: Box::new(OnCue(cues)), health }],
            machine: None,
            healths: healths.clone(),
            runs: RunExporter::new(runs.clone()),
            batch: Default::default(),
            series_limit: 1,
            ignored_faults: Vec::new(),
            monitor,
        })
        .unwrap();
        let api =
            Api { runs, batch: Default::default(), healths, hardware, scraper: scraper.clone() };
        let routes = TowerToHyperService::new(router(
            scraper.clone(),
            api,
            Discovery::new(Default::default()),
        ));
        let status = async |path: &str| {
            routes.call(Request::get(path).body(Body::empty()).unwrap()).await.unwrap().status()
        };
        assert_eq!(status("/-/healthy").await, 200);
        drop(cue);
        assert_eq!(status("/metrics").await, 500);
        for _ in (0..60_000).take_while(|_| scraper.is_working()) {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        for path in HEALTH_PATHS {
            assert_eq!(status(path).await, 503);
        }
    }
}
