//! Adds each step to its run.

use std::collections::BTreeSet;

use super::comparison::{ReplyComparison, own_time};
use super::participant::StragglerRecord;
use super::step::{ClientPhase, RequestOutcome, Split, Step};
use super::to_microseconds;
use crate::model::runs::history::RoundHistory;
use crate::model::runs::{Run, RunParticipant};

/// Totals over a run's steps, beyond its participants' own records. Times are seconds.
#[derive(Clone, Default)]
pub struct RunTiming {
    /// Each participant's seconds in each round, by [`ClientPhase`].
    pub splits: RoundHistory,
    /// Rounds with a step whose replies were all split into parts, from the step's start.
    pub split_rounds: u64,
    /// From the first step's start to the last one's end, on the steps' own clock.
    span: Option<(f64, f64)>,
    /// The part of the span in which no request was out.
    pub server_seconds: f64,
    /// The part of the span in which workers were starting.
    pub(super) start_up_seconds: f64,
    /// The time lost to waiting for shared workers.
    pub(super) queue_seconds: f64,
    /// The typical participant's downloads and uploads beyond the source's noise, by [`ClientPhase`].
    pub(super) transfer_seconds: [f64; 4],
    /// Requests that timed out through no fault of their own.
    pub(super) excused: u64,
    /// The excused requests that timed out only because they queued for a worker.
    pub crowded_out: u64,
    /// Participants that may still be at work on a request that timed out.
    pub(super) overdue: BTreeSet<String>,
    newest_round: Option<i64>,
    open: Option<OpenRound>,
}

impl RunTiming {
    pub fn seconds(&self) -> Option<f64> {
        self.span.map(|(from, to)| to_microseconds(to - from)).filter(|&seconds| seconds > 0.0)
    }
}

/// The round whose steps are being recorded.
#[derive(Clone, Default)]
struct OpenRound {
    round: i64,
    /// The participants that have been compared in it.
    members: Vec<usize>,
    /// The member that finished last in the step with the longest wait, and that wait in seconds.
    last: Option<(usize, f64)>,
    is_split: bool,
}

impl Run {
    /// Records a step once all its turns have ended. The steps of one round must come together.
    pub fn record_step(&mut self, step: &Step) {
        let mut open = self.reopen(step.round);
        let is_comparable = |&at: &usize| {
            let turn = &step.turns[at];
            turn.outcome == RequestOutcome::Replied
                && turn.ended_at.is_some()
                && !(turn.is_warm_up || self.is_overdue(turn, step))
        };
        let (mut order, others): (Vec<_>, Vec<_>) = (0..step.turns.len()).partition(is_comparable);
        order.sort_by(|&a, &b| step.turns[a].worker_wait.total_cmp(&step.turns[b].worker_wait));
        let compared = Vec::from_iter(order.iter().map(|&at| &step.turns[at]));
        let comparison = ReplyComparison::new(&compared, &step.precision);

        let mut parts = Vec::new();
        for (place, turn) in order.iter().chain(&others).map(|&at| &step.turns[at]).enumerate() {
            let Some(member) = self.member(turn.participant) else { continue };
            let own = comparison.as_ref().and_then(|all| Some((all, *all.holdups.get(place)?)));
            if self.members[member].timing.record(step, turn, own) {
                open.members.push(member);
            }
            if let Some((all, _)) = own
                && own_time(turn) == all.longest
                && all.longest - all.others > open.last.map_or(0.0, |(_, seconds)| seconds)
            {
                open.last = Some((member, all.longest - all.others));
            }
            let key = |part: ClientPhase| (member as u32, part as u16);
            parts.extend(turn.split.known().map(|(part, seconds)| (key(part), seconds)));
        }
        self.timing.splits.add(step.round, parts);

        let lost = self.record_dropouts(step);
        if let Some(comparison) = &comparison {
            self.add_comparison(step, comparison);
            open.is_split |= step.began_at.is_some()
                && compared.iter().all(|turn| turn.split[ClientPhase::Compute].is_some());
        }
        if comparison.is_some() || lost > 0.0 {
            let wait = lost + comparison.map_or(0.0, |all| all.wait);
            self.wait_seconds = Some(to_microseconds(self.wait_seconds.unwrap_or(0.0) + wait));
        }
        self.extend_span(step);
        self.timing.open = Some(open);
    }

    fn reopen(&mut self, round: i64) -> OpenRound {
        if self.open_round() != Some(round) {
            self.close_round();
        }
        self.timing.open.take().unwrap_or(OpenRound { round, ..OpenRound::default() })
    }

    fn add_comparison(&mut self, step: &Step, comparison: &ReplyComparison) {
        let timing = &mut self.timing;
        self.timed_rounds += u64::from(Some(step.round) > timing.newest_round);
        timing.newest_round = timing.newest_round.max(Some(step.round));
        timing.queue_seconds += comparison.queue;
        for part in [ClientPhase::Download, ClientPhase::Upload] {
            let noise = step.precision.parts[part as usize];
            timing.transfer_seconds[part as usize] +=
                comparison.typical[part].map_or(0.0, |seconds| (seconds - noise).max(0.0));
        }
    }

    fn extend_span(&mut self, step: &Step) {
        let length = step.turns.iter().filter_map(|turn| turn.ended_at).reduce(f64::max);
        let Some((began_at, length)) = step.began_at.zip(length) else { return };
        let warm_ups = step.turns.iter().filter(|turn| turn.is_warm_up);
        let first_warm = warm_ups.filter_map(|turn| turn.ended_at).reduce(f64::min);
        self.timing.start_up_seconds += first_warm.unwrap_or(0.0);
        let (from, to) = self.timing.span.unwrap_or((began_at, began_at));
        self.timing.server_seconds += (began_at - to).max(0.0);
        self.timing.span = Some((from.min(began_at), to.max(began_at + length)));
    }

    /// Finishes the round that was last recorded. Call it once that round can have no further step.
    pub fn close_round(&mut self) {
        let Some(open) = self.timing.open.take() else { return };
        self.timing.split_rounds += u64::from(open.is_split);
        if let Some((member, _)) = open.last {
            self.members[member].timing.finished_last += 1;
        }
        for member in open.members {
            let lag = self.straggler_lag(&self.members[member]);
            let timing = &mut self.members[member].timing;
            timing.rounds += 1;
            if let Some(lateness) = timing.lateness.as_mut()
                && lag.is_some()
            {
                lateness.straggling_rounds += 1;
                lateness.straggling_lag = lag;
            }
        }
    }

    fn open_round(&self) -> Option<i64> {
        self.timing.open.as_ref().map(|open| open.round)
    }

    pub fn verdict(&self, member: &RunParticipant) -> Option<StragglerRecord> {
        let seconds = |round| self.durations.get(round).or_else(|| self.typical_round_seconds());
        member.timing.verdict(self.timing.newest_round?, self.open_round(), seconds)
    }

    /// A straggler's mean lag. `None` for any other participant.
    pub fn straggler_lag(&self, member: &RunParticipant) -> Option<f64> {
        member.timing.lateness.as_ref()?;
        self.verdict(member)?.straggler_lag
    }

    /// A participant's mean seconds in a recent round.
    pub fn split(&self, member: &RunParticipant) -> Split {
        member.timing.split(self.open_round())
    }
}
