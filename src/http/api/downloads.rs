//! Every round of some runs, streamed.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::Response;

use super::reply::{JSON, streamed};
use super::{Api, find, off_thread, parse_query, refuse};
use crate::http::download;
use crate::output::Format;
use crate::views;

pub async fn rounds(State(api): State<Arc<Api>>, uri: Uri) -> Response {
    let query = parse_query(&uri);
    let answer = async {
        let (format, content_type) =
            match query.get("format").map_or(Some(Format::Json), Format::named) {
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
        Ok(streamed(content_type, body))
    };
    answer.await.unwrap_or_else(refuse)
}
