//! The page's table of runs, and the runs that are picked from it.

use std::sync::LazyLock;

use axum::http::StatusCode;
use parking_lot::Mutex;

use super::reply::{JsonReply, Refusal, as_json};
use super::{Api, Query};
use crate::views::board::{self, BoardCache, BoardRequest, SortColumn};
use crate::views::listing::Paging;
use crate::why::Account;

const DEFAULT_ROWS: usize = 50;
const MAX_ROWS: usize = 1_000;
/// As many as fit into the page's search box.
const MAX_WORDS: usize = 250;

static MEMO: LazyLock<Mutex<BoardCache>> = LazyLock::new(Mutex::default);

pub(super) fn table(api: &Api, query: &Query) -> JsonReply {
    let sort = query.get("sort").unwrap_or("best");
    let (name, is_reversed) = sort.strip_prefix('-').map_or((sort, false), |name| (name, true));
    let unknown = || (StatusCode::BAD_REQUEST, format!("`sort` must be {}", SortColumn::NAMES));
    let all = api.runs.snapshot();
    let request = BoardRequest {
        part: part(query)?,
        metric: query.get("metric").map(str::to_owned),
        sort: SortColumn::named(name).ok_or_else(unknown)?,
        is_reversed,
        only: query.all("run").to_vec(),
        group_by: query.all("group"),
        judge: &|run| Account::of_run(run, &all).verdict,
    };
    as_json(board::board(&all.runs, &request, &mut MEMO.lock()))
}

pub(super) fn picked(api: &Api, query: &Query) -> JsonReply {
    let all = api.runs.snapshot();
    as_json(board::picked(&all.runs, query.all("run"), query.all("group"), &mut MEMO.lock()))
}

pub(super) fn part(query: &Query) -> Result<Paging, Refusal> {
    let number = |name: &str, usual: usize| {
        let wrong = |_| (StatusCode::BAD_REQUEST, format!("`{name}` must be a whole number"));
        query.get(name).map_or(Ok(usual), |text| text.parse().map_err(wrong))
    };
    let search = query.get("search").unwrap_or("");
    if search.split_whitespace().count() > MAX_WORDS {
        return Err((StatusCode::BAD_REQUEST, format!("`search` takes at most {MAX_WORDS} words")));
    }
    Ok(Paging::new(search, number("offset", 0)?, number("limit", DEFAULT_ROWS)?.min(MAX_ROWS)))
}
