//! What `why` says about a run, wherever it was learnt. This is the shape of its JSON.

use serde::{Serialize, Serializer};

use crate::model::finding::{Finding, Verdict};
use crate::model::ranks::Phases;

pub const UNEXPLAINED: &str = "unexplained";
pub const UNMATCHED: &str = "unmatched";

/// What `why` says about a run. An unknown figure is `None`.
#[derive(Default, Serialize)]
pub struct Account {
    pub run: String,
    pub name: String,
    pub has_ended: bool,
    pub verdict: Verdict,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// What was looked for. A verdict of healthy claims no more.
    pub checked: Vec<String>,
    pub timed_rounds: Option<u64>,
    pub round_seconds: Option<f64>,
    pub run_seconds: Option<f64>,
    pub wait_seconds: Option<f64>,
    pub participants: Option<u64>,
    pub unmatched_participants: Option<u64>,
    /// How much of the run the costs cover.
    pub counted_seconds: Option<f64>,
    pub gpu_energy_joules: Option<f64>,
    pub gpu_energy_joules_per_round: Option<f64>,
    pub gpu_hours: Option<f64>,
    pub waiting_gpu_hours: Option<f64>,
    /// The costliest first.
    pub stragglers: Vec<Straggler>,
    /// The rest is for a job with ranks. Seconds a step, for the typical one.
    pub phases: Option<Phases>,
    /// The same for each rank, by its number.
    #[serde(serialize_with = "as_map")]
    pub rank_phases: Vec<(u32, Phases)>,
    pub bottleneck: Option<&'static str>,
    pub hang: Option<Hang>,
    pub first_failure: Option<FirstFailure>,
    /// Sentences on what accuses nobody, and on what the evidence cannot tell.
    pub remarks: Vec<String>,
    /// Set if it comes from a manager alone, which knows nothing of the machines.
    #[serde(skip)]
    pub is_timing_only: bool,
    /// Set if it is a job whose ranks Prometheus has joined.
    #[serde(skip)]
    pub is_joined_job: bool,
}

fn as_map<S: Serializer>(pairs: &[(u32, Phases)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(pairs.iter().map(|(rank, phases)| (rank.to_string(), phases)))
}

/// A participant that keeps the others waiting.
#[derive(Default, Serialize)]
pub struct Straggler {
    pub participant: String,
    pub hostname: Option<String>,
    pub lag_seconds: f64,
    /// Empty if Prometheus did not watch the run while it was live.
    pub causes: Vec<String>,
    pub has_recovered: bool,
    pub timed_rounds: Option<u64>,
    pub finished_last: Option<u64>,
    pub waited_for_seconds: Option<f64>,
    /// A rank's GPU: its UUID, or else CUDA's number for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<String>,
}

/// A job in which no rank moves.
#[derive(Default, Serialize)]
pub struct Hang {
    /// The ranks that have not arrived. Empty where the evidence cannot tell.
    pub participants: Vec<String>,
    /// This and the rest are the first one's.
    pub hostname: Option<String>,
    pub step: u64,
    pub seconds: f64,
    /// The innermost frame of the job's own code.
    pub line: Option<String>,
    /// With the innermost frame last.
    pub stack: Vec<String>,
}

/// The rank whose end brought the job down.
#[derive(Serialize)]
pub struct FirstFailure {
    pub participant: String,
    pub step: u64,
}

impl Straggler {
    /// Seconds that the others lost to it.
    pub fn cost(&self) -> f64 {
        self.waited_for_seconds.unwrap_or(0.0)
    }
}
