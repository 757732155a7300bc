//! What each path answers.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::{Api, Scraper, page};
use crate::model::targets::Discovery;

pub const HEALTH_PATHS: [&str; 2] = ["/-/healthy", "/-/ready"];

pub fn router(scraper: Scraper, api: Api, discovery: Arc<Discovery>) -> Router {
    Router::new()
        .merge(page::routes())
        .nest("/api/v1", api.routes())
        .route("/metrics", get(metrics))
        .route("/sd", get(async move || ([(CONTENT_TYPE, "application/json")], discovery.json())))
        // A source that is down is news for Prometheus, not a reason to restart or drain us.
        .route(HEALTH_PATHS[0], get("swarmscope is healthy.\n"))
        .route(HEALTH_PATHS[1], get("swarmscope is ready.\n"))
        .fallback((StatusCode::NOT_FOUND, "no such page; the metrics are at /metrics\n"))
        .with_state(scraper)
}

async fn metrics(State(scraper): State<Scraper>, request: HeaderMap) -> Response {
    let wants_gzip = accepts_gzip(&request);
    let Some(body) = scraper.scrape(wants_gzip).await else {
        return (StatusCode::INTERNAL_SERVER_ERROR, "internal error; see swarmscope's log\n")
            .into_response();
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
