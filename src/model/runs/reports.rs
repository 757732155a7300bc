//! Participants' values for one round, kept so that a repeated report replaces the earlier one.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

const ORIGIN_BITS: u32 = 15;
pub const MAX_ORIGINS: usize = 1 << ORIGIN_BITS;
pub const MAX_PARTICIPANTS: usize = 100_000;
const _: () = assert!(MAX_PARTICIPANTS <= 1 << (u32::BITS - ORIGIN_BITS));

/// A participant, and which of its tasks, tags or columns wrote a report.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct Reporter(u32);

impl Reporter {
    pub fn new(participant: usize, origin: usize) -> Self {
        Self((participant << ORIGIN_BITS | origin) as u32)
    }

    pub fn participant(self) -> usize {
        (self.0 >> ORIGIN_BITS) as usize
    }
}

/// One value of one report, in 16 bytes.
#[derive(Clone, Copy)]
pub struct ReportedValue {
    pub value: f64,
    pub reporter: Reporter,
    pub metric: u16,
    pub opens_report: bool,
}

/// One metric's total and spread in one round.
#[derive(Clone, Copy, Debug)]
pub struct RoundSummary {
    pub metric: u16,
    sum: f64,
    count: u32,
    /// `min` and `max` ignore NaN, so the healthy participants still show when one has diverged.
    pub min: f64,
    pub max: f64,
}

impl RoundSummary {
    pub fn mean(&self) -> f64 {
        self.sum / f64::from(self.count)
    }
}

/// The reports of one round.
#[derive(Clone, Default)]
pub struct RoundReports {
    /// In order of arrival, until [`Self::drop_replaced`] sorts them.
    cells: Vec<ReportedValue>,
    /// The remains of sealed reports: each one's writer and checksum, sorted, and totals by metric.
    sealed_reporters: Vec<(Reporter, u32)>,
    sealed: Vec<RoundSummary>,
}

/// The result of adding a report.
#[derive(PartialEq)]
pub enum Added {
    Yes,
    /// The report equals a sealed one.
    Repeat,
    /// The report differs from a sealed one, which can no longer be replaced.
    TooLate,
}

/// A checksum of a report that does not depend on the order of its values.
fn checksum(report: &[ReportedValue]) -> u32 {
    let hash =
        |cell: &ReportedValue| FixedState::default().hash_one((cell.metric, cell.value.to_bits()));
    report.iter().map(hash).fold(0, u64::wrapping_add) as u32
}

impl RoundReports {
    pub fn add(&mut self, reporter: Reporter, report: &[ReportedValue]) -> Added {
        match self.sealed_checksum(reporter) {
            Some(sealed) if sealed == checksum(report) => Added::Repeat,
            Some(_) => Added::TooLate,
            None => {
                self.cells.extend_from_slice(report);
                Added::Yes
            }
        }
    }

    fn sealed_checksum(&self, reporter: Reporter) -> Option<u32> {
        let at = self.sealed_reporters.binary_search_by_key(&reporter, |&(own, _)| own).ok()?;
        Some(self.sealed_reporters[at].1)
    }

    /// Valid after [`Self::drop_replaced`].
    pub fn has_report(&self, reporter: Reporter) -> bool {
        self.sealed_checksum(reporter).is_some()
            || self.cells.binary_search_by_key(&reporter, |cell| cell.reporter).is_ok()
    }

    pub fn open_cells(&self) -> usize {
        self.cells.len()
    }

    pub fn sealed_reports(&self) -> usize {
        self.sealed_reporters.len()
    }

    /// Keeps each reporter's last report, and returns the cells of the others.
    pub fn drop_replaced(&mut self) -> Vec<ReportedValue> {
        self.cells.sort_by_key(|cell| cell.reporter);
        let (mut kept, mut replaced) = (Vec::with_capacity(self.cells.len()), Vec::new());
        for reports in self.cells.chunk_by(|a, b| a.reporter == b.reporter) {
            let last = reports.iter().rposition(|cell| cell.opens_report).unwrap_or(0);
            replaced.extend_from_slice(&reports[..last]);
            kept.extend_from_slice(&reports[last..]);
        }
        kept.shrink_to_fit();
        self.cells = kept;
        replaced
    }

    /// One cell for each metric and participant. A key that two of a participant's tasks wrote is
    /// their mean, so that the participant still counts once.
    pub fn participant_values(&self) -> Vec<ReportedValue> {
        let key = |cell: &ReportedValue| (cell.reporter.participant(), cell.metric);
        let mut cells = self.cells.clone();
        cells.sort_unstable_by(|a, b| key(a).cmp(&key(b)).then(a.value.total_cmp(&b.value)));
        let mean = |same: &[ReportedValue]| {
            same.iter().map(|cell| cell.value).sum::<f64>() / same.len() as f64
        };
        cells
            .chunk_by(|a, b| key(a) == key(b))
            .map(|same| ReportedValue { value: mean(same), ..same[0] })
            .collect()
    }

    /// Totals by metric, from [`Self::participant_values`] and what was sealed.
    pub fn summarise(&self, mut values: Vec<ReportedValue>) -> Vec<RoundSummary> {
        let mut summaries = self.sealed.clone();
        values.sort_unstable_by_key(|cell| cell.metric);
        for same in values.chunk_by_mut(|a, b| a.metric == b.metric) {
            // Adding in order of size gives the same bits whatever the order of arrival.
            same.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
            let metric = same[0].metric;
            let at = summaries.binary_search_by_key(&metric, |s| s.metric).unwrap_or_else(|at| {
                let empty =
                    RoundSummary { metric, sum: 0.0, count: 0, min: f64::NAN, max: f64::NAN };
                summaries.insert(at, empty);
                at
            });
            let summary = &mut summaries[at];
            for &mut ReportedValue { value, .. } in same {
                summary.sum += value;
                summary.count += 1;
                (summary.min, summary.max) = (summary.min.min(value), summary.max.max(value));
            }
        }
        summaries
    }

    fn reporters(&self) -> Vec<Reporter> {
        let mut reporters = Vec::from_iter(self.sealed_reporters.iter().map(|&(own, _)| own));
        reporters
            .extend(self.cells.iter().filter(|cell| cell.opens_report).map(|cell| cell.reporter));
        reporters.sort();
        reporters
    }

    pub fn participant_count(&self) -> usize {
        self.reporters().chunk_by(|a, b| a.participant() == b.participant()).count()
    }

    /// Replaces the values with their totals, to save memory. Missing reports can still be added
    /// later. Call [`Self::drop_replaced`] first.
    pub fn seal(&mut self) {
        self.sealed = self.summarise(self.participant_values());
        self.sealed.shrink_to_fit();
        let reports = self.cells.chunk_by(|a, b| a.reporter == b.reporter);
        self.sealed_reporters.extend(reports.map(|report| (report[0].reporter, checksum(report))));
        self.sealed_reporters.sort();
        self.sealed_reporters.shrink_to_fit();
        self.cells = Vec::new();
    }
}
