//! Every round of some runs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{self, Write};
use std::ops::RangeInclusive;

use serde::Serialize;

use super::curves::{Axis, AxisRange, clock_of};
use super::params::differing;
use super::run_table::param_cell;
use crate::model::runs::{Cursor, Curve, Run};
use crate::output::{
    Cell, Format, MetricValues, Number, Screen, write_csv, write_json_rows, write_table,
};

const FIXED: [&str; 3] = ["run", "round", "reports"];
/// The last columns, for runs that count them: each direction and its heading.
const BYTES: [(&str, &str); 2] =
    [("sent", "round_bytes_sent"), ("received", "round_bytes_received")];

/// With more hyperparameters than this, a CSV file has only those that differ among its runs.
const MAX_SHARED_PARAMS: usize = 50;

#[derive(Serialize)]
struct RoundRow<'a> {
    run: &'a str,
    round: i64,
    reports: Option<u64>,
    values: MetricValues<'a>,
    /// Bytes by direction, if the source counts them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    bytes: BTreeMap<&'static str, u64>,
}

/// Which of the runs' values are wanted.
pub struct RoundFilter<'a> {
    /// Empty means all metrics.
    pub metrics: HashSet<&'a str>,
    pub window: AxisRange,
    /// Adds each run's name and hyperparameters to a CSV file, and the seconds if the axis is time.
    pub is_described: bool,
}

impl RoundFilter<'_> {
    pub fn all() -> Self {
        Self { metrics: HashSet::new(), window: AxisRange::WHOLE, is_described: false }
    }

    /// Why the run cannot give every wanted value. `None` if it can.
    pub fn why_incomplete(&self, run: &Run) -> Option<String> {
        let has_all_wanted =
            !self.metrics.is_empty() && self.metrics.iter().all(|name| run.curve(name).is_some());
        let why = match has_all_wanted {
            true => run.omissions.first_in_kept_metrics(),
            false => run.omissions.first(),
        };
        Some(format!("run {} is incomplete: {}", run.id, why?))
    }

    fn of<'a>(&self, run: &'a Run) -> Listed<'a> {
        let all = run.metrics.iter().map(|(name, metric)| (name, &metric.value));
        let curves: Vec<_> = all
            .filter(|(name, _)| self.metrics.is_empty() || self.metrics.contains(name))
            .collect();
        let counts = self.metrics.is_empty().then_some(&run.report_counts);
        let wanted = |curve: &'a Curve| {
            Some((curve.points().cursor(), self.window.rounds(run, curve.points())?))
        };
        let all = curves.iter().map(|&(_, curve)| curve).chain(counts);
        let rounds = Rounds { curves: all.filter_map(wanted).collect(), from: Some(i64::MIN) };
        let has_bytes = self.metrics.is_empty() && !run.round_bytes.is_empty();
        Listed { run, curves, rounds, has_bytes }
    }
}

pub fn write(
    out: &mut dyn Write,
    runs: &[&Run],
    part: &RoundFilter,
    format: Format,
    screen: Option<Screen>,
) -> io::Result<()> {
    let mut runs: Vec<_> = runs.iter().map(|&run| part.of(run)).collect();
    runs.sort_by_key(|listed| &listed.run.id);
    match format {
        Format::Json => write_json(out, &runs),
        Format::Csv if part.is_described => write_described(out, &runs, part.window.axis),
        Format::Csv => {
            let names = metric_names(&runs);
            write_csv(out, rows(&runs, &names, &headings(&FIXED, &names)))
        }
        Format::Table => write_tables(out, &runs, screen),
    }
}

/// A run with its wanted metrics and rounds.
struct Listed<'a> {
    run: &'a Run,
    curves: Vec<(&'a str, &'a Curve)>,
    rounds: Rounds<'a>,
    has_bytes: bool,
}

/// The union of some curves' rounds, ascending. It is lazy, so that writing a long run takes no more memory
/// than writing a short one.
#[derive(Clone)]
struct Rounds<'a> {
    /// Each curve's cursor, with the range of rounds wanted from it.
    curves: Vec<(Cursor<'a>, RangeInclusive<i64>)>,
    from: Option<i64>,
}

impl Iterator for Rounds<'_> {
    type Item = i64;

    fn next(&mut self) -> Option<i64> {
        let from = self.from?;
        let firsts = self.curves.iter_mut().filter_map(|(cursor, wanted)| {
            let (round, _) = cursor.seek(from.max(*wanted.start()))?;
            wanted.contains(&round).then_some(round)
        });
        let round = firsts.min()?;
        self.from = round.checked_add(1);
        Some(round)
    }
}

fn metric_names<'a>(runs: &[Listed<'a>]) -> Vec<&'a str> {
    let metrics = runs.iter().flat_map(|listed| listed.curves.iter().copied());
    let mut seen = HashSet::new();
    metrics
        .filter(|(name, curve)| curve.last().is_some() && seen.insert(*name))
        .map(|(name, _)| name)
        .collect()
}

/// The column headings. A metric named like a fixed column gets the prefix `values/`, its path in JSON.
pub(super) fn headings(fixed: &[&str], names: &[&str]) -> Vec<String> {
    let own = |name: &&str| {
        let mut heading = name.to_string();
        if fixed.contains(name) {
            while names.contains(&&*heading) {
                heading.insert_str(0, "values/");
            }
        }
        heading
    };
    fixed.iter().map(|&name| name.to_owned()).chain(names.iter().map(own)).collect()
}

/// The heading, then a row for each round.
fn rows<'a>(
    runs: &'a [Listed],
    names: &'a [&str],
    headings: &'a [String],
) -> impl Iterator<Item = Vec<Cell<'a>>> + Clone {
    let bytes = if runs.iter().any(|listed| listed.has_bytes) { &BYTES[..] } else { &[] };
    let heading = headings
        .iter()
        .map(String::as_str)
        .chain(bytes.iter().map(|&(_, name)| name))
        .map(Cell::Text);
    let body = runs.iter().flat_map(move |Listed { run, rounds, .. }| {
        let curves =
            [Some(&run.report_counts)].into_iter().chain(names.iter().map(|name| run.curve(name)));
        let curves =
            curves.chain(bytes.iter().map(|(direction, _)| run.round_bytes.get(direction)));
        let mut cursors = Vec::from_iter(curves.map(|curve| Some(curve?.points().cursor())));
        rounds.clone().map(move |round| {
            let values = cursors
                .iter_mut()
                .map(|cursor| cursor.as_mut().and_then(|cursor| cursor.value_at(round)).into());
            [Cell::Text(&run.id), Cell::Integer(round)].into_iter().chain(values).collect()
        })
    });
    std::iter::once(heading.collect()).chain(body)
}

/// Writes CSV with the seconds, name and hyperparameters between the fixed columns and the metrics.
fn write_described(out: &mut dyn Write, runs: &[Listed], axis: Axis) -> io::Result<()> {
    let all_params = || runs.iter().map(|listed| &*listed.run.params);
    let mut params = Vec::from_iter(BTreeSet::from_iter(
        all_params().flat_map(|own| own.keys().map(String::as_str)),
    ));
    if params.len() > MAX_SHARED_PARAMS {
        params = differing(all_params());
    }
    let is_by_time = axis == Axis::Time;
    let param_headings = Vec::from_iter(params.iter().map(|name| format!("params/{name}")));
    let fixed = FIXED.into_iter().chain(is_by_time.then_some("seconds")).chain(["name"]);
    let fixed = Vec::from_iter(fixed.chain(param_headings.iter().map(String::as_str)));
    let names = metric_names(runs);
    let headings = headings(&fixed, &names);
    let by_id: HashMap<_, _> =
        runs.iter().map(|listed| (&*listed.run.id, (listed.run, clock_of(listed.run)))).collect();
    let described = rows(runs, &names, &headings).map(|mut row| {
        if let [Cell::Text(id), Cell::Integer(round), ..] = row[..] {
            let (run, clock) = &by_id[id];
            let seconds = is_by_time.then(|| clock(round).into());
            let name = Cell::Text(if run.status.name.is_empty() { id } else { &run.status.name });
            let values = params.iter().map(|&name| param_cell(run.params.get(name)));
            row.splice(FIXED.len()..FIXED.len(), seconds.into_iter().chain([name]).chain(values));
        }
        row
    });
    write_csv(out, described)
}

/// A table for each run, since runs seldom share their metrics.
fn write_tables(out: &mut dyn Write, runs: &[Listed], screen: Option<Screen>) -> io::Result<()> {
    let screen = screen.map(|screen| screen.shared_by(runs.len()));
    let mut with_rounds = runs.chunks(1).filter(|one| !one[0].rounds.curves.is_empty()).peekable();
    if with_rounds.peek().is_none() {
        writeln!(out, "No rounds yet.")?;
    }
    while let Some(one) = with_rounds.next() {
        let has_reports = one[0].run.report_counts.last().is_some();
        let without_empty_column = |mut row: Vec<_>| {
            if !has_reports {
                row.remove(2);
            }
            row
        };
        let names = metric_names(one);
        write_table(
            out,
            rows(one, &names, &headings(&FIXED, &names)).map(without_empty_column),
            screen,
        )?;
        if with_rounds.peek().is_some() {
            writeln!(out)?;
        }
    }
    Ok(())
}

fn write_json(out: &mut dyn Write, runs: &[Listed]) -> io::Result<()> {
    let rows = runs.iter().flat_map(|Listed { run, curves, rounds, has_bytes }| {
        let mut counts = run.report_counts.points().cursor();
        let mut cursors =
            Vec::from_iter(curves.iter().map(|&(name, curve)| (name, curve.points().cursor())));
        rounds.clone().map(move |round| {
            let values = cursors
                .iter_mut()
                .filter_map(|(name, cursor)| Some((*name, Number(cursor.value_at(round)?))));
            let bytes = run.round_bytes.iter().filter(|_| *has_bytes);
            let bytes =
                bytes.filter_map(|(&direction, curve)| Some((direction, curve.get(round)? as u64)));
            let reports = counts.value_at(round).map(|count| count as u64);
            RoundRow {
                run: &run.id,
                round,
                reports,
                values: MetricValues(values.collect()),
                bytes: bytes.collect(),
            }
        })
    });
    write_json_rows(out, rows)
}
