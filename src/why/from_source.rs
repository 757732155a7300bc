//! An account from a run as its source gives it, without Prometheus.

use super::account::{Account, Dropout, Straggler};
use crate::model::runs::{DelayCause, ParticipantLabels, Run, RunParticipant, Snapshot};
use crate::views::goal::is_loss;

impl Account {
    /// The timing of a manager's run.
    pub fn of_run(run: &Run, all: &Snapshot) -> Self {
        let (labels, delays) = (ParticipantLabels::new(run, all), run.delays());
        let straggler = |(id, member): (&str, &RunParticipant)| {
            let current_lag = run.straggler_lag(member);
            let earlier_lag = member.timing.straggling_lag().filter(|_| {
                let mut own = delays.iter().filter(|one| one.participant.as_deref() == Some(id));
                own.any(|one| one.cause != DelayCause::Dropout)
            });
            Some(Straggler {
                lag_seconds: current_lag.or(earlier_lag)?,
                participant: id.to_owned(),
                name: Some(labels.of(id)),
                hostname: labels.hostname(id).map(str::to_owned),
                has_recovered: current_lag.is_none(),
                timed_rounds: Some(member.timing.rounds),
                finished_last: Some(member.timing.finished_last),
                waited_for_seconds: Some(member.timing.waited_for_seconds),
                seconds: run.split(member),
                examples_ratio: run.examples_ratio(member),
                ..Straggler::default()
            })
        };
        let mut stragglers = Vec::from_iter(run.members.iter().filter_map(straggler));
        stragglers.sort_by(|a, b| b.cost().total_cmp(&a.cost()));
        let dropouts = run.members.iter().filter_map(|(id, member)| {
            let own = member.dropouts.as_ref()?;
            let error = (!own.error.is_empty()).then(|| own.error.clone());
            Some(Dropout { error, ..Dropout::new(id, labels.of(id), own.counts, own.seconds) })
        });
        let splits = run.members.iter().map(|(id, member)| (labels.of(id), run.split(member)));
        let mut account = Self {
            run: run.id.clone(),
            name: run.status.name.clone(),
            has_ended: run.has_ended(),
            timed_rounds: run.wait_seconds.map(|_| run.timed_rounds),
            round_seconds: run.typical_round_seconds(),
            run_seconds: run.seconds(),
            wait_seconds: run.wait_seconds,
            participants: Some(run.members.len() as u64),
            stragglers,
            dropouts: dropouts.collect(),
            unnamed_failures: run.unnamed_failures(),
            crowded_out: run.timing.crowded_out,
            split_rounds: run.timing.split_rounds,
            server_share: run.timing.seconds().map(|all| run.timing.server_seconds / all),
            has_non_finite_participant: has_non_finite_participant(run),
            is_flower: run.source() == "flower",
            is_timing_only: true,
            ..Self::default()
        };
        account.set_splits(splits.collect());
        account.delays = delays;
        let latest =
            run.metrics.iter().filter_map(|(name, metric)| Some((name, metric.value.last()?.1)));
        account.conclude(run.status.marked_end(), latest);
        account
    }
}

/// A server may leave such a loss out of its own aggregate.
fn has_non_finite_participant(run: &Run) -> bool {
    let mut latest = run.members.iter().flat_map(|(_, member)| &member.latest);
    latest
        .any(|(&metric, (_, value))| !value.is_finite() && is_loss(run.metrics.name(metric.into())))
}
