//! One run: its state, its curves and its participants' latest values.

use std::collections::{BTreeMap, BTreeSet};

use super::curve::Curve;
use super::names::ByName;
use super::reports::{Cell, MAX_ORIGINS, MAX_PARTICIPANTS, Reporter, RoundReports};
use super::status::{RunState, Status};
use super::timing::{RECENT_ROUNDS, Step, Timing, Verdict, median, to_microseconds};
use crate::metrics::Skips;

const MAX_METRICS: usize = 2_000;
/// Past this many values (8 MiB), the oldest rounds keep only their totals.
const MAX_OPEN_CELLS: usize = 1 << 19;
/// Past this many reports (16 MiB), the oldest rounds take no further report.
const MAX_SEALED_REPORTS: usize = 1 << 22;
/// Past this many points (64 MiB), the longest curves are thinned for good.
const MAX_POINTS: usize = 1 << 22;
const SETTLE_AFTER_CELLS: usize = 1 << 15;

#[derive(Default)]
pub struct Metric {
    pub value: Curve,
    pub min: Curve,
    pub max: Curve,
}

#[derive(Default)]
pub struct Member {
    pub newest_round: Option<i64>,
    /// Round and value, by metric.
    pub latest: BTreeMap<u16, (i64, f64)>,
    pub timing: Timing,
    pub failures: u64,
    /// Bytes by direction, as the server sees it.
    pub bytes: BTreeMap<&'static str, u64>,
}

pub struct Run {
    pub id: String,
    pub status: Status,
    /// Hides the run until its history is in, so that no half-read mean is ever scraped.
    pub loading: bool,
    /// Set by a source that gives each round's value and count itself. Reports then give only the
    /// spread and the participants' own values.
    pub has_own_aggregates: bool,
    pub last_progress_at: Option<f64>,
    pub task_failures: BTreeMap<String, u64>,
    pub errors: BTreeMap<&'static str, u64>,
    pub metrics: ByName<Metric>,
    pub members: ByName<Member>,
    pub report_counts: Curve,
    pub durations: Curve,
    /// By phase and outcome.
    pub client_counts: BTreeMap<(&'static str, &'static str), Curve>,
    pub bytes: BTreeMap<&'static str, u64>,
    /// How much longer the timed steps took than their typical participant did.
    pub wait_seconds: Option<f64>,
    pub timed_rounds: u64,
    newest_timed_round: i64,
    origins: ByName<()>,
    /// At least as many as the curves hold.
    points: usize,
    rounds: BTreeMap<i64, RoundReports>,
    /// Rounds with reports that the curves do not show yet.
    changed: BTreeSet<i64>,
    /// Rounds that still hold single values.
    open: BTreeSet<i64>,
    unsettled_cells: usize,
    open_cells: usize,
    sealed_reports: usize,
    closed_below: i64,
    skips: Skips,
}

impl Run {
    pub(super) fn new(id: String, skips: Skips) -> Self {
        Self {
            id,
            status: Status::default(),
            loading: false,
            has_own_aggregates: false,
            last_progress_at: None,
            task_failures: BTreeMap::new(),
            errors: BTreeMap::new(),
            metrics: ByName::new(MAX_METRICS),
            members: ByName::new(MAX_PARTICIPANTS),
            report_counts: Curve::default(),
            durations: Curve::default(),
            client_counts: BTreeMap::new(),
            bytes: BTreeMap::new(),
            wait_seconds: None,
            timed_rounds: 0,
            newest_timed_round: i64::MIN,
            origins: ByName::new(MAX_ORIGINS),
            points: 0,
            rounds: BTreeMap::new(),
            changed: BTreeSet::new(),
            open: BTreeSet::new(),
            unsettled_cells: 0,
            open_cells: 0,
            sealed_reports: 0,
            closed_below: i64::MIN,
            skips,
        }
    }

    pub fn source(&self) -> &'static str {
        self.skips.source()
    }

    pub fn has_ended(&self) -> bool {
        self.status.state.is_some_and(RunState::has_ended)
    }

    /// Also while its source is down, since the training may well go on.
    pub fn uses_its_machines(&self) -> bool {
        self.status.state.is_none_or(|state| state == RunState::Running)
    }

    pub fn newest_round(&self) -> Option<i64> {
        let curves =
            self.metrics.iter().map(|(_, metric)| &metric.value).chain([&self.report_counts]);
        curves.filter_map(|curve| Some(curve.last()?.0)).max()
    }

    pub(super) fn rounds_read(&self) -> usize {
        self.metrics
            .iter()
            .map(|(_, metric)| metric.value.points().len())
            .fold(self.rounds.len(), usize::max)
    }

    /// Every round with a value, ascending.
    pub fn all_rounds(&self) -> Vec<i64> {
        let mut rounds = Vec::new();
        for curve in
            self.metrics.iter().map(|(_, metric)| &metric.value).chain([&self.report_counts])
        {
            rounds.extend(curve.points().iter().map(|&(round, _)| round));
            rounds.sort();
            rounds.dedup();
        }
        rounds
    }

    pub fn typical_round_seconds(&self) -> Option<f64> {
        let recent = self.durations.points().iter().rev().take(RECENT_ROUNDS);
        let mut seconds: Vec<_> = recent.map(|&(_, seconds)| seconds).collect();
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

    /// Records the source's own value for a round. Participants' reports for it take precedence,
    /// unless the run has its own aggregates.
    pub fn set_value(&mut self, round: i64, name: &str, value: f64) {
        let Some(metric) = self.metric(name) else { return };
        self.metrics[metric].value.set(round, value);
        if self.rounds.contains_key(&round) {
            self.changed.insert(round);
        }
        self.count_points(1);
    }

    /// Makes this the metric's latest value, as when training resumes from an earlier checkpoint.
    pub fn continue_from(&mut self, round: i64, name: &str, value: f64) {
        let Some(metric) = self.metric(name) else { return };
        let curve = &mut self.metrics[metric].value;
        curve.rewind(round);
        curve.set(round, value);
        self.count_points(1);
    }

    /// Drops every metric's values from this round on.
    pub fn rewind(&mut self, round: i64) {
        self.curves_mut().for_each(|curve| curve.rewind(round));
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

    pub fn member_mut(&mut self, participant: &str) -> Option<&mut Member> {
        self.member(participant).map(|member| &mut self.members[member])
    }

    fn curves_mut(&mut self) -> impl Iterator<Item = &mut Curve> {
        let metrics =
            self.metrics.values_mut().flat_map(|Metric { value, min, max }| [value, min, max]);
        metrics
            .chain([&mut self.report_counts, &mut self.durations])
            .chain(self.client_counts.values_mut())
    }

    fn count_points(&mut self, added: usize) {
        self.points += added;
        if self.points <= MAX_POINTS {
            return;
        }
        self.curves_mut().for_each(Curve::settle);
        let held = |run: &mut Self| run.curves_mut().map(|curve| curve.points().len()).sum();
        self.points = held(self);
        if self.points > MAX_POINTS / 8 * 7 {
            self.past_limit("point_limit", MAX_POINTS, "values");
            self.curves_mut().for_each(Curve::halve);
            // Short curves cannot be halved, and must not make every later value come here.
            self.points = usize::min(held(self), MAX_POINTS / 8 * 7);
        }
    }

    /// Records what one participant reported. A later report with the same round, participant and
    /// origin replaces it.
    pub fn report<'a>(
        &mut self,
        round: i64,
        participant: &str,
        origin: &str,
        values: impl IntoIterator<Item = (&'a str, f64)>,
    ) {
        if round < self.closed_below {
            let id = &self.id;
            return self.skips.add(
                "report_limit",
                format_args!(
                    "run {id} has over {MAX_SEALED_REPORTS} reports, so its oldest rounds take no \
                     further one; write reports in the order of their rounds"
                ),
            );
        }
        let Some(reporter) = self.reporter(participant, origin) else { return };
        let mut cells = Vec::new();
        for (name, value) in values {
            let Some(metric) = self.metric(name) else { continue };
            let opens_report = cells.is_empty();
            cells.push(Cell { value, reporter, metric: metric as u16, opens_report });
        }
        if cells.is_empty() || !self.rounds.entry(round).or_default().add(&cells) {
            return;
        }
        self.changed.insert(round);
        self.open_cells += cells.len();
        self.unsettled_cells += cells.len();
        if self.unsettled_cells >= SETTLE_AFTER_CELLS {
            self.summarise_changed();
        }
    }

    pub fn has_report(&mut self, round: i64, participant: &str, origin: &str) -> bool {
        self.summarise_changed();
        let found = || {
            let reporter =
                Reporter::new(self.members.find(participant)?, self.origins.find(origin)?);
            Some(self.rounds.get(&round)?.has_report(reporter))
        };
        round < self.closed_below || found() == Some(true)
    }

    /// Records when each participant finished one step of a round that they did side by side.
    pub fn record_finishes(&mut self, round: i64, finishes: &[(&str, f64)], began_at: Option<f64>) {
        let times = finishes.iter().map(|&(_, time)| time).collect();
        let Some(step) = Step::new(times, began_at) else { return };
        self.wait_seconds = Some(to_microseconds(self.wait_seconds.unwrap_or(0.0) + step.wait()));
        self.timed_rounds += u64::from(round > self.newest_timed_round);
        self.newest_timed_round = self.newest_timed_round.max(round);
        for &(participant, time) in finishes {
            if let Some(member) = self.member_mut(participant) {
                member.timing.record(round, time, &step);
            }
        }
    }

    pub fn verdict(&self, member: &Member) -> Option<Verdict> {
        let seconds = |round| self.durations.get(round).or_else(|| self.typical_round_seconds());
        member.timing.verdict(self.newest_timed_round, seconds)
    }

    fn member(&mut self, participant: &str) -> Option<usize> {
        self.members.find_or_add(participant).or_else(|| {
            self.past_limit("participant_limit", MAX_PARTICIPANTS, "participants");
            None
        })
    }

    fn metric(&mut self, name: &str) -> Option<usize> {
        self.metrics.find_or_add(name).or_else(|| {
            self.past_limit("metric_limit", MAX_METRICS, "metrics");
            None
        })
    }

    fn reporter(&mut self, participant: &str, origin: &str) -> Option<Reporter> {
        let member = self.member(participant)?;
        let origin = self.origins.find_or_add(origin).or_else(|| {
            self.past_limit("task_limit", MAX_ORIGINS, "reporting tasks, tags or columns");
            None
        })?;
        Some(Reporter::new(member, origin))
    }

    fn past_limit(&self, reason: &'static str, limit: usize, what: &str) {
        let id = &self.id;
        self.skips
            .add(reason, format_args!("run {id} has over {limit} {what}; the rest are left out"));
    }

    /// Brings the curves up to date. Its cost depends on what changed, not on the run's length.
    pub(super) fn settle(&mut self) -> &Self {
        self.summarise_changed();
        self.curves_mut().for_each(Curve::settle);
        self
    }

    fn summarise_changed(&mut self) {
        for round in std::mem::take(&mut self.changed) {
            self.summarise(round);
        }
        self.unsettled_cells = 0;
        while self.open_cells > MAX_OPEN_CELLS
            && let Some(oldest) =
                self.open.pop_first().and_then(|round| self.rounds.get_mut(&round))
        {
            self.open_cells -= oldest.open_cells();
            self.sealed_reports -= oldest.sealed_reports();
            oldest.seal();
            self.sealed_reports += oldest.sealed_reports();
        }
        while self.sealed_reports > MAX_SEALED_REPORTS
            && let Some((round, closed)) = self.rounds.pop_first()
        {
            self.open.remove(&round);
            self.open_cells -= closed.open_cells();
            self.sealed_reports -= closed.sealed_reports();
            self.closed_below = round.saturating_add(1);
        }
    }

    fn summarise(&mut self, round: i64) {
        let Some(reports) = self.rounds.get_mut(&round) else { return };
        self.open.insert(round);
        let replaced = reports.drop_replaced();
        self.open_cells -= replaced.len();
        let values = reports.participant_values();
        for cell in &replaced {
            let latest = &mut self.members[cell.reporter.participant()].latest;
            if latest.get(&cell.metric).is_some_and(|&(newest, _)| newest == round) {
                latest.remove(&cell.metric);
            }
        }
        for cell in &values {
            let member = &mut self.members[cell.reporter.participant()];
            member.newest_round = member.newest_round.max(Some(round));
            let latest = member.latest.entry(cell.metric).or_insert((round, cell.value));
            if latest.0 <= round {
                *latest = (round, cell.value);
            }
        }
        let summaries = reports.summarise(values);
        for summary in &summaries {
            let metric = &mut self.metrics[summary.metric.into()];
            if !self.has_own_aggregates {
                metric.value.set(round, summary.mean());
            }
            metric.min.set(round, summary.min);
            metric.max.set(round, summary.max);
        }
        // A replacement may have taken a metric's only value with it.
        for cell in &replaced {
            if summaries.binary_search_by_key(&cell.metric, |summary| summary.metric).is_err() {
                let Metric { value, min, max } = &mut self.metrics[cell.metric.into()];
                let mean = (!self.has_own_aggregates).then_some(value);
                mean.into_iter().chain([min, max]).for_each(|curve| curve.remove(round));
            }
        }
        if !self.has_own_aggregates {
            self.report_counts.set(round, reports.participant_count() as f64);
        }
        self.count_points(3 * summaries.len() + 1);
    }
}
