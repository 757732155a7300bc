//! The report that `why` gives on a run, from any source. These structs define its JSON.

use serde::{Serialize, Serializer};

use crate::model::finding::{Finding, Verdict};
use crate::model::ranks::{Phases, SaveInterval, TimeUse, Uses};
use crate::model::runs::{Delay, DelayCause, Split, median};

/// The cause given to a straggler whose machine looks no different from its peers'.
pub const UNEXPLAINED: &str = "unexplained";
/// The cause given to a straggler that cannot be matched to one scraped machine.
pub const UNMATCHED: &str = "unmatched";

/// The report of `why` on a run. An unknown figure is `None`.
#[derive(Default, Serialize)]
pub struct Account {
    pub run: String,
    pub name: String,
    pub has_ended: bool,
    pub verdict: Verdict,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// The checks that were made. A verdict of healthy claims no more than these.
    pub checked: Vec<String>,
    pub timed_rounds: Option<u64>,
    pub round_seconds: Option<f64>,
    pub run_seconds: Option<f64>,
    pub wait_seconds: Option<f64>,
    pub participants: Option<u64>,
    pub unmatched_participants: Option<u64>,
    /// The seconds of the run that the energy and GPU-hour figures cover.
    pub counted_seconds: Option<f64>,
    pub gpu_energy_joules: Option<f64>,
    pub gpu_energy_joules_per_round: Option<f64>,
    pub gpu_hours: Option<f64>,
    pub waiting_gpu_hours: Option<f64>,
    /// The costliest first.
    pub stragglers: Vec<Straggler>,
    /// The typical participant's seconds in a round.
    #[serde(skip_serializing_if = "Split::is_empty")]
    pub typical_seconds: Split,
    /// Participants with failed requests, the costliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropouts: Vec<Dropout>,
    /// Each timed participant's name and seconds in a round, the slowest first.
    #[serde(skip)]
    pub splits: Vec<(String, Split)>,
    #[serde(skip)]
    pub delays: Vec<Delay>,
    /// Requests without a result for which the source names nobody.
    #[serde(skip)]
    pub unnamed_failures: u64,
    /// Requests that timed out in the queue for a shared worker.
    #[serde(skip)]
    pub crowded_out: u64,
    /// Rounds in which each participant's time was split into its parts.
    #[serde(skip)]
    pub split_rounds: u64,
    /// The part of the rounds' time in which the server had no request out.
    #[serde(skip)]
    pub server_share: Option<f64>,
    #[serde(skip)]
    pub has_non_finite_participant: bool,
    #[serde(skip)]
    pub is_flower: bool,
    /// The typical rank's seconds per step. This and the fields down to `first_failure` are for
    /// jobs with ranks.
    pub phases: Option<Phases>,
    /// Each rank's seconds per step, by its number.
    #[serde(serialize_with = "as_map")]
    pub rank_phases: Vec<(u32, Phases)>,
    /// Seconds by use over all attempts, and the share of them in steps that were kept.
    pub time: Option<Uses>,
    pub goodput: Option<f64>,
    /// How often to save, given the failures so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub save_every: Option<SaveInterval>,
    #[serde(skip)]
    pub time_use: Option<TimeUse>,
    pub bottleneck: Option<&'static str>,
    pub hang: Option<HangSummary>,
    pub first_failure: Option<FirstFailure>,
    /// Observations that blame nobody, and what the evidence cannot tell, as sentences.
    pub remarks: Vec<String>,
    /// Set if the account comes from a manager alone, which knows nothing of the machines.
    #[serde(skip)]
    pub is_timing_only: bool,
    /// Set for a job whose ranks on several machines were joined by the Prometheus rules.
    #[serde(skip)]
    pub is_joined_job: bool,
}

impl Account {
    pub(super) fn set_splits(&mut self, mut splits: Vec<(String, Split)>) {
        let total = |split: Split| split.known().map(|(_, seconds)| seconds).sum::<f64>();
        splits.retain(|(_, split)| !split.is_empty());
        splits.sort_by(|a, b| total(b.1).total_cmp(&total(a.1)).then(a.0.cmp(&b.0)));
        self.typical_seconds = Split::from_fn(|part| {
            let mut all = Vec::from_iter(splits.iter().filter_map(|(_, split)| split[part]));
            all.sort_by(f64::total_cmp);
            // Leave out the longest, as in each round, so that with two participants the slow one
            // is not the baseline.
            median(&all[..all.len().saturating_sub(1)]).or(median(&all))
        });
        self.splits = splits;
    }

    pub(super) fn delays_of(&self, straggler: &Straggler) -> impl Iterator<Item = &Delay> {
        self.delays.iter().filter(|delay| {
            delay.cause != DelayCause::Dropout
                && delay.participant.as_ref() == Some(&straggler.participant)
        })
    }

    /// These seconds as a share of the run's time. NaN if either is unknown.
    pub(super) fn share(&self, seconds: Option<f64>) -> f64 {
        seconds.zip(self.run_seconds).map_or(f64::NAN, |(own, all)| own / all)
    }
}

fn as_map<S: Serializer>(pairs: &[(u32, Phases)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(pairs.iter().map(|(rank, phases)| (rank.to_string(), phases)))
}

/// A participant that keeps the others waiting.
#[derive(Default, Serialize)]
pub struct Straggler {
    pub participant: String,
    /// The display name: the participant's own name, a host name that no other has, or its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub hostname: Option<String>,
    pub lag_seconds: f64,
    /// Empty if Prometheus did not watch the run while it was live.
    pub causes: Vec<String>,
    pub has_recovered: bool,
    pub timed_rounds: Option<u64>,
    pub finished_last: Option<u64>,
    pub waited_for_seconds: Option<f64>,
    /// The straggler's mean seconds in each phase of a recent round.
    #[serde(skip_serializing_if = "Split::is_empty")]
    pub seconds: Split,
    /// The straggler's count of examples, divided by the typical participant's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub examples_ratio: Option<f64>,
    /// A rank's GPU: its UUID, or else CUDA's number for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<String>,
}

/// A participant whose requests brought no result.
#[derive(Serialize)]
pub struct Dropout {
    pub participant: String,
    pub name: String,
    pub errors: u64,
    pub timeouts: u64,
    pub unavailable: u64,
    /// How long the run waited for them.
    pub seconds: Option<f64>,
    /// The text of its last error.
    pub error: Option<String>,
}

impl Dropout {
    pub fn new(id: &str, name: String, counts: [u64; 3], seconds: Option<f64>) -> Self {
        let [errors, timeouts, unavailable] = counts;
        Self { participant: id.into(), name, errors, timeouts, unavailable, seconds, error: None }
    }
}

/// A job in which no rank makes progress.
#[derive(Default, Serialize)]
pub struct HangSummary {
    /// The ranks that have not arrived. Empty where the evidence cannot tell.
    pub participants: Vec<String>,
    /// The host of the first of those ranks. The step, the line and the stack are also that rank's.
    pub hostname: Option<String>,
    pub step: u64,
    pub seconds: f64,
    /// The innermost frame of the job's own code.
    pub line: Option<String>,
    /// The stack trace, with the innermost frame last.
    pub stack: Vec<String>,
}

/// The rank whose end brought the job down.
#[derive(Serialize)]
pub struct FirstFailure {
    pub participant: String,
    pub step: u64,
}

impl Straggler {
    pub fn label(&self) -> &str {
        self.name.as_ref().or(self.hostname.as_ref()).unwrap_or(&self.participant)
    }

    /// Seconds that the others lost to it.
    pub fn cost(&self) -> f64 {
        self.waited_for_seconds.unwrap_or(0.0)
    }
}
