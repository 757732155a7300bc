//! The ranks side by side, over the steps that all of them have a row for.
//!
//! Only durations are compared, and by the number of the step, so the machines' clocks do not matter.

use std::ops::Range;

use super::{Phase, Phases, Rank, Reading, StepRow};

/// The first steps are not judged, since imports, compiling and starting workers make them slow and uneven.
pub const WARM_UP_STEPS: u64 = 3;
/// Fewer spans after the warm-up show nothing for certain.
pub const MIN_SPANS: usize = 6;

/// The ranks' measures, cut into spans. A *span* is the steps between two rows that all ranks have:
/// a single step for recent rows, and many steps for old ones.
pub struct Timeline {
    /// Steps done at each edge of a span.
    edges: Vec<u64>,
    /// By rank, the index in its rows of each edge after the first.
    places: Vec<Vec<u16>>,
    rows: Vec<std::sync::Arc<[StepRow]>>,
    /// By span, each phase's lower median over the ranks.
    pub medians: Vec<Phases>,
}

impl Timeline {
    pub fn of(ranks: &[Rank]) -> Self {
        let place =
            |rank: &Rank, steps| rank.rows.binary_search_by_key(&steps, |row| row.steps).ok();
        let first = ranks.first().map_or(&[][..], |rank| &rank.rows);
        let mut shared: Vec<_> = first.iter().map(|row| row.steps).collect();
        ranks.iter().for_each(|rank| shared.retain(|&steps| place(rank, steps).is_some()));
        let places_of =
            |rank| shared.iter().filter_map(|&steps| Some(place(rank, steps)? as u16)).collect();
        let mut timeline = Self {
            places: ranks.iter().map(places_of).collect(),
            edges: [0].into_iter().chain(shared).collect(),
            rows: ranks.iter().map(|rank| rank.rows.clone()).collect(),
            medians: Vec::new(),
        };
        timeline.medians = timeline.all().map(|span| timeline.median(span..span + 1)).collect();
        timeline
    }

    pub fn ranks(&self) -> Range<usize> {
        0..self.rows.len()
    }

    pub fn all(&self) -> Range<usize> {
        0..self.edges.len() - 1
    }

    /// The spans after the warm-up.
    pub fn warm(&self) -> Range<usize> {
        let end = self.all().end;
        self.edges.partition_point(|&steps| steps < WARM_UP_STEPS).min(end)..end
    }

    /// The number of a span's first step.
    pub fn first_step(&self, span: usize) -> u64 {
        self.edges[span]
    }

    pub fn steps(&self, spans: Range<usize>) -> u64 {
        self.edges[spans.end] - self.edges[spans.start]
    }

    /// The row at a span's edge, for the rank with this index in the job. `None` before the first step.
    fn row(&self, rank: usize, edge: usize) -> Option<&StepRow> {
        Some(&self.rows[rank][usize::from(self.places[rank][edge.checked_sub(1)?])])
    }

    pub fn spent(&self, rank: usize, spans: Range<usize>) -> Phases {
        let totals = |edge| self.row(rank, edge).map(|row| row.totals).unwrap_or_default();
        totals(spans.end) - totals(spans.start)
    }

    /// A reading's value at the start of a span.
    pub fn reading(&self, rank: usize, reading: Reading, span: usize) -> f64 {
        self.row(rank, span).map_or(0.0, |row| row[reading])
    }

    pub fn rise(&self, rank: usize, reading: Reading, spans: Range<usize>) -> f64 {
        (self.reading(rank, reading, spans.end) - self.reading(rank, reading, spans.start)).max(0.0)
    }

    /// The seconds that a rank did not wait for others.
    pub fn work(&self, rank: usize, spans: Range<usize>) -> f64 {
        let spent = self.spent(rank, spans);
        spent.total() - spent[Phase::Waiting]
    }

    /// The latest spans after the warm-up that are one step each. Longer spans average out delays
    /// that hit a different rank in each step.
    pub fn single_steps(&self) -> Range<usize> {
        let warm = self.warm();
        let count = warm.clone().rev().take_while(|&span| self.steps(span..span + 1) == 1).count();
        warm.end - count..warm.end
    }

    /// How much sooner a span would end if each rank were spared `seconds` of its work.
    pub fn saving(&self, span: usize, seconds: impl Fn(usize) -> f64) -> f64 {
        let (mut last, mut last_if_spared) = (0.0_f64, 0.0_f64);
        for rank in self.ranks() {
            let work = self.work(rank, span..span + 1);
            (last, last_if_spared) = (last.max(work), last_if_spared.max(work - seconds(rank)));
        }
        last - last_if_spared
    }

    pub fn median(&self, spans: Range<usize>) -> Phases {
        let each: Vec<_> = self.ranks().map(|rank| self.spent(rank, spans.clone())).collect();
        Phases(std::array::from_fn(|phase| {
            nth(each.iter().map(|own| own.0[phase]), (each.len() - 1) / 2)
        }))
    }

    /// The phases of the rank with the median wait (the upper median). Unlike per-phase medians,
    /// they add up to a whole step.
    pub fn typical(&self, spans: Range<usize>) -> Phases {
        let mut each: Vec<_> = self.ranks().map(|rank| self.spent(rank, spans.clone())).collect();
        let middle = each.len() / 2;
        *each
            .select_nth_unstable_by(middle, |a, b| a[Phase::Waiting].total_cmp(&b[Phase::Waiting]))
            .1
    }

    /// The duration of these spans, which is nearly the same on every rank.
    pub fn seconds(&self, spans: Range<usize>) -> f64 {
        self.spent(0, spans).total()
    }

    pub fn curve(&self) -> Vec<CurvePoint> {
        let point = |span: usize| {
            let steps = self.steps(span..span + 1);
            let each = self
                .ranks()
                .map(|rank| self.spent(rank, span..span + 1).with_evaluation_in_other());
            let highest =
                each.reduce(|a, b| Phases(std::array::from_fn(|at| a.0[at].max(b.0[at]))));
            CurvePoint {
                step: self.edges[span + 1] - 1,
                median: self.medians[span].per(steps),
                highest: highest.unwrap_or_default().per(steps),
                seconds: self.seconds(span..span + 1) / steps as f64,
            }
        };
        self.all().map(point).collect()
    }
}

/// One span of a job's steps. Times are seconds per step.
#[derive(Clone, Copy)]
pub struct CurvePoint {
    /// The number of the span's last step.
    pub step: u64,
    /// Each phase's median over the ranks.
    pub median: Phases,
    pub highest: Phases,
    pub seconds: f64,
}

/// The value at this index in sorted order.
pub fn nth(values: impl Iterator<Item = f64>, place: usize) -> f64 {
    *Vec::from_iter(values).select_nth_unstable_by(place, f64::total_cmp).1
}

/// The lower median, or 0 if there are no values.
pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.len().checked_sub(1).map_or(0.0, |last| nth(values.into_iter(), last / 2))
}

/// Whether a delay takes at least `share` of the time throughout, and not through one long pause.
/// Each pair in `held` is a span's seconds of delay and the span's length.
pub fn persists(held: &[(f64, f64)], share: f64) -> bool {
    let excess = |spans: &[(f64, f64)], share: f64| {
        spans.iter().map(|(own, all)| own - share * all).sum::<f64>()
    };
    let worst = held.chunks(1).map(|span| excess(span, share)).fold(0.0, f64::max);
    let quarters = (0..4).map(|at| &held[at * held.len() / 4..(at + 1) * held.len() / 4]);
    excess(held, share) > worst
        && quarters.filter(|part| excess(part, share / 2.0) > 0.0).count() >= 3
}
