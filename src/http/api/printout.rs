//! The output of `runs`, `rounds`, `nodes` and `why`, for a command that was given no source of its own.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::reply::{Refusal, streamed};
use super::{Api, off_thread, refuse};
use crate::http::download;
use crate::model::runs::choose_runs;
use crate::output::{Format, Screen};
use crate::supervisor::SourceError;
use crate::views::printout::{ListKind, Printout, PrintoutRequest};
use crate::why::Explanation;

/// A header with form-encoded `error` and `warning` fields, since the body is not JSON.
pub const TROUBLE_HEADER: &str = "swarmscope-trouble";
const TEXT: &str = "text/plain; charset=utf-8";

fn parameters<T: DeserializeOwned>(uri: &Uri) -> Result<T, Refusal> {
    serde_urlencoded::from_str(uri.query().unwrap_or("")).map_err(|error| {
        let why = format!("the parameters are not valid ({error}); docs/api.md lists them");
        (StatusCode::BAD_REQUEST, why)
    })
}

pub async fn printout(State(api): State<Arc<Api>>, uri: Uri) -> Response {
    let answer = async {
        let request: PrintoutRequest = parameters(&uri)?;
        let size = request.width.zip(request.height);
        let screen = size.map(|(width, height)| Screen { width, height, has_colour: false });
        let failure = source_failure(&api, request.view)?;
        let permit = download::DownloadPermit::take().await;
        let make = move || {
            let printout = Printout::new(request, api.runs.snapshot(), &api.batch);
            printout.map_err(|why| (StatusCode::NOT_FOUND, why))
        };
        let printout = off_thread(make).await?;
        let error = failure.or(printout.shortfall());
        let has_no_body = error.is_some() && printout.is_empty();
        let warnings = printout.warnings();
        let trouble = [("error", error.as_ref()), ("warning", warnings.first())];
        let trouble = serde_urlencoded::to_string(trouble).expect("any text can be encoded");
        let body = match has_no_body {
            true => Body::empty(),
            false => permit.stream(move |out| printout.write(out, screen)),
        };
        Ok(([(TROUBLE_HEADER, trouble)], streamed(TEXT, body)).into_response())
    };
    answer.await.unwrap_or_else(refuse)
}

/// The options of `why`, which are also the parameters of `/api/v1/printout/why`.
#[derive(Deserialize, Serialize)]
pub struct WhyRequest {
    pub format: Format,
    pub run: Option<String>,
    /// The terminal's width in columns.
    pub width: Option<usize>,
}

pub async fn why(State(api): State<Arc<Api>>, uri: Uri) -> Response {
    let answer = async {
        let request: WhyRequest = parameters(&uri)?;
        // A source that is down may have left a stale run, which must not pass for healthy.
        let trouble = [("error", source_failure(&api, ListKind::Rounds)?)];
        let trouble = serde_urlencoded::to_string(trouble).expect("any text can be encoded");
        let text = off_thread(move || explain(&api, &request)).await?;
        Ok(([(TROUBLE_HEADER, trouble)], streamed(TEXT, text.into())).into_response())
    };
    answer.await.unwrap_or_else(refuse)
}

fn explain(api: &Api, request: &WhyRequest) -> Result<Vec<u8>, Refusal> {
    let all = api.runs.snapshot();
    let mut runs = Vec::from_iter(&all.runs);
    if runs.is_empty() {
        return Err((StatusCode::CONFLICT, "it has no run".into()));
    }
    if let Some(wanted) = &request.run {
        runs = choose_runs(&runs, wanted, |run| (&run.id, &run.status.name))
            .map_err(|why| (StatusCode::NOT_FOUND, why))?;
    }
    let screen = request.width.map(|width| Screen { width, height: usize::MAX, has_colour: false });
    let mut text = Vec::new();
    Explanation::of_run(runs[0], &all)
        .write(&mut text, request.format, screen)
        .expect("writing to memory cannot fail");
    Ok(text)
}

/// The error of a source that the view depends on. Refuses if there is no source, or one is still starting.
fn source_failure(api: &Api, view: ListKind) -> Result<Option<String>, Refusal> {
    api.healths.notice_stalls();
    let gives_workers = |source| view == ListKind::Nodes && ["dask", "condor"].contains(&source);
    let sources = api.healths.iter().filter(|one| one.gives_runs() || gives_workers(one.source()));
    let outcomes = Vec::from_iter(sources.map(|one| (one.source(), one.state().outcome)));
    if outcomes.is_empty() {
        return Err((StatusCode::CONFLICT, "it follows no source".into()));
    }
    if outcomes.iter().any(|(_, outcome)| *outcome == Err(SourceError::Starting)) {
        return Err((StatusCode::SERVICE_UNAVAILABLE, "it is still reading its sources".into()));
    }
    Ok(outcomes.into_iter().find_map(|(source, outcome)| match outcome {
        Err(SourceError::Failed(why)) => Some(format!("{source}: {why}")),
        _ => None,
    }))
}
