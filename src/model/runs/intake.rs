//! How participants' reports become a run's curves.

use std::collections::{BTreeMap, BTreeSet};

use super::balance::Reason;
use super::curve::Curve;
use super::history::RoundValues;
use super::names::ByName;
use super::omissions::MAX_VALUES;
use super::reports::{Added, MAX_ORIGINS, ReportedValue, Reporter, RoundReports};
use super::run::{Metric, Run};
use super::weights::weighted_means;

/// Past this many values (8 MiB), the oldest rounds are sealed: they keep only their totals.
const MAX_OPEN_CELLS: usize = 1 << 19;
/// Past this many sealed reports (8 bytes each), the oldest rounds accept no further report.
const MAX_SEALED_REPORTS: usize = MAX_VALUES;
const SETTLE_AFTER_CELLS: usize = 1 << 15;
const LATE_REWRITE: &str = "late_rewrite";

/// The reports behind a run's curves, which only its writer needs.
#[derive(Clone)]
pub struct Intake {
    origins: ByName<()>,
    rounds: BTreeMap<i64, RoundReports>,
    /// Rounds with reports that the curves do not show yet.
    changed: BTreeSet<i64>,
    /// Rounds that still hold single values.
    open: BTreeSet<i64>,
    /// Sealed reports whose latest version is not the one that the curves show.
    outdated: BTreeSet<(i64, Reporter)>,
    /// For each metric, the number of the example-count metric that gives its weights.
    weighing: Vec<Option<u16>>,
    unsettled_cells: usize,
    /// The cells and sealed reports that the changed rounds held before they changed.
    changed_size: usize,
    open_cells: usize,
    sealed_reports: usize,
    closed_below: i64,
}

impl Default for Intake {
    fn default() -> Self {
        Self {
            origins: ByName::new(MAX_ORIGINS),
            rounds: BTreeMap::new(),
            changed: BTreeSet::new(),
            open: BTreeSet::new(),
            outdated: BTreeSet::new(),
            weighing: Vec::new(),
            unsettled_cells: 0,
            changed_size: 0,
            open_cells: 0,
            sealed_reports: 0,
            closed_below: i64::MIN,
        }
    }
}

impl Intake {
    /// Marks the round to be summarised again, if it has reports.
    pub fn note_change(&mut self, round: i64) {
        if self.rounds.contains_key(&round) {
            self.changed.insert(round);
        }
    }

    pub fn rounds(&self) -> usize {
        self.rounds.len()
    }
}

impl Run {
    /// Records what one participant reported. A later report with the same round, participant and
    /// origin replaces it.
    pub fn report<'a>(
        &mut self,
        round: i64,
        participant: &str,
        origin: &str,
        values: impl IntoIterator<Item = (&'a str, f64)>,
    ) {
        if round < self.intake.closed_below {
            self.set_aside(Reason::Limit, values.into_iter().count());
            return self.leave_out(
                "report_limit",
                format_args!(
                    "it has over {MAX_SEALED_REPORTS} reports, so further reports for its oldest \
                     rounds are skipped; write reports in the order of their rounds"
                ),
            );
        }
        let Some(reporter) = self.reporter(participant, origin) else {
            return self.set_aside(Reason::Limit, values.into_iter().count());
        };
        let mut cells = Vec::new();
        for (name, value) in values {
            let Some(metric) = self.metric(name) else {
                self.set_aside(Reason::Limit, 1);
                continue;
            };
            let opens_report = cells.is_empty();
            cells.push(ReportedValue { value, reporter, metric: metric as u16, opens_report });
        }
        if cells.is_empty() {
            return;
        }
        let reports = self.intake.rounds.entry(round).or_default();
        let added = reports.add(reporter, &cells);
        let size = reports.open_cells() + reports.sealed_reports();
        if added == Added::TooLate {
            self.set_aside(Reason::Limit, cells.len());
        } else {
            self.outside_curves.read += cells.len() as u64;
            self.outside_curves.shown += cells.len() as u64;
        }
        if added != Added::Yes {
            return self.note_sealed(round, reporter, added == Added::TooLate);
        }
        // Summarising a round takes time in proportion to its size, so large rounds are batched for
        // longer. So are many rounds that each gain little, as when a file lists one participant
        // after another.
        if self.intake.changed.insert(round) {
            self.intake.changed_size += size - cells.len();
        }
        let batch_size = SETTLE_AFTER_CELLS.max(size / 3 * 2).max(self.intake.changed_size / 4);
        self.intake.open_cells += cells.len();
        self.intake.unsettled_cells += cells.len();
        if self.intake.unsettled_cells >= batch_size {
            self.summarise_changed();
        }
    }

    /// Tracks whether a sealed report was rewritten. Rereading a history replays a report's earlier
    /// versions too, so only the last version counts.
    fn note_sealed(&mut self, round: i64, reporter: Reporter, differs: bool) {
        let outdated = &mut self.intake.outdated;
        if differs && outdated.insert((round, reporter)) {
            self.leave_out(
                LATE_REWRITE,
                format_args!(
                    "a report for round {round} was rewritten after {MAX_OPEN_CELLS} values of later \
                     rounds, and the earlier version still counts"
                ),
            );
        } else if !differs && outdated.remove(&(round, reporter)) && outdated.is_empty() {
            self.omissions.remove(LATE_REWRITE);
        }
    }

    pub fn has_report(&mut self, round: i64, participant: &str, origin: &str) -> bool {
        self.summarise_changed();
        let found = || {
            let reporter =
                Reporter::new(self.members.find(participant)?, self.intake.origins.find(origin)?);
            Some(self.intake.rounds.get(&round)?.has_report(reporter))
        };
        round < self.intake.closed_below || found() == Some(true)
    }

    fn reporter(&mut self, participant: &str, origin: &str) -> Option<Reporter> {
        let member = self.member(participant)?;
        let origin = self.intake.origins.find_or_add(origin).or_else(|| {
            self.past_limit("task_limit", MAX_ORIGINS, "reporting tasks, tags or columns");
            None
        })?;
        Some(Reporter::new(member, origin))
    }

    /// Brings the curves up to date. Its cost depends on what changed, not on the run's length.
    pub(super) fn settle(&mut self) {
        self.summarise_changed();
        self.curves_mut().for_each(Curve::settle);
    }

    fn summarise_changed(&mut self) {
        for round in std::mem::take(&mut self.intake.changed) {
            self.summarise(round);
        }
        (self.intake.unsettled_cells, self.intake.changed_size) = (0, 0);
        while self.intake.open_cells > MAX_OPEN_CELLS
            && let Some(oldest) =
                self.intake.open.pop_first().and_then(|round| self.intake.rounds.get_mut(&round))
        {
            self.intake.open_cells -= oldest.open_cells();
            self.intake.sealed_reports -= oldest.sealed_reports();
            oldest.seal();
            self.intake.sealed_reports += oldest.sealed_reports();
        }
        while self.intake.sealed_reports > MAX_SEALED_REPORTS
            && let Some((round, closed)) = self.intake.rounds.pop_first()
        {
            self.intake.open.remove(&round);
            self.intake.open_cells -= closed.open_cells();
            self.intake.sealed_reports -= closed.sealed_reports();
            self.intake.closed_below = round.saturating_add(1);
        }
    }

    fn summarise(&mut self, round: i64) {
        let Some(reports) = self.intake.rounds.get_mut(&round) else { return };
        self.intake.open.insert(round);
        let replaced = reports.drop_replaced();
        self.intake.open_cells -= replaced.len();
        let values = reports.participant_values();
        // A count of examples is often written again in each of a round's rows.
        let key = |cell: &ReportedValue| (cell.reporter.participant(), cell.metric);
        let is_repeated = |cell: &&ReportedValue| {
            let kept = values.binary_search_by_key(&key(cell), key);
            kept.is_ok_and(|at| values[at].value.to_bits() == cell.value.to_bits())
        };
        let lost = replaced.len() - replaced.iter().filter(is_repeated).count();
        self.outside_curves.shown -= lost as u64;
        self.outside_curves.set_aside.add(Reason::Replaced, lost);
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
        let key = |cell: &ReportedValue| (cell.reporter.participant() as u32, cell.metric);
        let pairs = values.iter().map(|cell| (key(cell), cell.value)).collect();
        let all = self.history.set(round, &Vec::from_iter(replaced.iter().map(key)), pairs);
        let summaries = reports.summarise(values);
        for summary in &summaries {
            let metric = &mut self.metrics[summary.metric.into()];
            let is_new = metric.min.get(round).is_none();
            let mean = metric.plain_mean_mut(self.has_own_aggregates);
            if is_new {
                mean.note_derived(round, true);
            }
            mean.set(round, summary.mean());
            metric.min.set(round, summary.min);
            metric.max.set(round, summary.max);
        }
        // A replacement may have taken a metric's only value with it.
        for cell in &replaced {
            if summaries.binary_search_by_key(&cell.metric, |summary| summary.metric).is_err() {
                let metric = &mut self.metrics[cell.metric.into()];
                let was_shown = metric.min.get(round).is_some();
                let mean = metric.plain_mean_mut(self.has_own_aggregates);
                if was_shown {
                    mean.note_derived(round, false);
                }
                mean.remove(round);
                let Metric { min, max, weighted_mean, .. } = metric;
                [min, max, weighted_mean].into_iter().for_each(|curve| curve.remove(round));
            }
        }
        if !self.has_own_aggregates {
            self.report_counts.set(round, reports.participant_count() as f64);
        }
        self.weigh(round, &all);
        self.count_points(5 * summaries.len() + 1);
    }

    fn weigh(&mut self, round: i64, values: &RoundValues) {
        if self.intake.weighing.len() != self.metrics.len() {
            self.intake.weighing = self.weighing_metrics();
        }
        for (metric, mean) in weighted_means(values, &self.intake.weighing) {
            let curve = &mut self.metrics[metric.into()].weighted_mean;
            match mean {
                Some(mean) => curve.set(round, mean),
                None => curve.remove(round),
            }
        }
    }
}

impl Metric {
    fn plain_mean_mut(&mut self, has_own_aggregates: bool) -> &mut Curve {
        if has_own_aggregates && !self.is_averaged { &mut self.mean } else { &mut self.value }
    }
}
