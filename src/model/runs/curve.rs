//! A value for each round, and the choice of rounds that `/metrics` shows.

use std::collections::BTreeMap;

use super::points::{Point, Points};

/// One value for each round, which may arrive in any order.
#[derive(Clone, Default)]
pub struct Curve {
    points: Points,
    /// Rounds that belong in the middle. Merging them in bulk keeps any order of arrival linear.
    late: BTreeMap<i64, f64>,
}

impl Curve {
    pub fn set(&mut self, round: i64, value: f64) {
        if self.points.last().is_none_or(|(last, _)| last < round) {
            self.points.append(&[(round, value)]);
        } else if let Ok(at) = self.position(round) {
            self.points.set_value(at, value);
        } else {
            self.late.insert(round, value);
        }
    }

    /// The points must ascend.
    pub(super) fn set_all(&mut self, points: &[Point]) {
        let last = self.last().map(|(last, _)| last);
        let (within, beyond) =
            points.split_at(points.partition_point(|point| Some(point.0) <= last));
        within.iter().for_each(|&(round, value)| self.set(round, value));
        self.points.append(beyond);
    }

    pub fn remove(&mut self, round: i64) {
        self.settle();
        if let Ok(at) = self.position(round) {
            let rest = self.points.split_off(at);
            self.points.append(&rest[1..]);
        }
    }

    /// Drops `round` and every later one.
    pub fn rewind(&mut self, round: i64) {
        self.settle();
        if self.last().is_some_and(|(last, _)| last >= round) {
            self.points.truncate(self.position(round).unwrap_or_else(|at| at));
        }
    }

    /// Gives up about half of the points for good, but never the last.
    pub fn halve(&mut self) {
        self.settle();
        let kept = self.thinned((self.points.len() / 2).max(1024), true);
        self.points = Points::default();
        self.points.append(&kept);
    }

    /// Must come between writing and reading.
    pub fn settle(&mut self) {
        if let Some((&first, _)) = self.late.first_key_value() {
            let mut rest = self.points.split_off(self.position(first).unwrap_or_else(|at| at));
            rest.extend(std::mem::take(&mut self.late));
            rest.sort_by_key(|&(round, _)| round);
            self.points.append(&rest);
        }
    }

    fn position(&self, round: i64) -> Result<usize, usize> {
        let at = self.points.first_from(round, 0..self.points.len());
        if at < self.points.len() && self.points.at(at).0 == round { Ok(at) } else { Err(at) }
    }

    pub fn get(&self, round: i64) -> Option<f64> {
        let settled = self.position(round).ok().map(|at| self.points.at(at).1);
        settled.or_else(|| self.late.get(&round).copied())
    }

    pub fn points(&self) -> &Points {
        &self.points
    }

    pub fn last(&self) -> Option<Point> {
        self.points.last()
    }

    /// At most `cap` points: the rounds divisible by a power of two, and the last one if the run has
    /// ended. The choice depends on the rounds alone, so a restart makes the same one, and a larger
    /// stride only drops points, so Prometheus stores few series that are later withdrawn.
    pub fn thinned(&self, cap: usize, has_ended: bool) -> Vec<Point> {
        if self.points.len() <= cap {
            return self.points.iter().collect();
        }
        let smallest_fitting = |pick: Pick| {
            let strides = (1..i64::BITS - 1).map(|power| 1 << power);
            let mut choices =
                strides.filter_map(|stride| self.choose(stride, pick, cap, has_ended));
            choices.next().unwrap_or_default()
        };
        let mut chosen = smallest_fitting(Pick::Divisible);
        // Steps such as 49, 99, 149 are never divisible.
        let edges = || chosen.iter().copied().chain([self.points.len()]);
        let widest_gap =
            edges().zip([0].into_iter().chain(edges())).map(|(to, from)| to - from).max();
        if widest_gap > Some(self.points.len() / (cap / 16).max(2)) {
            chosen = smallest_fitting(Pick::FirstInStride);
        }
        chosen.into_iter().map(|at| self.points.at(at)).collect()
    }

    /// Positions for one stride, or `None` if there are more than `cap`.
    fn choose(&self, stride: i64, pick: Pick, cap: usize, has_ended: bool) -> Option<Vec<usize>> {
        let (mut chosen, mut at, count) = (Vec::new(), 0, self.points.len());
        while at < count && chosen.len() <= cap {
            let (round, _) = self.points.at(at);
            if pick == Pick::FirstInStride || round % stride == 0 {
                chosen.push(at);
            }
            let Some(next) = (round - round.rem_euclid(stride)).checked_add(stride) else { break };
            // Rounds are distinct, so the next candidate is at most `stride` places on.
            let ahead = (count - at).min(usize::try_from(stride).unwrap_or(usize::MAX));
            at = self.points.first_from(next, at..at + ahead);
        }
        let last = count - 1;
        if has_ended && chosen.last() != Some(&last) {
            chosen.push(last);
        }
        (chosen.len() <= cap).then_some(chosen)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pick {
    Divisible,
    FirstInStride,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::{prop_assert, proptest};

    use super::*;

    fn curve(rounds: impl IntoIterator<Item = i64>) -> Curve {
        let mut curve = Curve::default();
        rounds.into_iter().for_each(|round| curve.set(round, round as f64));
        curve.settle();
        curve
    }

    fn shown(curve: &Curve, has_ended: bool) -> Vec<i64> {
        curve.thinned(256, has_ended).into_iter().map(|(round, _)| round).collect()
    }

    #[test]
    fn the_stride_doubles_at_the_cap_and_the_last_round_joins_at_the_end() {
        assert_eq!(shown(&curve(0..256), false).len(), 256);
        assert_eq!(shown(&curve(0..257), false), Vec::from_iter((0..257).step_by(2)));
        let divisible = || (4..1000).step_by(4);
        assert_eq!(shown(&curve((1..1000).rev()), false), Vec::from_iter(divisible()));
        assert_eq!(shown(&curve(1..1000), true), Vec::from_iter(divisible().chain([999])));
    }

    #[test]
    fn a_long_run_makes_prometheus_store_few_series() {
        let (mut growing, mut stored) = (Curve::default(), BTreeSet::new());
        for round in 0..100_000 {
            growing.set(round, 0.0);
            if round % 499 == 0 {
                stored.extend(shown(&growing, false));
            }
        }
        assert!(stored.len() <= 1400, "{}", stored.len());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_regular_steps_give_a_full_and_even_curve(
            first in 0..1i64 << 40, step in 1..2000i64, count in 257..2000i64,
        ) {
            let rounds = shown(&curve((0..count).map(|n| first + n * step)), true);
            prop_assert!((16..=256).contains(&rounds.len()), "{} points", rounds.len());
            prop_assert!(rounds.windows(2).all(|pair| pair[1] - pair[0] <= count * step / 16));
            prop_assert!(rounds.last() == Some(&(first + (count - 1) * step)));
        }
    }
}
