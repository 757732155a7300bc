//! One run: its state, its curves and its participants' latest values.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::balance::{Reason, ValueTally};
use super::curve::Curve;
use super::history::RoundHistory;
use super::intake::Intake;
use super::names::ByName;
use super::omissions::{MAX_VALUES, METRIC_LIMIT, Omissions};
use super::params::Params;
use super::points::Point;
use super::recording::Repeats;
use super::reports::MAX_PARTICIPANTS;
use super::status::{RunState, RunStatus};
use super::timing::{Dropouts, RECENT_ROUNDS, RunTiming, Timing, median, to_microseconds};
use crate::metrics::Skips;
use crate::model::ranks::JobDiagnosis;

const MAX_METRICS: usize = 2_000;

/// A metric's curve, and its spread among participants or among one round's several values.
#[derive(Clone, Default)]
pub struct Metric {
    pub value: Curve,
    pub min: Curve,
    pub max: Curve,
    /// The plain mean over participants, where `value` is the source's own aggregate.
    pub mean: Curve,
    /// The mean weighted by participants' counts of examples, where they give those.
    pub weighted_mean: Curve,
    /// `value` is the plain mean, even in a run that has its own aggregates.
    pub is_averaged: bool,
}

/// A participant within one run.
#[derive(Clone, Default)]
pub struct RunParticipant {
    /// The name that the participant gives itself, such as its partition. Empty if it gives none.
    pub name: String,
    pub newest_round: Option<i64>,
    /// Round and value, by metric.
    pub latest: BTreeMap<u16, (i64, f64)>,
    pub timing: Timing,
    pub dropouts: Option<Box<Dropouts>>,
    /// Bytes by direction, as the server sees it.
    pub bytes: BTreeMap<&'static str, u64>,
}

impl RunParticipant {
    pub fn failures(&self) -> u64 {
        self.dropouts.as_ref().map_or(0, |dropouts| dropouts.total())
    }
}

/// One training run, whatever its source.
#[derive(Clone)]
pub struct Run {
    /// Unique among all sources' runs.
    pub id: String,
    /// Which of the store's feeds it belongs to, and so which roster lists its participants.
    pub feed: usize,
    pub status: RunStatus,
    pub params: Arc<Params>,
    /// Set for a PyTorch job, whose participants are its ranks.
    pub ranks: Option<Arc<JobDiagnosis>>,
    /// Hides the run until its history has loaded, so that no partial mean is ever scraped.
    pub loading: bool,
    /// Set by a source that gives each round's value and count itself. Reports then give only the
    /// spread and the participants' own values.
    pub has_own_aggregates: bool,
    /// Set for a run from a table, whose columns may mean anything. Other formats may be Trainer's.
    pub is_table: bool,
    /// Set if the log calls its steps rounds, as a federated run's does.
    pub says_rounds: bool,
    /// Set for a run that is read from files. Only such a run reports its [`Self::balance`].
    pub is_log: bool,
    /// How a second value for a metric's newest round is handled.
    pub repeats: Repeats,
    pub omissions: Omissions,
    pub last_progress_at: Option<f64>,
    pub task_failures: BTreeMap<String, u64>,
    pub errors: BTreeMap<&'static str, u64>,
    pub metrics: ByName<Metric>,
    pub members: ByName<RunParticipant>,
    /// Each participant's values in each round.
    pub history: RoundHistory,
    /// The newest round, for a run that also has curves by other steps.
    pub stated_round: Option<i64>,
    pub report_counts: Curve,
    pub durations: Curve,
    /// When each round was logged, in Unix seconds, where the source says.
    pub times: Curve,
    /// By phase and outcome.
    pub client_counts: BTreeMap<(&'static str, &'static str), Curve>,
    pub bytes: BTreeMap<&'static str, u64>,
    /// Bytes in each round by direction, as the server sees it.
    pub round_bytes: BTreeMap<&'static str, Curve>,
    /// How much longer the timed steps took than their typical participant did.
    pub wait_seconds: Option<f64>,
    pub timed_rounds: u64,
    pub timing: RunTiming,
    /// The counts of participants' reported values, and of values set aside before they reached a curve.
    pub(super) outside_curves: ValueTally,
    /// The combined balance, for a run that was merged from several logs.
    pub(super) joined_balance: Option<Box<ValueTally>>,
    pub(super) max_values: usize,
    /// How many more points may be added before the run's size has to be counted.
    pub(super) points_until_count: usize,
    pub(super) intake: Intake,
    pub(super) skips: Skips,
}

impl Run {
    /// A run outside the store, which a reader fills at its own pace and then hands to
    /// [`super::Feed::publish`]. Until then, `name` stands for it in messages.
    pub fn draft(name: String, skips: Skips) -> Self {
        Self::new(name, 0, skips)
    }

    /// A copy to read from. It shares the curves' memory.
    pub fn settled_copy(&mut self) -> Self {
        self.settle();
        let intake = std::mem::take(&mut self.intake);
        let copy = self.clone();
        self.intake = intake;
        copy
    }

    pub(super) fn new(id: String, feed: usize, skips: Skips) -> Self {
        Self {
            id,
            feed,
            status: RunStatus::default(),
            params: Arc::default(),
            ranks: None,
            loading: false,
            has_own_aggregates: false,
            is_table: false,
            is_log: false,
            says_rounds: false,
            repeats: Repeats::default(),
            outside_curves: ValueTally::default(),
            joined_balance: None,
            omissions: Omissions::default(),
            last_progress_at: None,
            task_failures: BTreeMap::new(),
            errors: BTreeMap::new(),
            metrics: ByName::new(MAX_METRICS),
            members: ByName::new(MAX_PARTICIPANTS),
            history: RoundHistory::default(),
            stated_round: None,
            report_counts: Curve::default(),
            durations: Curve::default(),
            times: Curve::default(),
            client_counts: BTreeMap::new(),
            bytes: BTreeMap::new(),
            round_bytes: BTreeMap::new(),
            wait_seconds: None,
            timed_rounds: 0,
            timing: RunTiming::default(),
            max_values: MAX_VALUES,
            points_until_count: MAX_VALUES,
            intake: Intake::default(),
            skips,
        }
    }

    /// Adds a hyperparameter, and counts one that the limit leaves out.
    pub fn add_param(&mut self, name: &str, value: super::Param) {
        let most = super::MAX_PARAMS;
        if self.params.len() >= most {
            let problem = format!("has over {most} hyperparameters; the rest are left out");
            self.skips.add("param_limit", format_args!("{} {problem}", self.id));
        }
        value.add_to(Arc::make_mut(&mut self.params), name);
    }

    pub fn source(&self) -> &'static str {
        self.skips.source()
    }

    /// The id without the `source:` prefix, which is added when two runs have the same id.
    pub fn own_id(&self) -> &str {
        let rest = self.id.strip_prefix(self.source()).and_then(|rest| rest.strip_prefix(':'));
        rest.unwrap_or(&self.id)
    }

    /// Whether to say "rounds" for this run, and not "steps".
    pub fn counts_rounds(&self) -> bool {
        self.says_rounds || (!self.is_table && (self.members.len() > 0 || self.has_own_aggregates))
    }

    pub fn has_ended(&self) -> bool {
        self.status.state.is_some_and(RunState::has_ended)
    }

    /// Whether the run is running, or may be: training can go on while its source is down.
    pub fn uses_its_machines(&self) -> bool {
        self.status.state.is_none_or(|state| state == RunState::Running)
    }

    /// A metric's values.
    pub fn curve(&self, name: &str) -> Option<&Curve> {
        Some(&self.metrics[self.metrics.find(name)?].value)
    }

    pub fn newest_round(&self) -> Option<i64> {
        let curves =
            self.metrics.iter().map(|(_, metric)| &metric.value).chain([&self.report_counts]);
        self.stated_round.or_else(|| curves.filter_map(|curve| Some(curve.last()?.0)).max())
    }

    pub(super) fn rounds_read(&self) -> usize {
        self.metrics
            .iter()
            .map(|(_, metric)| metric.value.points().len())
            .fold(self.intake.rounds(), usize::max)
    }

    /// Every round with a value, ascending.
    pub fn all_rounds(&self) -> Vec<i64> {
        let mut rounds = Vec::new();
        for curve in
            self.metrics.iter().map(|(_, metric)| &metric.value).chain([&self.report_counts])
        {
            rounds.extend(curve.points().iter().map(|(round, _)| round));
            rounds.sort();
            rounds.dedup();
        }
        rounds
    }

    pub fn typical_round_seconds(&self) -> Option<f64> {
        let recent = self.durations.points().iter().rev().take(RECENT_ROUNDS);
        let mut seconds: Vec<_> = recent.map(|(_, seconds)| seconds).collect();
        seconds.sort_unstable_by(f64::total_cmp);
        median(&seconds)
    }

    pub fn note_progress(&mut self, time: f64) {
        self.last_progress_at = Some(self.last_progress_at.map_or(time, |last| last.max(time)));
    }

    pub fn set_duration(&mut self, round: i64, seconds: f64) {
        self.durations.set(round, to_microseconds(seconds));
        self.count_points(1);
    }

    /// Records many values of one metric, in ascending rounds, for a run without participants.
    pub fn add_points(&mut self, metric: usize, points: &[Point]) {
        let repeats = self.repeats_of(metric);
        self.metrics[metric].value.record_all(points, repeats);
        self.count_points(points.len());
    }

    /// Records when a round was logged, in Unix seconds. Once for each round is enough.
    pub fn set_time(&mut self, round: i64, time: f64) {
        self.times.set(round, time);
        self.count_points(1);
    }

    /// Records the source's own value for a round. Participants' reports for it take precedence,
    /// unless the run has its own aggregates.
    pub fn set_value(&mut self, round: i64, name: &str, value: f64) {
        match self.metric(name) {
            Some(metric) => self.record(metric, round, value, self.repeats_of(metric)),
            None => self.set_aside(Reason::Limit, 1),
        }
    }

    /// Like [`Self::set_value`], for a metric given by its number.
    pub fn record(&mut self, metric: usize, round: i64, value: f64, repeats: Repeats) {
        self.metrics[metric].value.record(round, value, repeats);
        self.intake.note_change(round);
        self.count_points(1);
    }

    /// How a metric's repeated values are handled. `epoch` is never averaged: a step between two
    /// epochs can be logged with either, and their mean is neither.
    pub fn repeats_of(&self, metric: usize) -> Repeats {
        match self.members.len() > 0 || self.metrics.name(metric).ends_with("epoch") {
            true => Repeats::Replace,
            false => self.repeats,
        }
    }

    /// A copy for display, with the fixes that need the whole log: steps for values that came
    /// without one, the extremes of rounds with several values, and the NaN losses that Trainer
    /// logs as 0.
    pub fn shown_copy(&mut self) -> Self {
        let mut copy = self.settled_copy();
        for metric in copy.metrics.values_mut() {
            if let Some(extremes) = metric.value.finish_recording()
                && metric.min.last().is_none()
            {
                (metric.min, metric.max) = extremes;
            }
        }
        copy.restore_filtered_losses();
        copy
    }

    /// The same run with other names for its metrics. `None` if two would get one name.
    pub fn renamed(&self, new_name: impl Fn(&str) -> String) -> Option<Self> {
        let mut run = Self { metrics: ByName::new(MAX_METRICS), ..self.clone() };
        for (name, metric) in self.metrics.iter() {
            let number = run.metrics.find_or_add(&new_name(name))?;
            run.metrics[number] = metric.clone();
        }
        (run.metrics.len() == self.metrics.len()).then_some(run)
    }

    /// Keeps a second measurement of a round beside the first, in the metric `repeated/NAME`. A third
    /// goes to `repeated_2/NAME`, and so on. The same number in 32 bits is no further measurement.
    pub fn keep_repeated(&mut self, round: i64, name: &str, value: f64) {
        for number in 1.. {
            let suffix = if number == 1 { String::new() } else { format!("_{number}") };
            let name = format!("repeated{suffix}/{name}");
            match self.curve(&name).and_then(|curve| curve.get(round)) {
                None => return self.set_value(round, &name, value),
                Some(known)
                    if f64::from(known as f32) == value || known.to_bits() == value.to_bits() =>
                {
                    return self.set_value(round, &name, known);
                }
                Some(_) => {}
            }
        }
    }

    pub fn count_clients(
        &mut self,
        round: i64,
        phase: &'static str,
        outcome: &'static str,
        count: f64,
    ) {
        self.client_counts.entry((phase, outcome)).or_default().set(round, count);
        self.count_points(1);
    }

    /// Adds to what the server sent to a participant in a round, or received from it.
    pub fn count_bytes(
        &mut self,
        round: i64,
        participant: &str,
        direction: &'static str,
        bytes: u64,
    ) {
        if let Some(member) = self.member_mut(participant) {
            let total = member.bytes.entry(direction).or_default();
            *total = total.saturating_add(bytes);
        }
        let curve = self.round_bytes.entry(direction).or_default();
        curve.set(round, curve.get(round).unwrap_or(0.0) + bytes as f64);
        self.count_points(1);
    }

    pub fn member_mut(&mut self, participant: &str) -> Option<&mut RunParticipant> {
        self.member(participant).map(|member| &mut self.members[member])
    }

    pub(super) fn curves_mut(&mut self) -> impl Iterator<Item = &mut Curve> {
        let metrics = self.metrics.values_mut().flat_map(
            |Metric { value, min, max, mean, weighted_mean, .. }| {
                [value, min, max, mean, weighted_mean]
            },
        );
        metrics
            .chain([&mut self.report_counts, &mut self.durations, &mut self.times])
            .chain(self.client_counts.values_mut())
            .chain(self.round_bytes.values_mut())
    }

    pub(super) fn member(&mut self, participant: &str) -> Option<usize> {
        self.members.find_or_add(participant).or_else(|| {
            self.past_limit("participant_limit", MAX_PARTICIPANTS, "participants");
            None
        })
    }

    /// The number of a metric, which is added if it is new. `None` past the limit.
    pub fn metric(&mut self, name: &str) -> Option<usize> {
        self.metrics.find_or_add(name).or_else(|| {
            self.past_limit(METRIC_LIMIT, MAX_METRICS, "metrics");
            None
        })
    }
}
