//! What `why` finds from a run's source alone, in its own words, with the main sentence set apart.

use serde::Serialize;

use super::account::Account;
use super::{job_wording, wording};
use crate::model::ranks::Judged;
use crate::model::runs::{Run, Snapshot};

/// What there is to say about who holds a run back.
#[derive(Serialize)]
pub struct Finding {
    sentence: String,
    /// It names a straggler, a hang, a crash or a bottleneck.
    is_trouble: bool,
    /// Paragraphs. A stack has a line for each frame.
    details: Vec<String>,
}

impl Finding {
    /// `None` for a run that has neither ranks nor timed participants.
    pub fn of(run: &Run, all: &Snapshot) -> Option<Self> {
        match &run.ranks {
            Some(judged) => Some(Self::of_job(judged)),
            None => run.wait_seconds.map(|_| Self::of_rounds(&Account::of_run(run, all))),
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

    fn of_job(judged: &Judged) -> Self {
        let findings = &judged.findings;
        let is_trouble = findings.hang.is_some()
            || findings.failure.is_some()
            || findings.bottleneck.is_some()
            || !findings.late.is_empty();
        let mut paragraphs = job_wording::paragraphs(judged);
        let mut main = paragraphs.remove(usize::from(is_trouble));
        let mut sentence = main.remove(0);
        if let Some(at) = sentence.rfind(" Try: ") {
            main.insert(0, sentence.split_off(at).trim_start().to_owned());
        }
        let details = [main].into_iter().chain(paragraphs).filter(|lines| !lines.is_empty());
        Self { sentence, is_trouble, details: details.map(|lines| lines.join("\n")).collect() }
    }
}
