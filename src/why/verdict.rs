//! The verdict on a run that has no ranks' files to go by.

use super::account::{Account, Straggler, UNEXPLAINED};
use super::from_job::setting_apart;
use super::signals::causes;
use super::wording;
use crate::model::finding::{Finding, Verdict};
use crate::model::runs::RunState;
use crate::views::goal::is_loss;

impl Account {
    /// `end` is how the source says that it ended, and `latest` each metric's latest value.
    ///
    /// It is never healthy, since a source shows too little of what can hold a run back.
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
        let verdicts = [
            (Verdict::Failed, end == Some(RunState::Failed)),
            (Verdict::Stopped, end == Some(RunState::Stopped)),
            (Verdict::Diverged, diverged.is_some()),
            (Verdict::Slow, !self.stragglers.is_empty()),
        ];
        self.verdict = verdicts
            .into_iter()
            .find(|(_, applies)| *applies)
            .map(|(verdict, _)| verdict)
            .unwrap_or_default();
        let is_explained =
            |one: &&Straggler| causes().any(|cause| one.causes.iter().any(|own| own == cause.name));
        let unexplained = self.stragglers.iter().filter(|one| !is_explained(one)).map(|one| {
            let advice = "compare its data and its hardware with the others'";
            let share = one
                .waited_for_seconds
                .zip(self.run_seconds)
                .map_or(f64::NAN, |(own, all)| own / all);
            Finding::new(UNEXPLAINED, wording::describe(one, self).join(" "), advice)
                .naming([&one.participant])
                .saving(share)
        });
        self.findings = diverged
            .into_iter()
            .chain(setting_apart(&self.stragglers))
            .chain(unexplained)
            .collect();
    }
}
