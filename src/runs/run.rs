//! One run: its state, its curves and its participants' latest values.

use std::collections::{BTreeMap, BTreeSet};

use super::curve::Curve;
use super::names::ByName;
use super::reports::{Cell, RoundReports};
use crate::metrics::Skips;

const MAX_METRICS: usize = 2_000;
const MAX_PARTICIPANTS: usize = 100_000;
const MAX_ORIGINS: usize = 256;
/// Past this many values (8 MiB), the oldest rounds keep only their totals.
const MAX_OPEN_CELLS: usize = 1 << 19;
/// Past this many reports (16 MiB), the oldest rounds take no further report.
const MAX_SEALED_REPORTS: usize = 1 << 22;
const SETTLE_AFTER_CELLS: usize = 1 << 15;
const RECENT_ROUNDS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunState {
    Pending,
    Running,
    Paused,
    Completed,
    Stopped,
    Failed,
}

impl RunState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Stopped | Self::Failed)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        }
    }
}

/// What the source says about the run as a whole. Times are Unix seconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub name: String,
    pub state: Option<RunState>,
    pub stop_reason: &'static str,
    pub started_at: Option<f64>,
    pub ended_at: Option<f64>,
    pub planned_rounds: Option<u64>,
}

#[derive(Default)]
pub struct Metric {
    pub value: Curve,
    pub min: Curve,
    pub max: Curve,
}

#[derive(Default)]
pub struct Member {
    origins: Vec<String>,
    pub newest_round: Option<u64>,
    /// Round and value, by metric.
    pub latest: BTreeMap<u16, (u64, f64)>,
    /// Round and seconds behind the median.
    pub lag: Option<(u64, f64)>,
}

pub struct Run {
    pub id: String,
    pub status: Status,
    /// Hides the run until its history is in, so that no half-read mean is ever scraped.
    pub loading: bool,
    pub last_progress_at: Option<f64>,
    pub task_failures: BTreeMap<String, u64>,
    pub errors: BTreeMap<&'static str, u64>,
    pub metrics: ByName<Metric>,
    pub members: ByName<Member>,
    pub report_counts: Curve,
    pub durations: Curve,
    rounds: BTreeMap<u64, RoundReports>,
    /// Rounds with reports that the curves do not show yet.
    changed: BTreeSet<u64>,
    /// Rounds that still hold single values.
    open: BTreeSet<u64>,
    unsettled_cells: usize,
    open_cells: usize,
    sealed_reports: usize,
    closed_below: u64,
    skips: Skips,
}

impl Run {
    pub(super) fn new(id: String, skips: Skips) -> Self {
        Self {
            id,
            status: Status::default(),
            loading: false,
            last_progress_at: None,
            task_failures: BTreeMap::new(),
            errors: BTreeMap::new(),
            metrics: ByName::new(MAX_METRICS),
            members: ByName::new(MAX_PARTICIPANTS),
            report_counts: Curve::default(),
            durations: Curve::default(),
            rounds: BTreeMap::new(),
            changed: BTreeSet::new(),
            open: BTreeSet::new(),
            unsettled_cells: 0,
            open_cells: 0,
            sealed_reports: 0,
            closed_below: 0,
            skips,
        }
    }

    pub fn source(&self) -> &'static str {
        self.skips.source()
    }

    pub fn has_ended(&self) -> bool {
        self.status.state.is_some_and(RunState::has_ended)
    }

    pub fn newest_round(&self) -> Option<u64> {
        self.metrics.iter().filter_map(|(_, metric)| Some(metric.value.last()?.0)).max()
    }

    pub fn typical_round_seconds(&self) -> Option<f64> {
        let recent = self.durations.points().iter().rev().take(RECENT_ROUNDS);
        median(recent.map(|&(_, seconds)| seconds).collect())
    }

    pub fn note_progress(&mut self, time: f64) {
        self.last_progress_at = Some(self.last_progress_at.map_or(time, |last| last.max(time)));
    }

    pub fn set_duration(&mut self, round: u64, seconds: f64) {
        self.durations.set(round, to_microseconds(seconds));
    }

    /// Records what one participant reported. A later report with the same round, participant and
    /// origin replaces it.
    pub fn report<'a>(
        &mut self,
        round: u64,
        participant: &str,
        origin: &str,
        values: impl IntoIterator<Item = (&'a str, f64)>,
    ) {
        if round < self.closed_below {
            return;
        }
        let Some(member) = self.member(participant) else { return };
        let Some(origin) = self.origin(member, origin) else { return };
        let mut cells = Vec::new();
        for (name, value) in values {
            let Some(metric) = self.metric(name) else { continue };
            let (participant, metric, opens_report) =
                (member as u32, metric as u16, cells.is_empty());
            cells.push(Cell { value, participant, metric, origin, opens_report });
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

    pub fn has_report(&mut self, round: u64, participant: &str, origin: &str) -> bool {
        self.summarise_changed();
        let found = || {
            let member = self.members.find(participant)?;
            let origin = self.members[member].origins.iter().position(|known| known == origin)?;
            Some(self.rounds.get(&round)?.has_report(member as u32, origin as u8))
        };
        round < self.closed_below || found() == Some(true)
    }

    /// Records when each participant finished one step of a round that they did side by side.
    pub fn record_finishes(&mut self, round: u64, finishes: &[(&str, f64)]) {
        let Some(median) = median(finishes.iter().map(|&(_, time)| time).collect()) else { return };
        for (participant, time) in finishes {
            let Some(member) = self.member(participant) else { continue };
            // Of several steps in a round, the one where it was latest counts.
            let (lag, kept) =
                ((round, to_microseconds(time - median)), &mut self.members[member].lag);
            if kept.is_none_or(|kept| kept < lag) {
                *kept = Some(lag);
            }
        }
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

    fn origin(&mut self, member: usize, origin: &str) -> Option<u8> {
        let origins = &mut self.members[member].origins;
        let at = origins.iter().position(|known| known == origin).unwrap_or(origins.len());
        if at == MAX_ORIGINS {
            self.past_limit("task_limit", MAX_ORIGINS, "reporting tasks on one participant");
            return None;
        }
        if at == origins.len() {
            origins.push(origin.to_owned());
        }
        Some(at as u8)
    }

    fn past_limit(&self, reason: &'static str, limit: usize, what: &str) {
        let id = &self.id;
        self.skips
            .add(reason, format_args!("run {id} has over {limit} {what}; the rest are left out"));
    }

    /// Brings the curves up to date. Its cost depends on what changed, not on the run's length.
    pub(super) fn settle(&mut self) -> &Self {
        self.summarise_changed();
        for Metric { value, min, max } in self.metrics.values_mut() {
            [value, min, max].into_iter().for_each(Curve::settle);
        }
        self.report_counts.settle();
        self.durations.settle();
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

    fn summarise(&mut self, round: u64) {
        let Some(reports) = self.rounds.get_mut(&round) else { return };
        self.open.insert(round);
        let replaced = reports.drop_replaced();
        self.open_cells -= replaced.len();
        let values = reports.participant_values();
        for cell in &replaced {
            let latest = &mut self.members[cell.participant as usize].latest;
            if latest.get(&cell.metric).is_some_and(|&(newest, _)| newest == round) {
                latest.remove(&cell.metric);
            }
        }
        for cell in &values {
            let member = &mut self.members[cell.participant as usize];
            member.newest_round = member.newest_round.max(Some(round));
            let latest = member.latest.entry(cell.metric).or_insert((round, cell.value));
            if latest.0 <= round {
                *latest = (round, cell.value);
            }
        }
        let summaries = reports.summarise(values);
        for summary in &summaries {
            let metric = &mut self.metrics[summary.metric.into()];
            metric.value.set(round, summary.mean());
            metric.min.set(round, summary.min);
            metric.max.set(round, summary.max);
        }
        // A replacement may have taken a metric's only value with it.
        for cell in &replaced {
            if summaries.binary_search_by_key(&cell.metric, |summary| summary.metric).is_err() {
                let Metric { value, min, max } = &mut self.metrics[cell.metric.into()];
                [value, min, max].into_iter().for_each(|curve| curve.remove(round));
            }
        }
        self.report_counts.set(round, reports.participant_count() as f64);
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(values[(values.len() - 1) / 2].midpoint(*upper))
}

/// A difference of two Unix times holds nothing finer than this.
fn to_microseconds(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}
