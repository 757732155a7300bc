//! The causes of a run's waiting, each with the participant responsible and its cost.

use std::collections::BTreeMap;

use super::participant::{Lateness, MIN_ROUNDS};
use super::step::{ClientPhase, RequestFailure};
use super::{median, sorted, to_microseconds};
use crate::model::runs::{Run, RunParticipant};

/// A cause that affects the whole run is reported once it costs this share of the run's time.
const NOTABLE_SHARE: f64 = 0.15;
/// A participant that is no longer a straggler is named if it was one for this share of the
/// rounds, and has cost this share of the time.
const RECOVERED_SHARE: f64 = 0.1;
/// A straggler's second cause is named if it makes up this share of its lateness.
const SECOND_CAUSE_SHARE: f64 = 0.25;

/// Why rounds take long.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum DelayCause {
    MoreData,
    Compute,
    Download,
    Upload,
    Queued,
    Dropout,
    /// A participant is late, and the source does not say in which phase.
    Unexplained,
}

impl DelayCause {
    pub const ALL: [Self; 7] = [
        Self::MoreData,
        Self::Compute,
        Self::Download,
        Self::Upload,
        Self::Queued,
        Self::Dropout,
        Self::Unexplained,
    ];

    pub fn label(self) -> &'static str {
        ["more_data", "compute", "download", "upload", "queued", "dropout", "unexplained"]
            [self as usize]
    }
}

/// One cause, and the seconds that the run would have saved without it.
#[derive(Clone, Debug, PartialEq)]
pub struct Delay {
    pub cause: DelayCause,
    /// `None` where the cause is the whole run's.
    pub participant: Option<String>,
    pub seconds: f64,
}

impl Run {
    /// The run's duration: from its start to its end or latest progress, or else the span of its
    /// timed steps.
    pub fn seconds(&self) -> Option<f64> {
        let span = self.status.ended_at.or(self.last_progress_at).zip(self.status.started_at);
        span.map(|(to, from)| to - from).filter(|&seconds| seconds > 0.0).or(self.timing.seconds())
    }

    /// The run's delays, the costliest first.
    pub fn delays(&self) -> Vec<Delay> {
        let whole = self.seconds().unwrap_or(f64::INFINITY);
        let (mut delays, mut of_run) = (Vec::new(), BTreeMap::<DelayCause, f64>::new());
        let mut typical_examples = BTreeMap::new();
        for (id, member) in self.members.iter() {
            let own = |cause, seconds| Delay { cause, participant: Some(id.to_owned()), seconds };
            let lost = member.dropouts.as_ref().and_then(|dropouts| dropouts.seconds);
            delays.extend(lost.map(|seconds| own(DelayCause::Dropout, seconds)));
            let Some(lateness) = &member.timing.lateness else { continue };
            let was_straggler = lateness.saving >= RECOVERED_SHARE * whole
                && lateness.straggling_rounds as f64 >= RECOVERED_SHARE * self.timed_rounds as f64;
            let is_named = was_straggler || self.straggler_lag(member).is_some();
            let ratio = self.examples_ratio_with(member, &mut typical_examples);
            for (cause, seconds) in causes(lateness, ratio) {
                if is_named {
                    delays.push(own(cause, seconds));
                } else if cause != DelayCause::Unexplained && self.timed_rounds >= MIN_ROUNDS as u64
                {
                    *of_run.entry(cause).or_default() += seconds;
                }
            }
        }
        let transfers = self.timing.transfer_seconds;
        for (cause, seconds) in [
            (DelayCause::Queued, self.timing.queue_seconds),
            (DelayCause::Download, transfers[ClientPhase::Download as usize]),
            (DelayCause::Upload, transfers[ClientPhase::Upload as usize]),
        ] {
            *of_run.entry(cause).or_default() += seconds;
        }
        // A simulation's start-up can outlast its rounds, and must not hide what slows those.
        let in_rounds = self.timing.seconds().unwrap_or(whole) - self.timing.start_up_seconds;
        of_run.retain(|&cause, &mut seconds| {
            seconds > (NOTABLE_SHARE * in_rounds).max(0.0)
                || (cause == DelayCause::Queued && self.timing.crowded_out > 0)
        });
        of_run.extend(self.untimed_dropout_seconds().map(|seconds| (DelayCause::Dropout, seconds)));
        let of_run = of_run.into_iter();
        delays.extend(of_run.map(|(cause, seconds)| Delay { cause, participant: None, seconds }));
        delays.iter_mut().for_each(|delay| delay.seconds = to_microseconds(delay.seconds));
        delays.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        delays
    }

    /// A late participant's example count divided by the median, in the phase of its longest delay.
    pub fn examples_ratio(&self, member: &RunParticipant) -> Option<f64> {
        self.examples_ratio_with(member, &mut BTreeMap::new())
    }

    /// `medians` is a cache, by metric.
    fn examples_ratio_with(
        &self,
        member: &RunParticipant,
        medians: &mut BTreeMap<u16, Option<f64>>,
    ) -> Option<f64> {
        let (phase, _) = member.timing.lateness.as_ref()?.worst_step;
        let metric = self.example_count_metric(phase)?;
        let count =
            |member: &RunParticipant| Some(member.latest.get(&metric)?.1).filter(|&own| own > 0.0);
        let typical = medians.entry(metric).or_insert_with(|| {
            let counts = sorted(self.members.iter().filter_map(|(_, member)| count(member)));
            median(counts.split_last()?.1)
        });
        Some(count(member)? / (*typical)?).filter(|ratio| ratio.is_finite())
    }

    /// Failed and unanswered requests that the server counted, without saying whose they were.
    pub fn unnamed_failures(&self) -> u64 {
        let counted: f64 = self.failed_rounds().map(|(_, count)| count).sum();
        let named = self.members.iter().filter_map(|(_, member)| member.dropouts.as_ref());
        let named: u64 = named.map(|dropouts| dropouts.total()).sum();
        (counted as u64).saturating_sub(named + self.timing.excused)
    }

    /// The server's own counts of requests without a result, each with its round.
    fn failed_rounds(&self) -> impl Iterator<Item = (i64, f64)> {
        let outcomes = ["failed", RequestFailure::Timeout.label()];
        let curves = self.client_counts.iter().filter(move |((_, own), _)| outcomes.contains(own));
        curves.flat_map(|(_, curve)| curve.points().iter()).filter(|&(_, count)| count > 0.0)
    }

    /// Where requests are not timed: how much longer than the others the rounds with failures took.
    fn untimed_dropout_seconds(&self) -> Option<f64> {
        if self.wait_seconds.is_some() {
            return None;
        }
        let failed = BTreeMap::from_iter(self.failed_rounds());
        let seconds: Vec<_> =
            failed.keys().map(|&round| self.durations.get(round)).collect::<Option<_>>()?;
        seconds.first()?;
        let others = self.durations.points().iter().filter(|(own, _)| !failed.contains_key(own));
        let usual = median(&sorted(others.map(|(_, seconds)| seconds)))?;
        Some(seconds.iter().map(|own| (own - usual).max(0.0)).sum())
    }
}

/// Shares a participant's cost among its main cause and any that are nearly as large.
fn causes(lateness: &Lateness, examples_ratio: Option<f64>) -> Vec<(DelayCause, f64)> {
    let excess = lateness.excess;
    let measured = excess.total() - excess.unsplit;
    // Manta's start times are only sometimes observed, so a few measured steps stand for the rest.
    if measured < SECOND_CAUSE_SHARE * excess.total() {
        return vec![(DelayCause::Unexplained, lateness.saving)];
    }
    let mut parts = Vec::from_iter(ClientPhase::ALL.into_iter().zip(excess.parts));
    parts.retain(|&(_, seconds)| seconds >= SECOND_CAUSE_SHARE * measured);
    let named: f64 = parts.iter().map(|(_, seconds)| seconds).sum();
    let cause = |part| match part {
        ClientPhase::Download => DelayCause::Download,
        ClientPhase::Queue => DelayCause::Queued,
        ClientPhase::Compute => cause_of_long_compute(lateness, examples_ratio),
        ClientPhase::Upload => DelayCause::Upload,
    };
    parts.into_iter().map(|(part, own)| (cause(part), lateness.saving * own / named)).collect()
}

fn cause_of_long_compute(lateness: &Lateness, examples_ratio: Option<f64>) -> DelayCause {
    let Some(ratio) = examples_ratio else { return DelayCause::Compute };
    let excess = lateness.excess.parts[ClientPhase::Compute as usize];
    let from_data = lateness.typical_compute * (ratio - 1.0);
    // Inexact compute includes fixed costs, which do not grow with the data. So `from_data` is
    // then only an upper bound, and proves nothing unless it is well above the excess.
    let needed = if lateness.is_compute_exact { 0.5 } else { 0.9 };
    match from_data / excess {
        ..0.5 => DelayCause::Compute,
        explained if explained >= needed => DelayCause::MoreData,
        _ => DelayCause::Unexplained,
    }
}
