//! Records a log's values on a curve, handles several values for one round, and counts those not shown.

use super::balance::{Reason, SetAside, ValueTally};
use super::curve::Curve;
use super::points::Point;

/// From this many repeated values on, a metric is assumed to have several per round by design, and
/// is averaged. Fewer come from a restart or a second evaluation, where the later value is the
/// right one.
const MIN_FOR_MEAN: usize = 3;

/// How a second value for a curve's newest round is handled.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Repeats {
    #[default]
    Replace,
    /// The last one is shown, with the round's extremes.
    Last,
    /// The mean is shown, with the extremes. Values that all have round 0 are numbered in order.
    Mean,
}

/// A curve's bookkeeping for repeated and discarded values. Most curves need none.
#[derive(Clone, Default)]
pub struct ValueCounts {
    set_aside: SetAside,
    /// Values that have no point of their own, but equal an existing point or are a part of its mean.
    folded: u64,
    /// Points that were computed and not logged, such as means of participants' reports.
    derived: u64,
    newest: Option<Repeat>,
    /// Rounds with several values. Each shows its last value until there are enough repeats to
    /// average them.
    undecided: Vec<Repeat>,
    is_averaged: bool,
    lowest: Curve,
    highest: Curve,
    /// All values, while every one has had round 0.
    at_zero: Vec<f64>,
}

/// The values of one round.
#[derive(Clone, Copy)]
struct Repeat {
    round: i64,
    count: usize,
    sum: f64,
    lowest: f64,
    highest: f64,
    /// How many of them are counted as replaced.
    replaced: usize,
}

impl Curve {
    fn tally(&mut self) -> &mut ValueCounts {
        self.tally.get_or_insert_default()
    }

    pub(super) fn record(&mut self, round: i64, value: f64, repeats: Repeats) {
        self.recorded += 1;
        let (newest, known) = match self.last() {
            Some((newest, known)) if newest == round => (true, Some(known)),
            Some((newest, _)) if newest > round => (false, self.get(round)),
            _ => (false, None),
        };
        let Some(known) = known else { return self.set(round, value) };
        self.set(round, value);
        match repeats {
            Repeats::Last | Repeats::Mean if newest => self.repeat(round, known, value, repeats),
            _ if known.to_bits() == value.to_bits() => self.tally().folded += 1,
            _ => self.tally().set_aside.add(Reason::Replaced, 1),
        }
    }

    /// The points must ascend.
    pub(super) fn record_all(&mut self, points: &[Point], repeats: Repeats) {
        let last = self.last().map(|(last, _)| last);
        let (within, beyond) =
            points.split_at(points.partition_point(|point| Some(point.0) <= last));
        within.iter().for_each(|&(round, value)| self.record(round, value, repeats));
        self.recorded += beyond.len() as u64;
        self.append(beyond);
    }

    fn repeat(&mut self, round: i64, known: f64, value: f64, repeats: Repeats) {
        let is_unnumbered = repeats == Repeats::Mean && round == 0 && self.points().len() == 1;
        let tally = self.tally();
        let first =
            Repeat { round, count: 1, sum: known, lowest: known, highest: known, replaced: 0 };
        let mut own = tally.newest.filter(|own| own.round == round).unwrap_or(first);
        if is_unnumbered {
            tally.at_zero.extend((own.count == 1).then_some(known).into_iter().chain([value]));
        }
        let was_equal =
            own.lowest.to_bits() == own.highest.to_bits() && own.sum.is_nan() == known.is_nan();
        let is_equal = was_equal && known.to_bits() == value.to_bits();
        (own.count, own.sum) = (own.count + 1, own.sum + value);
        (own.lowest, own.highest) = (own.lowest.min(value), own.highest.max(value));
        if is_equal || tally.is_averaged {
            tally.folded += 1;
        } else {
            own.replaced += 1;
            tally.set_aside.add(Reason::Replaced, 1);
        }
        tally.newest = Some(own);
        if is_equal {
            return;
        }
        tally.lowest.set(round, own.lowest);
        tally.highest.set(round, own.highest);
        if repeats == Repeats::Mean {
            tally.undecided.pop_if(|last| last.round == round);
            tally.undecided.push(own);
            self.average_if_usual();
        }
    }

    fn average_if_usual(&mut self) {
        let tally = self.tally();
        let replaced = tally.undecided.iter().map(|own| own.replaced).sum();
        if !tally.is_averaged && replaced < MIN_FOR_MEAN {
            return;
        }
        tally.is_averaged = true;
        tally.set_aside.take_back(Reason::Replaced, replaced);
        tally.folded += replaced as u64;
        tally.newest.iter_mut().for_each(|own| own.replaced = 0);
        for own in std::mem::take(&mut tally.undecided) {
            self.set(own.round, own.sum / own.count as f64);
        }
    }

    /// Counts values of this metric that never reach the curve.
    pub fn set_aside(&mut self, reason: Reason, count: usize) {
        self.recorded += count as u64;
        self.tally().set_aside.add(reason, count);
    }

    /// For values that were set aside, and are about to be recorded once more.
    pub fn take_back(&mut self, reason: Reason, count: usize) {
        self.recorded -= (count as u64).min(self.recorded);
        self.tally().set_aside.take_back(reason, count);
    }

    /// Rolls the curve back to an earlier copy. The values recorded since then are set aside.
    pub fn restore(&mut self, earlier: Self, reason: Reason) {
        let since = self.recorded - earlier.recorded;
        *self = earlier;
        self.set_aside(reason, since as usize);
    }

    /// Counts dropped points. `from` is set if every point from that round on was dropped.
    pub(super) fn note_dropped(&mut self, reason: Reason, count: usize, from: Option<i64>) {
        if self.recorded == 0 || count == 0 {
            return;
        }
        let tally = self.tally();
        tally.set_aside.add(reason, count);
        if let Some(from) = from {
            tally.newest = None;
            tally.at_zero.clear();
            tally.undecided.retain(|own| own.round < from);
            tally.lowest.rewind(from);
            tally.highest.rewind(from);
        }
    }

    /// Call this before a mean of reports is first set for a round, and with `false` when it is removed.
    pub(super) fn note_derived(&mut self, round: i64, is_added: bool) {
        let is_taken = self.get(round).is_some();
        let tally = self.tally();
        tally.derived = tally.derived.saturating_add_signed(if is_added { 1 } else { -1 });
        tally.set_aside.add(Reason::Replaced, usize::from(is_added && is_taken));
    }

    /// Sets a point that was computed and not logged.
    pub fn derive(&mut self, round: i64, value: f64) {
        let is_new = self.get(round).is_none();
        self.tally().derived += u64::from(is_new);
        self.set(round, value);
    }

    pub fn is_averaged(&self) -> bool {
        self.tally.as_ref().is_some_and(|tally| tally.is_averaged)
    }

    /// The curve's values in order, if several different ones have all come with round 0.
    fn unnumbered(&self) -> Option<&[f64]> {
        let tally = self.tally.as_ref()?;
        if self.points().len() != 1 {
            return None;
        }
        (tally.at_zero.len() > 1 && tally.lowest.last().is_some()).then_some(&tally.at_zero[..])
    }

    /// Finalises the curve for display. Returns the lowest and highest values of rounds that had several.
    pub(super) fn finish_recording(&mut self) -> Option<(Curve, Curve)> {
        if let Some(values) = self.unnumbered() {
            let (balance, points) =
                (self.balance(), Vec::from_iter((0..).zip(values.iter().copied())));
            *self = Self::default();
            self.record_all(&points, Repeats::Replace);
            // Values of an abandoned attempt may have been folded into its points.
            self.set_aside(
                Reason::Restarted,
                (balance.shown as usize).saturating_sub(points.len()),
            );
            balance
                .set_aside
                .iter()
                .for_each(|(reason, count)| self.set_aside(reason, count as usize));
            return None;
        }
        let tally = self.tally.as_mut().filter(|tally| tally.lowest.last().is_some())?;
        tally.at_zero = Vec::new();
        tally.lowest.settle();
        tally.highest.settle();
        Some((std::mem::take(&mut tally.lowest), std::mem::take(&mut tally.highest)))
    }

    pub(super) fn balance(&self) -> ValueTally {
        let points = self.points().len() as u64;
        let Some(tally) = &self.tally else {
            return ValueTally { read: self.recorded, shown: points, ..ValueTally::default() };
        };
        let mut balance = ValueTally {
            read: self.recorded,
            shown: (points + tally.folded).saturating_sub(tally.derived),
            set_aside: tally.set_aside,
        };
        if let Some(own) = self.unnumbered().and(tally.newest) {
            balance.set_aside.take_back(Reason::Replaced, own.replaced);
            balance.shown += own.replaced as u64;
        }
        balance
    }
}
