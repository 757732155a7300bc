//! Where a step's time goes.

use crate::model::ranks::remarks::Remark;
use crate::model::ranks::timeline::Timeline;
use crate::model::ranks::{Phase, Phases};

const LONG_STEP_SECONDS: f64 = 2.0;
const LONG_STEP_SHARE: f64 = 0.3;

/// A mean step, after the warm-up if the job has come that far.
#[derive(Clone)]
pub struct MeanStep {
    /// The typical rank's seconds per step.
    pub phases: Phases,
    /// Each rank's seconds per step, in the order of `Job::ranks`.
    pub by_rank: Vec<Phases>,
    /// The number of steps that were averaged.
    pub steps: u64,
}

impl MeanStep {
    pub fn of(timeline: &Timeline) -> Option<Self> {
        let spans = [timeline.warm(), timeline.all()].into_iter().find(|one| !one.is_empty())?;
        let steps = timeline.steps(spans.clone());
        let by_rank = timeline.ranks().map(|rank| timeline.spent(rank, spans.clone()).per(steps));
        Some(Self { by_rank: by_rank.collect(), phases: timeline.typical(spans).per(steps), steps })
    }
}

/// One step that took much of the whole run, on all ranks alike.
pub fn one_long_step(timeline: &Timeline) -> Option<Remark> {
    let length = |span: usize| timeline.seconds(span..span + 1);
    let span = timeline.single_steps().max_by(|&a, &b| length(a).total_cmp(&length(b)))?;
    let is_notable =
        length(span) >= LONG_STEP_SECONDS.max(LONG_STEP_SHARE * timeline.seconds(timeline.warm()));
    let spent = timeline.medians[span];
    let phase = Phase::ALL.into_iter().max_by(|&a, &b| spent[a].total_cmp(&spent[b]))?;
    is_notable.then(|| Remark::OneLongStep {
        step: timeline.first_step(span),
        seconds: length(span),
        phase,
    })
}
