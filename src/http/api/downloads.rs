//! Every round of some runs, streamed.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_DISPOSITION;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use super::curves::window;
use super::reply::{JSON, Refusal, streamed};
use super::{Api, Query, find, off_thread, parse_query, refuse, switch};
use crate::http::download;
use crate::model::runs::{Run, Snapshot};
use crate::output::Format;
use crate::views::curves::AxisRange;
use crate::views::rounds::{self, RoundFilter};

/// In bytes. File systems allow 255, but people have to read the name.
const LONGEST_NAME: usize = 100;
const MAX_NAMED_RUNS: usize = 3;

pub async fn rounds(State(api): State<Arc<Api>>, uri: Uri) -> Response {
    let query = parse_query(&uri);
    let answer = async {
        let (format, content_type, ending) =
            match query.get("format").map_or(Some(Format::Json), Format::named) {
                Some(Format::Json) => (Format::Json, JSON, "json"),
                Some(Format::Csv) => (Format::Csv, "text/csv; charset=utf-8", "csv"),
                _ => return Err((StatusCode::BAD_REQUEST, "format must be json or csv".into())),
            };
        let (window, ids) = (window(&query)?, query.all("run").to_vec());
        let (takes_partial, is_described) =
            (switch(&query, "partial")?, switch(&query, "describe")?);
        let permit = download::DownloadPermit::take().await;
        let runs = off_thread(move || choose(api.runs.snapshot(), &ids)).await?;
        let wanted = part(&query, window, is_described);
        let ending = match runs.iter().find_map(|run| wanted.why_incomplete(run)) {
            None => ending.to_owned(),
            Some(_) if takes_partial => format!("partial.{ending}"),
            Some(why) => {
                return Err((
                    StatusCode::CONFLICT,
                    format!("{why}; add partial=true to get what is left"),
                ));
            }
        };
        let titles = Vec::from_iter(runs.iter().map(|run| title(run)));
        let disposition = [(CONTENT_DISPOSITION, disposition(&titles, &ending))];
        let body = permit.stream(move |out| {
            let runs = Vec::from_iter(runs.iter().map(|run| &**run));
            rounds::write(out, &runs, &part(&query, window, is_described), format, None)
        });
        Ok((disposition, streamed(content_type, body)).into_response())
    };
    answer.await.unwrap_or_else(refuse)
}

fn part(query: &Query, window: AxisRange, is_described: bool) -> RoundFilter<'_> {
    RoundFilter {
        metrics: query.all("metric").iter().map(String::as_str).collect(),
        window,
        is_described,
    }
}

/// The named runs without duplicates, or all runs if none is named.
fn choose(all: Snapshot, ids: &[String]) -> Result<Vec<Arc<Run>>, Refusal> {
    let mut runs = ids.iter().map(|id| find(&all, id)).collect::<Result<Vec<_>, _>>()?;
    runs.sort_by(|a, b| a.id.cmp(&b.id));
    runs.dedup_by(|a, b| a.id == b.id);
    Ok(if ids.is_empty() { all.runs } else { runs })
}

/// The run's part of a file name: its id, or for a UUID-like id its name and the start of the id.
fn title(run: &Run) -> String {
    let is_opaque = run.id.len() > 16 && run.id.chars().rev().take(16).all(is_in_a_uuid);
    match &*run.status.name {
        name if is_opaque && !name.is_empty() => {
            format!(
                "{name}-{}",
                String::from_iter(run.id.rsplit('/').take(1).flat_map(str::chars).take(8))
            )
        }
        _ => run.id.clone(),
    }
}

fn is_in_a_uuid(character: char) -> bool {
    character.is_ascii_hexdigit() || character == '-'
}

/// The `Content-Disposition` value. It is inline, so a link to JSON opens in the browser. Only letters,
/// digits and `_` are taken from the titles, so they cannot inject a path or a header.
fn disposition(titles: &[String], ending: &str) -> String {
    let plain = |title: &String| {
        let words = title.split(|character: char| !character.is_alphanumeric() && character != '_');
        Vec::from_iter(words.filter(|word| !word.is_empty())).join("-")
    };
    let named = titles.iter().take(MAX_NAMED_RUNS).map(plain).filter(|name| !name.is_empty());
    let mut name = Vec::from_iter(named).join("+");
    name.truncate((0..=LONGEST_NAME).rfind(|&at| name.is_char_boundary(at)).unwrap_or(0));
    if name.is_empty() {
        name += "rounds";
    }
    if titles.len() > MAX_NAMED_RUNS {
        name += &format!("+{}-more", titles.len() - MAX_NAMED_RUNS);
    }
    let ascii = name.replace(|character: char| !character.is_ascii(), "_");
    let encoded = serde_urlencoded::to_string([("", &name)]).expect("any text can be encoded");
    format!("inline; filename=\"{ascii}.{ending}\"; filename*=UTF-8''{}.{ending}", &encoded[1..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Skips;

    #[test]
    fn a_file_is_named_after_its_runs_with_nothing_but_words() {
        let named = |titles: &[&str]| {
            disposition(&Vec::from_iter(titles.iter().map(|&title| title.to_owned())), "csv")
        };
        assert_eq!(
            named(&["../é\"\r\n; x", "b"]),
            "inline; filename=\"_-x+b.csv\"; filename*=UTF-8''%C3%A9-x%2Bb.csv"
        );
        assert!(named(&["a", "b", "c", "d", "e"]).contains("\"a+b+c+2-more.csv\""));
        assert!(named(&["."]).contains("\"rounds.csv\""));
        assert!(named(&[&"損".repeat(99)]).contains(&format!("\"{}.csv", "_".repeat(33))));

        let mut run = Run::draft("0/0123456789abcdef0123456789abcdef".into(), Skips::new("test"));
        run.status.name = "calm-owl".into();
        assert_eq!(title(&run), "calm-owl-01234567");
    }
}
