//! Where a step's time goes.

use crate::model::ranks::Phases;
use crate::model::ranks::timeline::Timeline;

/// A mean step, after the warm-up if the job has come that far.
#[derive(Clone)]
pub struct Pace {
    /// The typical rank's.
    pub phases: Phases,
    /// Each rank's, in the job's order.
    pub by_rank: Vec<Phases>,
    /// How many steps that is the mean of.
    pub steps: u64,
}

impl Pace {
    pub fn of(timeline: &Timeline) -> Option<Self> {
        let spans = [timeline.warm(), timeline.all()].into_iter().find(|one| !one.is_empty())?;
        let steps = timeline.steps(spans.clone());
        let by_rank = timeline.ranks().map(|rank| timeline.spent(rank, spans.clone()).per(steps));
        Some(Self { by_rank: by_rank.collect(), phases: timeline.typical(spans).per(steps), steps })
    }
}
