//! The evidence in the ranks' measures, before any of it is put into words.

pub mod bottleneck;
pub mod comparison;
pub mod deaths;
pub mod lateness;
pub mod lines;
pub mod pace;
pub mod standstill;
mod suspects;

use self::bottleneck::Bottleneck;
use self::deaths::Death;
use self::lateness::LateRank;
use self::pace::MeanStep;
use self::standstill::Hang;
use super::Job;
use super::remarks::Remark;
use super::timeline::{MIN_SPANS, Timeline};

/// The evidence from a job's ranks.
#[derive(Clone, Default)]
pub struct Evidence {
    pub pace: Option<MeanStep>,
    /// The job has enough steps to judge, on a device that the probe can time.
    pub has_timed_steps: bool,
    /// The largest first.
    pub bottlenecks: Vec<Bottleneck>,
    /// The costliest first.
    pub late: Vec<LateRank>,
    /// Seconds between the typical rank's arrival and the last one's, over all steps compared.
    pub lost_seconds: Option<f64>,
    pub hang: Option<Hang>,
    pub death: Option<Death>,
    /// The death that ended the attempt before the latest restart.
    pub earlier_death: Option<Death>,
    pub remarks: Vec<Remark>,
}

impl Evidence {
    pub fn of(job: &Job, timeline: &Timeline, hang_after: f64) -> Self {
        let mut evidence = Self { pace: MeanStep::of(timeline), ..Self::default() };
        let spans = timeline.warm().len();
        let untimed = job.ranks.iter().find_map(|one| one.status.untimed_device.clone());
        let is_comparable = spans >= MIN_SPANS && untimed.is_none();
        let found = if is_comparable { bottleneck::find(job, timeline) } else { Vec::new() };
        let may_pass = job.is_live() && spans < bottleneck::SETTLING_SPANS && !found.is_empty();
        if spans < MIN_SPANS || may_pass {
            evidence.remarks.push(Remark::TooEarly);
        } else if let Some(kind) = untimed {
            evidence.remarks.push(Remark::UntimedDevice { kind });
        } else {
            evidence.has_timed_steps = true;
            let (doubtful, certain): (Vec<_>, _) =
                found.into_iter().partition(|one| one.is_doubtful);
            evidence.bottlenecks = certain;
            lateness::find(job, timeline, &mut evidence);
            let is_open =
                |one: &Bottleneck| evidence.bottlenecks.iter().all(|own| own.work != one.work);
            let doubt = doubtful.into_iter().find(is_open);
            evidence.remarks.extend(
                doubt.map(|one| Remark::WorkWithCpuWait { work: one.work, share: one.share }),
            );
            if evidence.remarks.is_empty()
                && evidence.late.is_empty()
                && evidence.bottlenecks.is_empty()
            {
                evidence.remarks.extend(pace::one_long_step(timeline));
            }
        }
        standstill::find(job, hang_after, &mut evidence);
        deaths::find(job, hang_after, &mut evidence);
        evidence
    }

    /// The death that ended this attempt, or else the previous attempt, if a single rank caused it.
    pub fn first_failure(&self) -> Option<&Death> {
        self.death.as_ref().or(self.earlier_death.as_ref()).filter(|death| death.ranks.len() == 1)
    }
}
