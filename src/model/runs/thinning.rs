//! Fewer points for a long curve. It is cut into buckets, and each keeps its extremes.

use std::ops::Range;

use super::points::{Point, Points};

impl Points {
    /// The indexes to keep for these buckets, ascending: each bucket's lowest and highest value,
    /// its first non-finite value of each kind, and those in `also`.
    pub fn thinned(
        &self,
        buckets: impl IntoIterator<Item = Range<usize>>,
        also: impl IntoIterator<Item = usize>,
    ) -> Vec<usize> {
        let extremes = buckets.into_iter().flat_map(|bucket| self.extremes(bucket).places());
        let mut places: Vec<_> = extremes.chain(also).collect();
        places.sort_unstable();
        places.dedup();
        places
    }

    /// At most `cap` buckets, of rounds that lie between two multiples of a power of two. They depend
    /// on the rounds alone, and a larger stride only joins neighbours.
    pub(super) fn strides(&self, cap: usize) -> Vec<Range<usize>> {
        let starts = self.smallest_fitting(Pick::FirstInStride, cap, false);
        // No stride joins negative rounds with the others.
        let starts = if starts.is_empty() { vec![0] } else { starts };
        let ends = starts.iter().skip(1).copied().chain([self.len()]);
        starts.iter().zip(ends).map(|(&start, end)| start..end).collect()
    }

    /// At most `cap` points: the rounds divisible by a power of two, and the last one if the run has
    /// ended. The choice depends on the rounds alone, so a restart makes the same one, and a larger
    /// stride only drops points, so Prometheus stores few series that are later withdrawn.
    pub(super) fn sampled(&self, cap: usize, has_ended: bool) -> Vec<Point> {
        if self.len() <= cap {
            return self.iter().collect();
        }
        let mut chosen = self.smallest_fitting(Pick::Divisible, cap, has_ended);
        // Steps such as 49, 99, 149 are never divisible, so a wide gap falls back to each stride's
        // first point.
        let edges = || chosen.iter().copied().chain([self.len()]);
        let widest_gap =
            edges().zip([0].into_iter().chain(edges())).map(|(to, from)| to - from).max();
        if widest_gap > Some(self.len() / (cap / 16).max(2)) {
            chosen = self.smallest_fitting(Pick::FirstInStride, cap, has_ended);
        }
        chosen.into_iter().map(|at| self.at(at)).collect()
    }

    fn smallest_fitting(&self, pick: Pick, cap: usize, has_ended: bool) -> Vec<usize> {
        // A stride holds no more points than it has rounds.
        let least = if pick == Pick::FirstInStride { self.len() / cap } else { 0 };
        let strides = (1..i64::BITS - 1).map(|power| 1 << power);
        let mut choices = strides
            .filter(|&stride| stride >= least as i64)
            .filter_map(|stride| self.choose(stride, pick, cap, has_ended));
        choices.next().unwrap_or_default()
    }

    /// Positions for one stride, or `None` if there are more than `cap`.
    fn choose(&self, stride: i64, pick: Pick, cap: usize, has_ended: bool) -> Option<Vec<usize>> {
        let (mut chosen, mut at, count) = (Vec::new(), 0, self.len());
        while at < count && chosen.len() <= cap {
            let (round, _) = self.at(at);
            if pick == Pick::FirstInStride || round % stride == 0 {
                chosen.push(at);
            }
            let Some(next) = (round - round.rem_euclid(stride)).checked_add(stride) else { break };
            // Rounds are distinct, so the next candidate is at most `stride` points ahead.
            let ahead = (count - at).min(usize::try_from(stride).unwrap_or(usize::MAX));
            at = self.first_from(next, at..at + ahead);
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
    use proptest::prelude::{prop_assert, proptest};

    use crate::model::runs::Curve;

    fn curve(rounds: impl IntoIterator<Item = i64>) -> Curve {
        let mut curve = Curve::default();
        rounds.into_iter().for_each(|round| curve.set(round, round as f64));
        curve.settle();
        curve
    }

    fn shown(curve: &Curve, has_ended: bool) -> Vec<i64> {
        curve.points().sampled(256, has_ended).into_iter().map(|(round, _)| round).collect()
    }

    #[test]
    fn the_stride_doubles_at_the_cap_and_the_last_round_joins_at_the_end() {
        assert_eq!(shown(&curve(0..256), false).len(), 256);
        assert_eq!(shown(&curve(0..257), false), Vec::from_iter((0..257).step_by(2)));
        let divisible = || (4..1000).step_by(4);
        assert_eq!(shown(&curve((1..1000).rev()), false), Vec::from_iter(divisible()));
        assert_eq!(shown(&curve(1..1000), true), Vec::from_iter(divisible().chain([999])));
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
