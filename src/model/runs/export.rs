//! Runs as series, within the series limit.
//!
//! Active runs and the lists of participants are written first, and finished runs get the remaining
//! budget. Within each of the two, curves are thinned before any series is dropped.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::round_series::{Detail, curves};
use super::timing::RECENT_ROUNDS;
use super::timing_series;
use super::{Participant, Run, RunStore, Snapshot, families as f};
use crate::hostname;
use crate::metrics::{Budget, Samples, clip};
use crate::model::ranks::{self, Phase};

/// Renders the store as series for `/metrics`, and caches the result.
pub struct RunExporter {
    store: RunStore,
    /// The cached series, keyed by the store's revision and the series limit.
    latest: Option<((u64, usize), Arc<Samples>)>,
    is_cut_logged: bool,
}

impl RunExporter {
    pub fn new(store: RunStore) -> Self {
        Self { store, latest: None, is_cut_logged: false }
    }

    pub fn export(&mut self, limit: usize) -> Arc<Samples> {
        let key = (self.store.revision(), limit);
        if self.latest.as_ref().is_some_and(|(own, _)| *own != key) {
            self.latest = None;
        }
        let (_, samples) = self.latest.get_or_insert_with(|| {
            let (samples, was_cut) = export(&self.store.snapshot(), limit);
            if was_cut && !self.is_cut_logged {
                self.is_cut_logged = true;
                tracing::warn!(
                    "training series reached the limit of {limit}, so curves are thinner or series \
                     are left out; raise --limits.series to keep more"
                );
            }
            (key, samples.into())
        });
        samples.clone()
    }
}

/// Returns the series, and whether the limit thinned or dropped any.
fn export(all: &Snapshot, limit: usize) -> (Samples, bool) {
    if all.runs.is_empty() && all.rosters.iter().all(Option::is_none) {
        return (Samples::default(), false);
    }
    let (active, finished) = all.runs.split_at(all.runs.partition_point(|run| !run.has_ended()));
    let mut writer = SeriesWriter::new(limit);
    let details = [
        writer.write_to_fit(active, |writer| writer.write_active(active, all)),
        writer.write_to_fit(finished, |writer| writer.write_finished(finished, all)),
    ];
    let is_thinner = details.iter().any(|detail| detail.strides < Detail::FULL.strides);
    let Budget { mut samples, dropped, .. } = writer.out;
    samples.push(&f::CURVE_POINTS, &[], details[0].points.min(details[1].points) as f64);
    samples.push(&f::SERIES_DROPPED, &[], dropped as f64);
    (samples, is_thinner || dropped > 0)
}

struct SeriesWriter {
    out: Budget,
    /// `None` leaves the curves out, to count the rest.
    detail: Option<Detail>,
}

impl SeriesWriter {
    fn new(limit: usize) -> Self {
        Self { out: Budget::new(limit), detail: None }
    }

    /// Calls `write` with the most curve detail that fits the budget, and returns that detail.
    fn write_to_fit(&mut self, runs: &[Arc<Run>], write: impl Fn(&mut Self)) -> Detail {
        let mut counter = Self::new(0);
        write(&mut counter);
        let curves: Vec<_> = runs.iter().flat_map(|run| curves(run)).collect();
        let detail = Detail::fitting(&curves, self.out.room().saturating_sub(counter.out.dropped));
        self.detail = Some(detail);
        write(self);
        detail
    }

    fn write_active(&mut self, runs: &[Arc<Run>], all: &Snapshot) {
        runs.iter().for_each(|run| self.write_headline(run, all));
        let (mut hostnames, mut written) = (HashMap::new(), HashSet::new());
        for (feed, participant) in all.participants() {
            hostnames.insert((feed, &*participant.id), &*participant.hostname);
            // These series have no label for the source, so a second one would repeat the first.
            if written.insert(&participant.id) {
                self.write_participant(participant);
            }
        }
        for run in runs.iter().filter(|run| run.uses_its_machines()) {
            self.write_hosts(run, &hostnames);
        }
        runs.iter().for_each(|run| self.write_curves(run));
        runs.iter().for_each(|run| self.write_members(run));
    }

    fn write_finished(&mut self, runs: &[Arc<Run>], all: &Snapshot) {
        for run in runs {
            self.write_headline(run, all);
            self.write_curves(run);
            self.write_members(run);
        }
    }

    fn write_headline(&mut self, run: &Run, all: &Snapshot) {
        let (id, status) = (&*run.id, &run.status);
        self.out.push(&f::RUN_INFO, &[id, run.source(), &status.name], 1.0);
        if let Some(state) = status.state {
            self.out.push(&f::RUN_STATE, &[id, state.label(), status.stop_reason], 1.0);
        }
        run.ranks.as_ref().inspect(|judged| ranks::export(id, judged, &mut self.out));
        let round = run.newest_round();
        self.out.push(&f::RUN_ROUND, &[id], round.map(|round| round as f64));
        self.out.push(&f::RUN_REPORTS, &[id], round.and_then(|round| run.report_counts.get(round)));
        let earlier = run.report_counts.points().iter().rfind(|&(own, _)| Some(own) < round);
        self.out.push(&f::RUN_PREVIOUS_REPORTS, &[id], earlier.map(|(_, reports)| reports));
        for (name, metric) in run.metrics.iter() {
            self.out.push(&f::RUN_VALUE, &[id, name], metric.value.last().map(|(_, value)| value));
        }
        self.out.push(&f::RUN_START, &[id], status.started_at);
        self.out.push(&f::RUN_END, &[id], status.ended_at);
        self.out.push(&f::RUN_PROGRESS, &[id], run.last_progress_at);
        self.out.push(
            &f::RUN_PLANNED_ROUNDS,
            &[id],
            status.planned_rounds.map(|rounds| rounds as f64),
        );
        self.out.push(&f::RUN_ROUND_DURATION, &[id], run.typical_round_seconds());
        timing_series::write_run(run, all, &mut self.out);
        for (task, count) in &run.task_failures {
            self.out.push(&f::RUN_TASK_FAILURES, &[id, &clip(task)], *count as f64);
        }
        for (direction, bytes) in &run.bytes {
            self.out.push(&f::RUN_BYTES, &[id, direction], *bytes as f64);
        }
        for (kind, count) in &run.errors {
            self.out.push(&f::RUN_ERRORS, &[id, kind], *count as f64);
        }
    }

    fn write_participant(&mut self, Participant { id, hostname, activity }: &Participant) {
        let (id, resources) = (&*clip(id), &activity.resources);
        self.out.push(&f::PARTICIPANT_INFO, &[id, &clip(hostname)], 1.0);
        self.out.push(&f::PARTICIPANT_AVAILABLE, &[id], activity.available.map(f64::from));
        if let Some(task) = &activity.task {
            self.out.push(&f::PARTICIPANT_TASK, &[id, &clip(task)], 1.0);
        }
        self.out.push(&f::PARTICIPANT_CPU_USAGE, &[id], resources.cpu_usage_ratio);
        self.out.push(&f::PARTICIPANT_CPUS, &[id], resources.cpus);
        self.out.push(&f::PARTICIPANT_MEMORY_USED, &[id], resources.memory_used_bytes);
        self.out.push(&f::PARTICIPANT_MEMORY_TOTAL, &[id], resources.memory_total_bytes);
    }

    fn write_hosts(&mut self, run: &Run, hostnames: &HashMap<(usize, &str), &str>) {
        let mut write = |participant: &str, name: &str, waiting: Option<f64>| {
            let name = clip(name);
            let (host, domain) = hostname::split(&name);
            self.out.push(
                &f::PARTICIPANT_HOST,
                &[&run.id, participant, &name, &host, &domain],
                1.0,
            );
            self.out.push(&f::PARTICIPANT_WAITING, &[&run.id, participant], waiting);
        };
        for (participant, member) in run.members.iter() {
            let waiting = run.verdict(member).map(|verdict| verdict.waiting_ratio);
            write(participant, hostnames.get(&(run.feed, participant)).unwrap_or(&""), waiting);
        }
        for rank in run.ranks.iter().flat_map(|judged| &judged.job.ranks) {
            let recent =
                rank.rows.last().zip(rank.rows.iter().rev().take(RECENT_ROUNDS + 1).next_back());
            let spent = recent
                .map(|(last, first)| last.totals - first.totals)
                .filter(|spent| spent.total() > 0.0);
            write(
                &rank.number().to_string(),
                &rank.identity.hostname,
                spent.map(|spent| spent[Phase::Waiting] / spent.total()),
            );
        }
    }

    fn write_curves(&mut self, run: &Run) {
        if let Some(detail) = self.detail {
            curves(run).for_each(|curve| curve.write(detail, &mut self.out));
        }
    }

    fn write_members(&mut self, run: &Run) {
        for (participant, member) in run.members.iter() {
            let labels = [&run.id, participant];
            self.out.push(
                &f::PARTICIPANT_ROUND,
                &labels,
                member.newest_round.map(|round| round as f64),
            );
            timing_series::write_member(run, participant, member, &mut self.out);
            for (direction, bytes) in &member.bytes {
                self.out.push(
                    &f::PARTICIPANT_BYTES,
                    &[&run.id, participant, direction],
                    *bytes as f64,
                );
            }
        }
        for (participant, member) in run.members.iter() {
            for (&metric, &(_, value)) in &member.latest {
                let labels = [&run.id, participant, run.metrics.name(metric.into())];
                self.out.push(&f::PARTICIPANT_VALUE, &labels, value);
            }
        }
        // The splits come last and are not counted beforehand, so that they never thin the curves.
        if self.detail.is_some() {
            timing_series::write_splits(run, &mut self.out);
        }
    }
}
