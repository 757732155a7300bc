//! Decides which job events are posted to the webhook, and by which of the job's machines.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;

use super::records;
use super::webhook::Webhook;
use crate::model::finding::Finding;
use crate::model::ranks::JobDiagnosis;
use crate::model::ranks::causes::TroubleKind;
use crate::secrets::redact;
use crate::source::ranks::RunFolder;
use crate::text::printable;
use crate::why::{Account, finding_lines, job_summary};

/// A larger job's post leaves out each rank's phases, since receivers limit a body's size.
const MAX_RANKS_IN_BODY: usize = 64;
const MAX_CHARACTERS: usize = 3000;

/// Posts each event of one command once.
pub struct Notices {
    webhook: Arc<Webhook>,
    /// The name used in posts if the probe has seen no job.
    title: String,
    posted: HashSet<String>,
}

/// A job with the folder through which its machines agree on who posts.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub judged: &'a JobDiagnosis,
    pub folder: &'a RunFolder,
}

impl Notices {
    pub fn new(webhook: Arc<Webhook>, title: String) -> Self {
        Self { webhook, title, posted: HashSet::new() }
    }

    /// Posts the job's hang, death and first NaN, unless they have been posted already.
    pub fn post_trouble(&mut self, subject: Subject) {
        let JobDiagnosis { job, findings, kinds, .. } = subject.judged;
        for (finding, kind) in findings.iter().zip(kinds) {
            let (event, attempt, what) = match kind {
                _ if finding.cause == "non_finite_loss" => {
                    ("nan", job.restarts(), "has a NaN or infinite loss")
                }
                TroubleKind::Hang => ("hang", job.restarts(), "hangs"),
                TroubleKind::Death => ("death", job.restarts(), "has failed"),
                TroubleKind::Past => ("death", job.restarts().saturating_sub(1), "has failed"),
                _ => continue,
            };
            // Without a shared folder each machine sees only its own ranks, so the one with the culprit
            // posts.
            let is_ours = job.is_whole()
                || finding
                    .participants
                    .iter()
                    .any(|id| id.parse().is_ok_and(|own| job.rank(own).is_some()))
                || (event == "nan" && job.rank(0).is_some());
            if is_ours && self.claim(subject, &format!("{event}-{attempt}")) {
                self.post(
                    event,
                    &format!("Run {} {what}.", job.run),
                    Some(subject.judged),
                    Some(finding),
                );
            }
        }
    }

    /// Posts an action of `exec` or a launcher. `what` is the text after the job's name, and `attempt` is
    /// `exec`'s own attempt number.
    pub fn post_event(
        &mut self,
        event: &'static str,
        what: &str,
        attempt: u32,
        subject: Option<Subject>,
    ) {
        let Some(subject @ Subject { judged, .. }) = subject else {
            return self.post(event, &format!("{} {what}", self.title), None, None);
        };
        let key = format!("{event}-{}-{attempt}", judged.job.restarts());
        if (judged.job.is_whole() || judged.job.rank(0).is_some()) && self.claim(subject, &key) {
            self.post(event, &format!("Run {} {what}", judged.job.run), Some(judged), None);
        }
    }

    fn claim(&mut self, Subject { judged, folder }: Subject, key: &str) -> bool {
        self.posted.insert(format!("{}/{key}", judged.job.run))
            && records::claim(folder, &format!(".posted-{key}"))
    }

    fn post(
        &self,
        event: &'static str,
        headline: &str,
        judged: Option<&JobDiagnosis>,
        finding: Option<&Finding>,
    ) {
        let mut account = judged.map(Account::of_job);
        let mut lines = vec![headline.to_owned()];
        if let Some((judged, account)) = judged.zip(account.as_mut()) {
            lines.extend(finding.is_none().then(|| job_summary(judged, account)));
            lines.extend(finding.or(account.findings.first()).into_iter().flat_map(finding_lines));
            if account.rank_phases.len() > MAX_RANKS_IN_BODY {
                account.rank_phases.clear();
            }
        }
        self.webhook
            .post(event, &json!({"text": as_chat_text(&lines), "event": event, "why": account}));
    }
}

/// Wraps the text in a code block, so that Slack and Mattermost make no links or mentions from it.
fn as_chat_text(lines: &[String]) -> String {
    let text = Vec::from_iter(lines.iter().map(|line| printable(&redact(line)))).join("\n");
    let text = String::from_iter(text.chars().take(MAX_CHARACTERS));
    // Slack parses `<...>` as a mention or a link even inside a code block.
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("```\n{}\n```", escaped.replace("```", "'''"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_jobs_own_text_cannot_leave_its_block_or_mention_anybody() {
        let text = super::as_chat_text(&["a ``` <!channel>\n@all".into()]);
        assert_eq!((text.matches("```").count(), text.lines().count()), (2, 3), "{text}");
        assert!(text.contains("&lt;!channel&gt;"));
    }
}
