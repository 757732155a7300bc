//! A job with its evidence, its findings and its verdict.

use super::causes::{self, Case, TroubleKind};
use super::evidence::Evidence;
use super::remarks::Remark;
use super::stall::GOOD_REASON_MARGIN;
use super::timeline::{CurvePoint, Timeline};
use super::{Job, Life, Phase, Rank, RankEnding, Work};
use crate::model::finding::{Finding, Verdict};

/// A job is not called healthy if this share of a step, and `UNEXPLAINED_SECONDS`, is spent outside
/// the model.
const UNEXPLAINED_SHARE: f64 = 0.6;
const UNEXPLAINED_SECONDS: f64 = 0.02;

/// A job with what is concluded from it.
pub struct JobDiagnosis {
    pub job: Job,
    pub evidence: Evidence,
    pub verdict: Verdict,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// The kind of each finding, in the same order.
    pub kinds: Vec<TroubleKind>,
    /// One point for each span of steps.
    pub curve: Vec<CurvePoint>,
    /// The shortest time without progress, in seconds, that can count as a hang.
    pub hang_after: f64,
}

impl Job {
    pub fn judge(self, hang_after: f64) -> JobDiagnosis {
        let timeline = Timeline::of(&self.ranks);
        let mut evidence = Evidence::of(&self, &timeline, hang_after);
        let (found, remarks) = causes::find(&Case {
            job: &self,
            timeline: &timeline,
            evidence: &evidence,
            discounts_cpu_waits: true,
        });
        evidence.remarks.extend(remarks);
        let has = |kind| found.iter().any(|(own, _)| *own == kind);
        let is_abandoned =
            self.ranks.iter().any(|rank| rank.life == Life::Ended(RankEnding::Abandoned));
        if is_abandoned
            && !self.is_live()
            && ![TroubleKind::Death, TroubleKind::Hang, TroubleKind::Stop].into_iter().any(has)
        {
            evidence.remarks.push(Remark::Abandoned);
        }
        if !self.is_whole() && !has(TroubleKind::Hang) {
            evidence
                .remarks
                .push(Remark::MissingRanks { present: self.ranks.len(), world: self.world() });
        }
        // A hang or a death is the answer however young the job is, so drop the weaker remarks.
        if has(TroubleKind::Death) || has(TroubleKind::Hang) {
            evidence.remarks.retain(|remark| {
                *remark != Remark::TooEarly && remark.standstill_seconds().is_none()
            });
        }
        let is_lost =
            |rank: &&Rank| !matches!(rank.life, Life::Alive | Life::Ended(RankEnding::Exited));
        let lost = self.ranks.iter().filter(is_lost).count();
        if lost > 0 && found.is_empty() && !evidence.remarks.iter().any(Remark::is_doubt) {
            evidence.remarks.push(Remark::PartlyEnded { ranks: lost });
        }
        if found.is_empty() && evidence.remarks.is_empty() {
            evidence.remarks.extend(unexplained(&self, &evidence));
        }
        let has_timed_out = evidence.hang.as_ref().is_some_and(|hang| hang.has_timed_out);
        let is_in_doubt =
            lost > 0 || has(TroubleKind::Warning) || evidence.remarks.iter().any(Remark::is_doubt);
        let verdicts = [
            (
                Verdict::Failed,
                has(TroubleKind::Death)
                    || has_timed_out
                    || evidence.remarks.contains(&Remark::Abandoned),
            ),
            (Verdict::Hung, has(TroubleKind::Hang)),
            (Verdict::Stopped, has(TroubleKind::Stop)),
            (Verdict::Diverged, has(TroubleKind::Divergence)),
            (Verdict::Slow, has(TroubleKind::Slowdown)),
            (Verdict::Healthy, !is_in_doubt),
        ];
        let verdict =
            verdicts.into_iter().find_map(|(verdict, applies)| applies.then_some(verdict));
        let (kinds, findings) = found.into_iter().unzip();
        let curve = timeline.curve();
        JobDiagnosis {
            job: self,
            evidence,
            verdict: verdict.unwrap_or_default(),
            findings,
            kinds,
            curve,
            hang_after,
        }
    }
}

/// A remark for when most of a step is outside the model, although every cause is below its own threshold.
fn unexplained(job: &Job, evidence: &Evidence) -> Option<Remark> {
    if job.is_pipeline() {
        return None;
    }
    let phases = evidence.pace.as_ref()?.phases;
    let seconds = phases.total() - phases.of(Work::Compute);
    let share = seconds / phases.total();
    (share >= UNEXPLAINED_SHARE && seconds >= UNEXPLAINED_SECONDS)
        .then_some(Remark::Unexplained { share })
}

impl JobDiagnosis {
    pub fn remarks(&self) -> Vec<String> {
        self.evidence.remarks.iter().map(Remark::sentence).collect()
    }

    /// Whether a live job hangs, or has made no progress for longer than any usual pause.
    pub fn stands_still(&self) -> bool {
        let mut seconds = self.evidence.remarks.iter().filter_map(Remark::standstill_seconds);
        let longest = self.job.ranks.iter().map(|rank| rank.deadline(self.hang_after));
        let longest = longest.fold((GOOD_REASON_MARGIN + 1.0) * self.hang_after, f64::min);
        self.job.is_live() && (self.evidence.hang.is_some() || seconds.any(|own| own > longest))
    }

    /// The checks that could run on this job, which are all that a verdict of healthy claims.
    pub fn checked(&self) -> Vec<&'static str> {
        let (job, first) = (&self.job, &self.job.ranks[0]);
        let is_format_2 = !first.identity.measures.is_empty();
        let has_trend = first.rows.len() >= causes::MIN_SPANS_FOR_A_TREND;
        let has_losses = job.ranks.iter().any(|rank| rank.status.losses > Some(0));
        [
            ("slow ranks", job.world() > 1 && !job.is_pipeline()),
            ("pipeline stages", job.is_pipeline()),
            ("uneven steps", job.world() > 1 && !job.is_pipeline()),
            ("communication", job.world() > 1 && !job.is_pipeline()),
            ("data loading", is_format_2 || first.status.totals[Phase::Data] > 0.0),
            ("saving", true),
            ("other code", true),
            ("CPU contention", true),
            ("garbage collection", is_format_2),
            ("recompiling", is_format_2),
            ("slowing down", has_trend),
            ("memory growth", is_format_2 && has_trend),
            ("NaN losses", has_losses),
        ]
        .into_iter()
        .filter_map(|(name, was_checked)| was_checked.then_some(name))
        .collect()
    }
}
