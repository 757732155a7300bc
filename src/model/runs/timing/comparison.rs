//! Compares the replies of one step: which participant delayed it, in which phase, and at what cost.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::step::{ClientPhase, ClientTurn, Precision, Split};
use super::{median, sorted, to_microseconds};

/// A phase is long if it exceeds the typical one by this share, as well as by the source's noise.
const NOTABLE_EXCESS: f64 = 0.1;
/// The higher threshold for participants that share a machine's workers.
const NOTABLE_SHARED_EXCESS: f64 = 0.25;
/// Exactly measured work that exceeds the typical by this share leaves no doubt.
const CLEAR_EXCESS: f64 = 0.5;
/// When turns run in parallel, one delays the step only if its delay is this share of the longest delay.
const HOLDING_SHARE: f64 = 0.5;

/// Seconds beyond the typical participant's.
#[derive(Clone, Copy, Default)]
pub struct Excess {
    pub parts: [f64; 4],
    /// The excess of turns whose phases were not measured.
    pub unsplit: f64,
}

impl Excess {
    pub fn total(&self) -> f64 {
        self.parts.iter().sum::<f64>() + self.unsplit
    }

    pub fn add(&mut self, other: &Self) {
        self.parts.iter_mut().zip(other.parts).for_each(|(own, other)| *own += other);
        self.unsplit += other.unsplit;
    }
}

/// How one turn held its step up.
#[derive(Clone, Copy)]
pub struct Holdup {
    /// Seconds by which the turn was late, beyond noise.
    pub delay: f64,
    pub excess: Excess,
    /// The turn's share of the seconds by which the step would be shorter without any holdup.
    pub saving: f64,
    /// An exact measurement of the compute time confirms the delay.
    pub is_clear: bool,
}

/// A comparison of a step's replies. A turn's own time is its end less its wait for a shared worker.
pub struct ReplyComparison {
    pub median: f64,
    /// The median own time without the longest. With two participants it is the shorter one.
    pub others: f64,
    pub longest: f64,
    pub last_end: f64,
    /// The median without the longest, for each phase.
    pub typical: Split,
    /// Seconds by which the step would be shorter if nobody took longer than `others`.
    pub wait: f64,
    /// Seconds by which the step would be shorter if nobody had to wait for a worker.
    pub queue: f64,
    /// Each turn's holdup, in the order of the turns.
    pub holdups: Vec<Option<Holdup>>,
}

pub fn own_time(turn: &ClientTurn) -> f64 {
    turn.ended_at.unwrap_or(0.0) - turn.worker_wait
}

fn own_part(turn: &ClientTurn, part: ClientPhase) -> Option<f64> {
    Some(turn.split[part]? - if part == ClientPhase::Queue { turn.worker_wait } else { 0.0 })
}

fn median_without_highest(sorted: &[f64]) -> Option<f64> {
    median(sorted.split_last()?.1)
}

impl ReplyComparison {
    /// The turns must have ends, and be in the order of their starts. `None` for fewer than two.
    pub fn new(turns: &[&ClientTurn], precision: &Precision) -> Option<Self> {
        let times = sorted(turns.iter().map(|turn| own_time(turn)));
        let (others, longest) = (median_without_highest(&times)?, *times.last()?);
        let typical = Split::from_fn(|part| {
            median_without_highest(&sorted(turns.iter().filter_map(|turn| own_part(turn, part))))
        });
        let workers = workers(turns, precision);
        let has_queue = workers < turns.len();
        let mut holdups: Vec<_> =
            turns.iter().map(|turn| holdup(turn, others, typical, precision)).collect();
        let worst = holdups.iter().flatten().map(|one| one.delay).fold(0.0, f64::max);
        if !has_queue {
            for one in &mut holdups {
                *one = one.filter(|one| one.delay >= HOLDING_SHARE * worst);
            }
        }

        let own_times = || turns.iter().map(|turn| own_time(turn));
        let length = |times: Vec<f64>| step_length(&times, workers);
        let delays = || holdups.iter().map(|one| one.map_or(0.0, |one| one.delay));
        let actual = length(own_times().collect());
        let without_delays =
            length(own_times().zip(delays()).map(|(own, late)| own - late).collect());
        let saving_a_second = (actual - without_delays).max(0.0) / delays().sum::<f64>();
        holdups.iter_mut().flatten().for_each(|one| one.saving = one.delay * saving_a_second);

        let wait = actual - length(own_times().map(|own| own.min(others)).collect());
        let last_end = turns.iter().filter_map(|turn| turn.ended_at).fold(f64::MIN, f64::max);
        let queue = last_end - turns[0].worker_wait - longest;
        Some(Self {
            median: median(&times)?,
            others,
            longest,
            last_end,
            typical,
            wait: to_microseconds(wait.max(0.0)),
            queue: if has_queue && queue > precision.finish { queue } else { 0.0 },
            holdups,
        })
    }
}

fn holdup(turn: &ClientTurn, others: f64, typical: Split, precision: &Precision) -> Option<Holdup> {
    let share = if precision.shares_workers { NOTABLE_SHARED_EXCESS } else { NOTABLE_EXCESS };
    let beyond = |part: ClientPhase| Some((own_part(turn, part)? - typical[part]?, typical[part]?));
    let mut excess = Excess::default();
    let late = own_time(turn) - others;
    if beyond(ClientPhase::Compute).is_none() {
        excess.unsplit = if late > precision.finish { late } else { 0.0 };
    } else {
        excess.parts = ClientPhase::ALL.map(|part| match beyond(part) {
            Some((more, usual)) if more > precision.parts[part as usize].max(share * usual) => more,
            _ => 0.0,
        });
    }
    if precision.polls_for_download {
        let start =
            if precision.is_compute_exact { ClientPhase::Queue } else { ClientPhase::Compute }
                as usize;
        let knock_on = excess.parts[start].min(excess.parts[ClientPhase::Download as usize]);
        excess.parts[start] -= knock_on;
        excess.parts[ClientPhase::Download as usize] += knock_on;
    }
    // A long phase does no harm if shorter ones make up for it.
    let delay = excess.total().min(late + precision.finish);
    let is_clear = precision.is_compute_exact
        && beyond(ClientPhase::Compute).is_some_and(|(more, usual)| more >= CLEAR_EXCESS * usual)
        && excess.parts[ClientPhase::Compute as usize] > 0.0;
    (delay > 0.0).then_some(Holdup { delay, excess, saving: 0.0, is_clear })
}

/// How many turns ran at once at most. All of them, unless some waited for a worker.
fn workers(turns: &[&ClientTurn], precision: &Precision) -> usize {
    let waits = turns.iter().map(|turn| turn.worker_wait);
    if waits.fold(0.0, f64::max) - turns[0].worker_wait <= precision.finish {
        return turns.len();
    }
    // The 10% margins keep a turn that begins just as another ends from counting as overlapping it.
    let edges = turns.iter().flat_map(|turn| {
        let (end, own) = (turn.ended_at.unwrap_or(0.0), own_time(turn).max(0.0));
        [(end - 0.9 * own, 1), (end - 0.1 * own, -1)]
    });
    let mut edges = Vec::from_iter(edges);
    edges.sort_by(|a, b| a.0.total_cmp(&b.0));
    let running = edges.iter().scan(0i64, |running, (_, change)| {
        *running += change;
        Some(*running)
    });
    running.max().unwrap_or(1).max(1) as usize
}

/// When the last of these turns would end, if each in order took the next free worker.
fn step_length(times: &[f64], workers: usize) -> f64 {
    if workers >= times.len() {
        return times.iter().copied().fold(f64::MIN, f64::max);
    }
    // In microseconds, since a heap needs a total order.
    let mut free_at = BinaryHeap::from(vec![Reverse(0u64); workers]);
    for seconds in times {
        let mut first = free_at.peek_mut().expect("there is a worker");
        first.0 = first.0.saturating_add((seconds * 1e6) as u64);
    }
    free_at.into_iter().map(|Reverse(time)| time).max().unwrap_or(0) as f64 / 1e6
}
