//! Participants' timing, failures and causes of delay as series.

use std::collections::BTreeSet;

use super::{
    DelayCause, ParticipantLabels, RequestFailure, Run, RunParticipant, Snapshot, families as f,
};
use crate::metrics::Budget;

const MAX_DELAYS: usize = 100;

/// Writes the series that `why` and the alerts need. They get the series budget before any curve.
pub fn write_run(run: &Run, all: &Snapshot, out: &mut Budget) {
    let (id, timing) = (&*run.id, &run.timing);
    let if_any = |count: u64| (count > 0).then_some(count as f64);
    out.push(&f::RUN_TIMED_ROUNDS, &[id], run.wait_seconds.map(|_| run.timed_rounds as f64));
    out.push(&f::RUN_WAIT, &[id], run.wait_seconds);
    out.push(&f::RUN_SPLIT_ROUNDS, &[id], if_any(timing.split_rounds));
    out.push(&f::RUN_TIMED, &[id], timing.seconds());
    out.push(&f::RUN_SERVER, &[id], timing.seconds().map(|_| timing.server_seconds));
    out.push(&f::RUN_CROWDED_OUT, &[id], if_any(timing.crowded_out));
    out.push(&f::RUN_UNNAMED_FAILURES, &[id], if_any(run.unnamed_failures()));
    for (participant, member) in run.members.iter() {
        out.push(&f::STRAGGLER_LAG, &[id, participant], run.straggler_lag(member));
    }
    let delays = run.delays();
    if delays.is_empty() {
        return;
    }
    let labels = ParticipantLabels::new(run, all);
    let mut stragglers = BTreeSet::new();
    for delay in delays.iter().take(MAX_DELAYS) {
        let participant = delay.participant.as_deref().unwrap_or("");
        let name = labels.of(participant);
        out.push(&f::RUN_DELAY, &[id, delay.cause.label(), participant, &name], delay.seconds);
        if delay.cause != DelayCause::Dropout {
            stragglers.extend(delay.participant.as_deref().and_then(|own| run.members.find(own)));
        }
    }
    for at in stragglers {
        let (labels, member) = ([id, run.members.name(at)], &run.members[at]);
        out.push(&f::STRAGGLER_EXAMPLES, &labels, run.examples_ratio(member));
        if run.straggler_lag(member).is_none() {
            out.push(&f::RECOVERED_LAG, &labels, member.timing.straggling_lag());
        }
    }
}

pub fn write_member(run: &Run, participant: &str, member: &RunParticipant, out: &mut Budget) {
    let (labels, timing) = ([&run.id, participant], &member.timing);
    if !member.name.is_empty() {
        out.push(&f::PARTICIPANT_NAME, &[&run.id, participant, &member.name], 1.0);
    }
    if let Some(lag) = timing.lag() {
        out.push(&f::PARTICIPANT_LAG, &labels, lag);
        out.push(&f::PARTICIPANT_TIMED_ROUNDS, &labels, timing.rounds as f64);
        out.push(&f::PARTICIPANT_LAST, &labels, timing.finished_last as f64);
        out.push(&f::PARTICIPANT_WAITED_FOR, &labels, timing.waited_for_seconds);
    }
    if let Some(dropouts) = &member.dropouts {
        out.push(&f::PARTICIPANT_FAILURES, &labels, dropouts.total() as f64);
        for (kind, count) in RequestFailure::ALL.into_iter().zip(dropouts.counts) {
            let count = (count > 0).then_some(count as f64);
            out.push(&f::PARTICIPANT_DROPOUTS, &[&run.id, participant, kind.label()], count);
        }
    }
}

pub fn write_splits(run: &Run, out: &mut Budget) {
    for (participant, member) in run.members.iter() {
        for (part, seconds) in run.split(member).known() {
            out.push(&f::PARTICIPANT_SECONDS, &[&run.id, participant, part.label()], seconds);
        }
    }
}
