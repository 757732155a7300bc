//! What `why` says of a run from its source alone, with the main sentence set apart for the page.

use serde::Serialize;

use super::account::Account;
use super::{job_wording, wording};
use crate::model::finding::Verdict;
use crate::model::ranks::Judged;

/// What there is to say about what holds a run back.
#[derive(Serialize)]
pub struct Headline {
    sentence: String,
    /// Something is wrong with the run.
    is_trouble: bool,
    /// Paragraphs. A stack has a line for each frame.
    details: Vec<String>,
}

impl Headline {
    /// `None` for a run that has neither ranks nor timed participants.
    pub fn of(account: &Account, job: Option<&Judged>) -> Option<Self> {
        match job {
            Some(judged) => Some(Self::of_job(judged, account)),
            None => account.wait_seconds.map(|_| Self::of_rounds(account)),
        }
    }

    fn of_rounds(account: &Account) -> Self {
        let mut summary = wording::summary(account);
        let named = account.stragglers.iter().take(wording::MOST_DESCRIBED);
        let mut named = named.map(|one| wording::describe(one, account).join(" "));
        let verdict = summary.remove(1);
        let sentence = match named.next() {
            Some(costliest) if account.stragglers.len() == 1 => costliest,
            Some(costliest) => format!("{verdict} {costliest}"),
            None => verdict,
        };
        let details = named.chain([summary.join(" ")]).collect();
        Self { sentence, is_trouble: !account.stragglers.is_empty(), details }
    }

    fn of_job(judged: &Judged, account: &Account) -> Self {
        let summary = job_wording::summary(judged, account);
        let mut paragraphs = job_wording::paragraphs(account);
        let is_trouble = !account.findings.is_empty() || account.verdict == Verdict::Failed;
        let sentence = match paragraphs.first_mut() {
            Some(first) if is_trouble => first.remove(0),
            _ => summary.clone(),
        };
        paragraphs.extend(is_trouble.then(|| vec![summary]));
        let details = paragraphs.into_iter().filter(|lines| !lines.is_empty());
        Self { sentence, is_trouble, details: details.map(|lines| lines.join("\n")).collect() }
    }
}
