//! One participant's record of finishing early or late.

use super::comparison::{Excess, Holdup, ReplyComparison, own_time};
use super::step::{ClientPhase, ClientTurn, Split, Step};
use super::to_microseconds;

/// A participant is judged on at most this many recent rounds, and on at least `MIN_ROUNDS`.
pub const RECENT_ROUNDS: usize = 10;
pub const MIN_ROUNDS: usize = 3;
/// A participant is late in a round if it held the round up for this share of it.
const LATE_SHARE: f64 = 0.1;
/// The lower threshold for when an exact measurement of its work confirms the delay.
const CLEARLY_LATE_SHARE: f64 = 0.05;
/// A straggler is late in this share of its recent rounds.
const PERSISTENCE: f64 = 0.75;

/// One participant's round, with its steps added up. Times are seconds.
#[derive(Clone, Copy, Default)]
struct TimedRound {
    round: i64,
    /// The participant's largest lag behind the median in any step. `None` if no step was compared.
    lag: Option<f64>,
    /// How long the participant delayed the round's steps.
    delay: f32,
    /// How long it waited for the last finisher.
    waiting: f32,
    /// The total length of the steps. 0 if the source does not say when they began.
    length: f32,
    parts: [f32; 4],
    has_part: [bool; 4],
    is_clear: bool,
    /// One of the steps failed or was not compared, so the round cannot show that the participant
    /// was on time.
    is_partial: bool,
}

/// The steps that a participant held up, added up over the run. Times are seconds.
#[derive(Clone, Default)]
pub struct Lateness {
    pub excess: Excess,
    /// How much sooner those steps would have ended.
    pub saving: f64,
    /// The typical participant's compute in the steps where this one's was long.
    pub typical_compute: f64,
    pub is_compute_exact: bool,
    /// The phase of the step with its longest delay, and that delay.
    pub worst_step: (&'static str, f64),
    /// The number of rounds at whose end the participant was a straggler.
    pub straggling_rounds: u64,
    /// The participant's mean lag in seconds at the end of the last such round.
    pub straggling_lag: Option<f64>,
}

/// One participant's record of finishing early or late.
#[derive(Clone, Default)]
pub struct Timing {
    /// This and `finished_last` count a round once it is over, since a later step can change who was last.
    pub rounds: u64,
    pub finished_last: u64,
    pub waited_for_seconds: f64,
    /// Boxed, because most participants never hold anything up.
    pub(super) lateness: Option<Box<Lateness>>,
    /// The latest rounds, in ascending order.
    recent: Vec<TimedRound>,
}

/// A summary of a participant's recent rounds.
pub struct StragglerRecord {
    /// The participant's mean lag in seconds, if it is a straggler.
    pub straggler_lag: Option<f64>,
    pub waiting_ratio: f64,
}

impl Timing {
    /// Records a turn, with the comparison that it was part of. Returns whether that was its
    /// first comparison in the round.
    pub(super) fn record(
        &mut self,
        step: &Step,
        turn: &ClientTurn,
        compared: Option<(&ReplyComparison, Option<Holdup>)>,
    ) -> bool {
        let round = step.round;
        let at = self.recent.binary_search_by_key(&round, |one| one.round).unwrap_or_else(|at| {
            self.recent.insert(at, TimedRound { round, ..TimedRound::default() });
            at
        });
        let timed = &mut self.recent[at];
        for (part, seconds) in turn.split.known() {
            timed.parts[part as usize] += seconds as f32;
            timed.has_part[part as usize] = true;
        }
        let is_first = compared.is_some() && timed.lag.is_none();
        timed.is_partial |= compared.is_none();
        if let Some((all, holdup)) = compared {
            let lag = to_microseconds(own_time(turn) - all.median);
            timed.lag = Some(timed.lag.map_or(lag, |earlier| earlier.max(lag)));
            timed.waiting += (all.last_end - turn.ended_at.unwrap_or(all.last_end)) as f32;
            timed.length += step.began_at.map_or(0.0, |_| all.last_end) as f32;
            let waited_for = (own_time(turn) - all.others).max(0.0);
            self.waited_for_seconds = to_microseconds(self.waited_for_seconds + waited_for);
            if let Some(holdup) = holdup {
                timed.delay += holdup.delay as f32;
                timed.is_clear |= holdup.is_clear;
                self.lateness.get_or_insert_default().add(&holdup, step, all);
            }
        }
        if self.recent.len() > RECENT_ROUNDS {
            self.recent.remove(0);
        }
        is_first
    }

    /// The participant's mean lag in seconds when it was last a straggler.
    pub fn straggling_lag(&self) -> Option<f64> {
        self.lateness.as_ref()?.straggling_lag
    }

    pub fn lag(&self) -> Option<f64> {
        self.recent.iter().rev().find_map(|timed| timed.lag)
    }

    /// The participant's mean seconds per phase over its recent rounds. The unfinished `open_round`
    /// and partial rounds count only if there is no other.
    pub(super) fn split(&self, open_round: Option<i64>) -> Split {
        let is_whole = |timed: &TimedRound| !timed.is_partial && Some(timed.round) != open_round;
        let has_whole = self.recent.iter().any(is_whole);
        Split::from_fn(|part| {
            let counted = self.recent.iter().filter(|timed| is_whole(timed) || !has_whole);
            let (count, sum) = (counted.filter(|timed| timed.has_part[part as usize]))
                .fold((0.0, 0.0), |(count, sum), timed| {
                    (count + 1.0, sum + f64::from(timed.parts[part as usize]))
                });
            (count > 0.0).then(|| (sum / count * 1e3).round() / 1e3)
        })
    }

    /// Judges the participant's recent rounds. `None` while no round's length is known, and once
    /// the participant has been absent for more rounds than its record covers.
    pub(super) fn verdict(
        &self,
        run_round: i64,
        open_round: Option<i64>,
        seconds: impl Fn(i64) -> Option<f64>,
    ) -> Option<StragglerRecord> {
        let compared = || self.recent.iter().filter_map(|timed| Some((timed, timed.lag?)));
        let (first, newest) = (compared().next()?.0.round, compared().next_back()?.0.round);
        let span = newest.saturating_sub(first).saturating_add(1);
        if run_round.saturating_sub(newest) > span {
            return None;
        }
        let (mut late, mut judged, mut lag, mut waiting, mut total) = (0.0, 0.0, 0.0, 0.0, 0.0);
        for (timed, own_lag) in compared() {
            let length =
                seconds(timed.round).or((timed.length > 0.0).then_some(timed.length.into()))?;
            let share = if timed.is_clear { CLEARLY_LATE_SHARE } else { LATE_SHARE };
            let is_late = f64::from(timed.delay) >= share * length;
            if is_late || !(timed.is_partial || Some(timed.round) == open_round) {
                (late, judged, lag) = (late + f64::from(is_late), judged + 1.0, lag + own_lag);
            }
            (waiting, total) = (waiting + f64::from(timed.waiting), total + length);
        }
        let is_straggler = self.recent.len() >= MIN_ROUNDS
            && late >= (PERSISTENCE * judged).max(MIN_ROUNDS as f64 - 1.0);
        // A client that sits a round out is not waiting in it.
        let participation = compared().count() as f64 / span as f64;
        Some(StragglerRecord {
            straggler_lag: is_straggler.then(|| to_microseconds(lag / judged)),
            waiting_ratio: to_microseconds((waiting / total).min(1.0) * participation),
        })
    }
}

impl Lateness {
    fn add(&mut self, holdup: &Holdup, step: &Step, all: &ReplyComparison) {
        self.excess.add(&holdup.excess);
        self.saving += holdup.saving;
        if holdup.excess.parts[ClientPhase::Compute as usize] > 0.0 {
            self.typical_compute += all.typical[ClientPhase::Compute].unwrap_or(0.0);
            self.is_compute_exact = step.precision.is_compute_exact;
        }
        if holdup.delay > self.worst_step.1 {
            self.worst_step = (step.phase, holdup.delay);
        }
    }
}
