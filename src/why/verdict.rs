//! The verdict on a run that has no ranks' files to go by.

use super::account::Account;
use super::delay_findings;
use super::from_job::setting_apart;
use crate::model::finding::{Finding, Verdict};
use crate::model::runs::{DelayCause, MIN_ROUNDS, RunState};
use crate::units::percent;
use crate::views::goal::is_loss;

/// Failures make a run slow once waiting for them has cost this share of it.
const COSTLY_DROPOUT_SHARE: f64 = 0.05;
/// Time in which the server has no request out is pointed out from this share of the rounds on.
const NOTABLE_SERVER_SHARE: f64 = 0.5;
const CHECKED: [&str; 5] =
    ["participants' work", "transfers", "queueing", "failed requests", "non-finite losses"];

impl Account {
    /// `end` is how the source says that it ended, and `latest` each metric's latest value.
    pub(super) fn conclude<'a>(
        &mut self,
        end: Option<RunState>,
        latest: impl IntoIterator<Item = (&'a str, f64)>,
    ) {
        let lost = latest.into_iter().find(|&(name, value)| is_loss(name) && !value.is_finite());
        let diverged = lost.map(|(name, _)| {
            let advice =
                "look at the learning rate and the data, and resume from a checkpoint before it";
            Finding::new(
                "non_finite_loss",
                format!("The latest value of `{name}` is NaN or infinite."),
                advice,
            )
        });
        self.dropouts.sort_by(|a, b| b.seconds.unwrap_or(0.0).total_cmp(&a.seconds.unwrap_or(0.0)));
        let (dropouts, of_run) = (delay_findings::of_dropouts(self), delay_findings::of_run(self));
        let is_slow = !(self.stragglers.is_empty() && of_run.is_empty())
            || dropouts.as_ref().is_some_and(|own| own.share >= Some(COSTLY_DROPOUT_SHARE));
        let mut slowdowns = self.straggler_findings();
        slowdowns.extend(dropouts.into_iter().chain(of_run));
        slowdowns.sort_by(|a, b| b.share.unwrap_or(0.0).total_cmp(&a.share.unwrap_or(0.0)));
        self.remarks.extend(self.doubts());
        // While a run lasts, a request that is never answered shows nowhere.
        let is_healthy = end == Some(RunState::Completed)
            && self.split_rounds > 0
            && self.timed_rounds >= Some(MIN_ROUNDS as u64)
            && slowdowns.is_empty()
            && self.remarks.is_empty();
        let verdicts = [
            (Verdict::Failed, end == Some(RunState::Failed)),
            (Verdict::Stopped, end == Some(RunState::Stopped)),
            (Verdict::Diverged, diverged.is_some()),
            (Verdict::Slow, is_slow),
            (Verdict::Healthy, is_healthy),
        ];
        self.verdict = verdicts
            .into_iter()
            .find(|(_, applies)| *applies)
            .map(|(verdict, _)| verdict)
            .unwrap_or_default();
        if self.verdict == Verdict::Healthy {
            self.checked = CHECKED.map(String::from).into();
        }
        self.findings = diverged.into_iter().chain(slowdowns).collect();
    }

    /// The stragglers' findings. Evidence from a straggler's machine comes first, since it is more specific.
    fn straggler_findings(&self) -> Vec<Finding> {
        let mut findings = Vec::from_iter(setting_apart(&self.stragglers));
        let mut measured = delay_findings::of_stragglers(self);
        for finding in &mut findings {
            let own = self
                .stragglers
                .iter()
                .filter(|one| finding.participants.contains(&one.participant));
            let delays = own.flat_map(|one| self.delays_of(one)).map(|delay| delay.seconds);
            let share = self.share(delays.reduce(|sum, own| sum + own));
            *finding = std::mem::take(finding).saving(share);
        }
        let has_evidence = |id: &String| findings.iter().any(|one| one.participants.contains(id));
        measured.retain(|one| {
            one.cause != DelayCause::Unexplained.label()
                || !one.participants.iter().all(has_evidence)
        });
        findings.extend(measured);
        findings
    }

    /// Remarks that blame nobody, but keep the run from being called healthy.
    fn doubts(&self) -> Vec<String> {
        let server = self.server_share.filter(|&share| share >= NOTABLE_SERVER_SHARE).map(|share| {
            format!(
                "For {} of the rounds' time the server had no request out, as while it aggregates or evaluates.",
                percent(share)
            )
        });
        let loss = self.has_non_finite_participant.then(|| {
            "A participant's latest loss is NaN or infinite; `swarmscope rounds --participants` shows whose.".into()
        });
        server.into_iter().chain(loss).collect()
    }
}
