//! The extreme values that must be kept when consecutive points are thinned to a few.

/// The lowest, highest and non-finite values in a range of points, with their indexes. Adjacent
/// ranges can be merged, so this is computed once for each block of a curve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extremes {
    /// The lowest and the highest finite value.
    range: [f64; 2],
    /// The index at which each of those two first occurs.
    finite_at: [u32; 2],
    /// The indexes of the first NaN, the first `+Inf` and the first `-Inf`.
    non_finite_at: [u32; 3],
    not_positive: u32,
}

/// The index that means "no such value". No curve is that long.
const NOWHERE: u32 = u32::MAX;

fn found(at: u32) -> Option<usize> {
    (at != NOWHERE).then_some(at as usize)
}

impl Extremes {
    pub const NONE: Self = Self {
        range: [f64::INFINITY, f64::NEG_INFINITY],
        finite_at: [NOWHERE; 2],
        non_finite_at: [NOWHERE; 3],
        not_positive: 0,
    };

    /// Adds one point. Indexes must ascend from call to call.
    #[inline(always)]
    pub(super) fn add(&mut self, place: usize, value: f64) {
        if !value.is_finite() {
            let kind = if value.is_nan() { 0 } else { 1 + usize::from(value < 0.0) };
            self.non_finite_at[kind] = self.non_finite_at[kind].min(place as u32);
            return;
        }
        if value < self.range[0] {
            (self.range[0], self.finite_at[0]) = (value, place as u32);
        }
        if value > self.range[1] {
            (self.range[1], self.finite_at[1]) = (value, place as u32);
        }
        self.not_positive += u32::from(value <= 0.0);
    }

    /// Merges in the extremes of later points, whose indexes count from `start`.
    #[inline]
    pub(super) fn join(&mut self, later: &Self, start: usize) {
        let moved = |at: u32| at.saturating_add(start as u32);
        if later.range[0] < self.range[0] {
            (self.range[0], self.finite_at[0]) = (later.range[0], moved(later.finite_at[0]));
        }
        if later.range[1] > self.range[1] {
            (self.range[1], self.finite_at[1]) = (later.range[1], moved(later.finite_at[1]));
        }
        for (own, other) in self.non_finite_at.iter_mut().zip(later.non_finite_at) {
            *own = moved(other).min(*own);
        }
        self.not_positive += later.not_positive;
    }

    /// Among the finite values.
    pub fn lowest(&self) -> Option<f64> {
        found(self.finite_at[0]).map(|_| self.range[0])
    }

    /// Among the finite values.
    pub fn highest(&self) -> Option<f64> {
        found(self.finite_at[1]).map(|_| self.range[1])
    }

    /// The indexes of the first NaN, `+Inf` and `-Inf`, where they occur.
    pub fn non_finite_places(&self) -> impl Iterator<Item = usize> + use<> {
        self.non_finite_at.into_iter().filter_map(found)
    }

    /// The indexes that thinning keeps, unsorted.
    pub fn places(&self) -> impl Iterator<Item = usize> + use<> {
        self.finite_at.into_iter().filter_map(found).chain(self.non_finite_places())
    }

    /// How many finite values a logarithmic scale cannot show.
    pub fn not_positive(&self) -> usize {
        self.not_positive as usize
    }
}
