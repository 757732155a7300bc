//! Who finishes late, and who waits for whom.

/// A verdict rests on at most this many of a participant's rounds, and at least the fewest.
pub const RECENT_ROUNDS: usize = 10;
pub const FEWEST_ROUNDS: usize = 3;
/// A round is a late one if the others waited this share of it.
const LATE_SHARE: f64 = 0.1;
/// A straggler is late in this share of its recent rounds.
const PERSISTENCE: f64 = 0.75;

/// One step that participants did side by side.
pub struct Step {
    median: f64,
    /// The median without the last finisher. With two participants it is the first one's time.
    others: f64,
    last: f64,
    began_at: Option<f64>,
}

impl Step {
    /// `None` for fewer than two finishing times.
    pub fn new(mut times: Vec<f64>, began_at: Option<f64>) -> Option<Self> {
        times.sort_unstable_by(f64::total_cmp);
        let (&last, others) = times.split_last()?;
        Some(Self { median: median(&times)?, others: median(others)?, last, began_at })
    }

    pub fn wait(&self) -> f64 {
        to_microseconds(self.last - self.others)
    }
}

/// One participant's round, with its steps added up.
#[derive(Clone, Copy)]
struct TimedRound {
    round: i64,
    /// Of the step where it was latest.
    lag: f64,
    waited_for: f32,
    waiting: f32,
    /// 0 where the source does not say when steps began.
    length: f32,
    was_last: bool,
}

/// One participant's record of finishing early or late.
#[derive(Clone, Default)]
pub struct Timing {
    pub rounds: u64,
    pub finished_last: u64,
    pub waited_for_seconds: f64,
    /// Ascending.
    recent: Vec<TimedRound>,
}

/// What a participant's recent rounds show.
pub struct Verdict {
    /// Its mean lag, if it is a straggler.
    pub straggler_lag: Option<f64>,
    pub waiting_ratio: f64,
}

impl Timing {
    pub fn record(&mut self, round: i64, finished_at: f64, step: &Step) {
        let lag = to_microseconds(finished_at - step.median);
        let at = self.recent.binary_search_by_key(&round, |one| one.round).unwrap_or_else(|at| {
            self.rounds += 1;
            let (waited_for, waiting, length) = Default::default();
            let first = TimedRound { round, lag, waited_for, waiting, length, was_last: false };
            self.recent.insert(at, first);
            at
        });
        let (timed, waited_for) = (&mut self.recent[at], (finished_at - step.others).max(0.0));
        timed.lag = timed.lag.max(lag);
        timed.waited_for += waited_for as f32;
        timed.waiting += (step.last - finished_at) as f32;
        timed.length += step.began_at.map_or(0.0, |time| step.last - time) as f32;
        self.waited_for_seconds = to_microseconds(self.waited_for_seconds + waited_for);
        if finished_at == step.last && waited_for > 0.0 && !timed.was_last {
            timed.was_last = true;
            self.finished_last += 1;
        }
        if self.recent.len() > RECENT_ROUNDS {
            self.recent.remove(0);
        }
    }

    pub fn lag(&self) -> Option<f64> {
        self.recent.last().map(|newest| newest.lag)
    }

    /// `None` while no round's length is known, and once the participant has been missing for
    /// longer than the rounds that the verdict would rest on.
    pub fn verdict(&self, run_round: i64, seconds: impl Fn(i64) -> Option<f64>) -> Option<Verdict> {
        let (first, newest) = (self.recent.first()?.round, self.recent.last()?.round);
        let span = newest.saturating_sub(first).saturating_add(1);
        if run_round.saturating_sub(newest) > span {
            return None;
        }
        let (mut late, mut lag, mut waiting, mut total) = (0.0, 0.0, 0.0, 0.0);
        for timed in &self.recent {
            let length =
                seconds(timed.round).or((timed.length > 0.0).then_some(timed.length.into()))?;
            late += f64::from(f64::from(timed.waited_for) >= LATE_SHARE * length);
            (lag, waiting) = (lag + timed.lag, waiting + f64::from(timed.waiting));
            total += length;
        }
        let count = self.recent.len() as f64;
        let is_straggler = self.recent.len() >= FEWEST_ROUNDS && late >= PERSISTENCE * count;
        // A client that sits a round out is not waiting in it.
        let participation = count / span as f64;
        Some(Verdict {
            straggler_lag: is_straggler.then(|| to_microseconds(lag / count)),
            waiting_ratio: to_microseconds((waiting / total).min(1.0) * participation),
        })
    }
}

pub fn median(sorted: &[f64]) -> Option<f64> {
    let upper = sorted.get(sorted.len() / 2)?;
    Some(sorted[(sorted.len() - 1) / 2].midpoint(*upper))
}

/// A difference of two Unix times holds nothing finer than this.
pub fn to_microseconds(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rounds of 10 s, in which `finishes` gives each participant's time.
    fn play(rounds: i64, mut finishes: impl FnMut(i64) -> Vec<f64>) -> Vec<Timing> {
        let mut timings = Vec::new();
        for round in 0..rounds {
            let times = finishes(round);
            timings.resize_with(timings.len().max(times.len()), Timing::default);
            let step = Step::new(times.clone(), None).unwrap();
            timings.iter_mut().zip(times).for_each(|(own, time)| own.record(round, time, &step));
        }
        timings
    }

    fn stragglers(rounds: i64, finishes: impl FnMut(i64) -> Vec<f64>) -> Vec<usize> {
        let timings = play(rounds, finishes);
        let lag = |at: usize| timings[at].verdict(rounds - 1, |_| Some(10.0))?.straggler_lag;
        (0..timings.len()).filter(|&at| lag(at).is_some()).collect()
    }

    #[test]
    fn the_counters_add_up_every_round() {
        let timings = play(100, |_| vec![3.0, 4.0, 5.0, 9.0]);
        let counters = |own: &Timing| (own.rounds, own.finished_last, own.waited_for_seconds);
        assert_eq!([0, 3].map(|at| counters(&timings[at])), [(100, 0, 0.0), (100, 100, 500.0)]);
        let verdicts = [0, 3].map(|at| timings[at].verdict(99, |_| Some(10.0)).unwrap());
        let verdicts = verdicts.map(|verdict| (verdict.straggler_lag, verdict.waiting_ratio));
        assert_eq!(verdicts, [(None, 0.6), (Some(4.5), 0.0)]);
    }

    #[test]
    fn a_straggler_is_late_persistently_and_by_a_real_share() {
        assert_eq!(stragglers(3, |_| vec![3.0, 9.0]), [1]);
        assert_eq!(stragglers(20, |_| vec![3.0, 3.1, 8.9, 9.0]), [2, 3]);
        let none = [0; 0];
        assert_eq!(stragglers(2, |_| vec![3.0, 9.0]), none, "too early to say");
        assert_eq!(stragglers(50, |_| vec![8.9, 9.0, 9.5]), none, "always last, by little");
        let in_turn = |round| (0..3).map(|own| if round % 3 == own { 9.0 } else { 3.0 }).collect();
        assert_eq!(stragglers(50, in_turn), none);
        let recovered = |round| vec![3.0, if round < 47 { 9.0 } else { 3.0 }];
        assert_eq!(stragglers(50, recovered), none);
        let left = |round| [3.0, 3.0, 9.0][..if round < 30 { 3 } else { 2 }].to_vec();
        assert_eq!(stragglers(50, left), none);
    }

    #[test]
    fn a_round_of_two_steps_counts_once_and_may_give_its_own_length() {
        let mut timing = Timing::default();
        for (round, time) in (0..3).flat_map(|round| [(round, 5.0), (round, 2.0)]) {
            timing.record(round, time, &Step::new(vec![1.0, time], Some(0.0)).unwrap());
        }
        assert_eq!((timing.rounds, timing.finished_last, timing.waited_for_seconds), (3, 3, 15.0));
        assert_eq!(timing.verdict(2, |_| None).unwrap().straggler_lag, Some(2.0));
    }
}
