//! An account from a run as its source gives it, without Prometheus.

use super::account::{Account, Straggler};
use crate::model::runs::{Run, Snapshot};

impl Account {
    /// The timing of a manager's run.
    pub fn of_run(run: &Run, all: &Snapshot) -> Self {
        let hostname = |id| {
            let mut own =
                all.participants().filter(|(feed, one)| *feed == run.feed && one.id == id);
            own.next().map(|(_, one)| one.hostname.clone()).filter(|name| !name.is_empty())
        };
        let stragglers = run.members.iter().filter_map(|(id, member)| {
            Some(Straggler {
                lag_seconds: run.verdict(member)?.straggler_lag?,
                participant: id.to_owned(),
                hostname: hostname(id),
                timed_rounds: Some(member.timing.rounds),
                finished_last: Some(member.timing.finished_last),
                waited_for_seconds: Some(member.timing.waited_for_seconds),
                ..Straggler::default()
            })
        });
        let mut stragglers: Vec<_> = stragglers.collect();
        stragglers.sort_by(|a, b| b.cost().total_cmp(&a.cost()));
        let span = run.status.ended_at.or(run.last_progress_at).zip(run.status.started_at);
        let mut account = Self {
            run: run.id.clone(),
            name: run.status.name.clone(),
            has_ended: run.has_ended(),
            timed_rounds: run.wait_seconds.map(|_| run.timed_rounds),
            round_seconds: run.typical_round_seconds(),
            run_seconds: span.map(|(to, from)| to - from).filter(|&seconds| seconds > 0.0),
            wait_seconds: run.wait_seconds,
            participants: Some(run.members.iter().count() as u64),
            stragglers,
            is_timing_only: true,
            ..Self::default()
        };
        let latest =
            run.metrics.iter().filter_map(|(name, metric)| Some((name, metric.value.last()?.1)));
        account.conclude(run.status.marked_end(), latest);
        account
    }
}
