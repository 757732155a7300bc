//! The report of `why` on a run from its source alone, with the main sentence set apart for the page.

use serde::Serialize;

use super::account::Account;
use super::{job_wording, wording};
use crate::model::finding::Verdict;
use crate::model::ranks::JobDiagnosis;

/// The main sentence on what holds a run back, with its details.
#[derive(Serialize)]
pub struct Headline {
    sentence: String,
    /// Something is wrong with the run.
    is_trouble: bool,
    /// Paragraphs. A stack has a line for each frame.
    details: Vec<String>,
}

impl Headline {
    /// `None` for a run that has no ranks, timed participants or failures.
    pub fn of(account: &Account, job: Option<&JobDiagnosis>) -> Option<Self> {
        match job {
            Some(judged) => Some(Self::of_job(judged, account)),
            None => {
                let has_news = account.wait_seconds.is_some() || !account.dropouts.is_empty();
                (has_news || account.unnamed_failures > 0).then(|| Self::of_rounds(account))
            }
        }
    }

    fn of_rounds(account: &Account) -> Self {
        let (mut summary, mut paragraphs) = (wording::summary(account), wording::troubles(account));
        let is_trouble = !paragraphs.is_empty();
        let sentence = match paragraphs.first_mut() {
            Some(worst) => worst.remove(0),
            None => summary.remove(1),
        };
        paragraphs.extend(wording::remarks(account).into_iter().chain([summary]));
        let details = paragraphs.into_iter().filter(|sentences| !sentences.is_empty());
        Self { sentence, is_trouble, details: details.map(|own| own.join(" ")).collect() }
    }

    fn of_job(judged: &JobDiagnosis, account: &Account) -> Self {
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

impl Account {
    /// The summary, and the paragraphs that are about no finding.
    pub fn notes(&self, job: Option<&JobDiagnosis>) -> Vec<String> {
        let Some(judged) = job else {
            let has_timing = self.wait_seconds.is_some();
            let summary = has_timing.then(|| wording::summary(self));
            return summary
                .into_iter()
                .chain(wording::remarks(self))
                .map(|own| own.join(" "))
                .filter(|own| !own.is_empty())
                .collect();
        };
        let rest = job_wording::paragraphs(self).into_iter().skip(self.findings.len()).flatten();
        [job_wording::summary(judged, self)].into_iter().chain(rest).collect()
    }
}
