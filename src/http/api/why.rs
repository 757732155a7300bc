//! Who takes part in a run and why it is slow, and the nodes outside it.

use serde::Serialize;

use super::board::part;
use super::reply::{JsonReply, as_json};
use super::{Api, Query, find, required};
use crate::model::finding::{Finding, Verdict};
use crate::model::ranks::Uses;
use crate::views::board::Labels;
use crate::views::runs::{RunSummary, summary};
use crate::views::who::{self, Who};
use crate::why::{Explanation, Headline};

#[derive(Serialize)]
struct WhyReply<'a> {
    label: &'a str,
    summary: RunSummary<'a>,
    verdict: Verdict,
    findings: &'a [Finding],
    finding: Option<Headline>,
    /// The remarks that `why` prints besides the findings.
    notes: Vec<String>,
    time: Option<Uses>,
    goodput: Option<f64>,
    attempts: Option<u64>,
    #[serde(flatten)]
    who: Who<'a>,
}

pub(super) fn why(api: &Api, query: &Query) -> JsonReply {
    let all = api.runs.snapshot();
    let run = find(&all, required(query, "run")?)?;
    let Explanation { account, job } = Explanation::of_run(&run, &all);
    as_json(WhyReply {
        label: &Labels::new(&all.runs).of(&run),
        summary: summary(&run),
        verdict: account.verdict,
        findings: &account.findings,
        finding: Headline::of(&account, job),
        notes: account.notes(job),
        time: account.time,
        goodput: account.goodput,
        attempts: account.time_use.as_ref().map(|own| own.attempts),
        who: who::of_run(&run, &all, &part(query)?),
    })
}

pub(super) fn workers(api: &Api, query: &Query) -> JsonReply {
    let all = api.runs.snapshot();
    let run = query.get("run").and_then(|id| all.find(id));
    as_json(who::others(run.map(|run| &**run), &all, &api.batch, &part(query)?))
}
