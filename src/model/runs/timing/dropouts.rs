//! Requests that brought no result: whose fault each was, and how long the run waited for it.

use super::comparison::own_time;
use super::step::{ClientTurn, RequestFailure, RequestOutcome, Step};
use super::{median, sorted};
use crate::metrics::excerpt;
use crate::model::runs::Run;

/// A turn that queued for a worker and then timed out is still at fault if its own time exceeds
/// this multiple of the typical turn's.
const OVERLONG_FACTOR: f64 = 2.0;

/// One participant's failed requests.
#[derive(Clone, Default)]
pub struct Dropouts {
    /// The count for each [`RequestFailure`].
    pub counts: [u64; 3],
    /// How long the run waited for them after the last good reply. `None` if they were not timed.
    pub seconds: Option<f64>,
    /// The round and kind of the latest failure.
    pub latest: Option<(i64, RequestFailure)>,
    /// The text of the latest error.
    pub error: String,
}

impl Dropouts {
    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }
}

impl Run {
    pub fn count_failure(
        &mut self,
        round: i64,
        participant: &str,
        kind: RequestFailure,
        error: &str,
    ) {
        let Some(member) = self.member_mut(participant) else { return };
        let dropouts = member.dropouts.get_or_insert_default();
        dropouts.counts[kind as usize] += 1;
        dropouts.latest = dropouts.latest.filter(|&(own, _)| own > round).or(Some((round, kind)));
        if !error.is_empty() {
            dropouts.error = excerpt(error).into_owned();
        }
    }

    /// Whether this turn had to wait for the participant's own earlier request, which timed out.
    pub(super) fn is_overdue(&self, turn: &ClientTurn, step: &Step) -> bool {
        !step.precision.shares_workers && self.timing.overdue.contains(turn.participant)
    }

    /// Counts the step's failures, and returns the seconds that the run lost to them.
    pub(super) fn record_dropouts(&mut self, step: &Step) -> f64 {
        let is_good = |turn: &&ClientTurn| {
            turn.outcome == RequestOutcome::Replied && !self.is_overdue(turn, step)
        };
        let (good, bad): (Vec<_>, Vec<_>) = step.turns.iter().partition(is_good);
        if bad.is_empty() && self.timing.overdue.is_empty() {
            return 0.0;
        }
        let typical = median(&sorted(good.iter().map(|turn| own_time(turn))));
        let (excused, at_fault): (Vec<_>, Vec<_>) =
            bad.into_iter().partition(|turn| is_excused(turn, typical, step));
        self.timing.excused += excused.len() as u64;
        if at_fault.is_empty() && self.timing.overdue.is_empty() {
            self.timing.crowded_out += excused.len() as u64;
        }
        for turn in &at_fault {
            if let RequestOutcome::Failed(kind) = turn.outcome {
                self.count_failure(step.round, turn.participant, kind, turn.error);
            }
        }

        let blocked = self.charge_blocked_workers(step);
        let free_at = step.began_at.map(|_| blocked);
        let done_at = good.iter().filter_map(|turn| turn.ended_at).reduce(f64::max).or(free_at);
        let overruns = at_fault.iter().filter_map(|turn| {
            let overrun = turn.ended_at? - done_at?;
            Some((turn.participant, if overrun > step.precision.finish { overrun } else { 0.0 }))
        });
        let overruns = Vec::from_iter(overruns);
        let longest = overruns.iter().map(|&(_, seconds)| seconds).fold(0.0, f64::max);
        let sum = overruns.iter().map(|(_, seconds)| seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        for (participant, seconds) in overruns {
            self.charge(participant, longest * (seconds / sum));
        }

        if step.turns.iter().any(|turn| turn.outcome != RequestOutcome::NeverStarted) {
            let timed_out = at_fault
                .iter()
                .filter(|turn| turn.outcome == RequestOutcome::Failed(RequestFailure::Timeout));
            self.timing.overdue = timed_out.map(|turn| turn.participant.to_owned()).collect();
        }
        blocked + longest
    }

    /// A request that timed out keeps its worker, so the next step may wait for that. Returns the
    /// seconds of this wait.
    fn charge_blocked_workers(&mut self, step: &Step) -> f64 {
        let overdue = self.timing.overdue.clone();
        if overdue.is_empty() || !step.precision.shares_workers {
            return 0.0;
        }
        let wait = |turn: &ClientTurn| match turn.outcome {
            RequestOutcome::NeverStarted => turn.ended_at,
            _ => Some(turn.worker_wait),
        };
        let seconds = step.turns.iter().filter_map(wait).reduce(f64::min).unwrap_or(0.0);
        overdue.iter().for_each(|one| self.charge(one, seconds / overdue.len() as f64));
        seconds
    }

    fn charge(&mut self, participant: &str, seconds: f64) {
        if let Some(member) = self.member_mut(participant) {
            *member.dropouts.get_or_insert_default().seconds.get_or_insert(0.0) += seconds;
        }
    }
}

/// Whether a turn ran out of time only because it had to wait for a worker, or to start one.
fn is_excused(turn: &ClientTurn, typical: Option<f64>, step: &Step) -> bool {
    match (turn.outcome, typical) {
        (RequestOutcome::NeverStarted, _) => true,
        (RequestOutcome::Failed(RequestFailure::Timeout), Some(typical)) => {
            turn.worker_wait > step.precision.finish && own_time(turn) <= OVERLONG_FACTOR * typical
        }
        (RequestOutcome::Failed(RequestFailure::Timeout), None) => {
            turn.is_warm_up || turn.worker_wait > own_time(turn)
        }
        _ => false,
    }
}
