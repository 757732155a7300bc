//! Each participant's values and times in each round.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};

use serde::Serialize;

use super::rounds::headings;
use crate::model::runs::history::RoundValues;
use crate::model::runs::{ClientPhase, Run, Split};
use crate::output::{Cell, Format, MetricValues, Number, Screen, write_json_rows, write_rows};

const FIXED: [&str; 4] = ["run", "round", "participant", "name"];

#[derive(Serialize)]
struct ParticipantRoundRow<'a> {
    run: &'a str,
    round: i64,
    participant: &'a str,
    name: Option<&'a str>,
    seconds: Split,
    values: MetricValues<'a>,
}

pub fn write(
    out: &mut dyn Write,
    runs: &[&Run],
    format: Format,
    screen: Option<Screen>,
) -> io::Result<()> {
    let rounds =
        Vec::from_iter(runs.iter().map(|run| {
            BTreeSet::from_iter(run.history.rounds().chain(run.timing.splits.rounds()))
        }));
    let rows = runs.iter().zip(&rounds).flat_map(|(&run, rounds)| {
        rounds.iter().flat_map(move |&round| {
            let tables = [run.history.round(round), run.timing.splits.round(round)];
            let members = tables.into_iter().flatten().flat_map(RoundValues::participants);
            Vec::from_iter(BTreeSet::from_iter(members)).into_iter().map(move |at| (run, round, at))
        })
    });
    let rows = rows.map(|(run, round, member)| row(run, round, member));
    if format == Format::Json {
        return write_json_rows(out, rows);
    }

    let members = || runs.iter().flat_map(|&run| run.members.iter().map(move |own| (run, own.1)));
    let has_names = members().any(|(_, member)| !member.name.is_empty());
    let is_timed =
        |part: &ClientPhase| members().any(|(run, member)| run.split(member)[*part].is_some());
    let parts = Vec::from_iter(ClientPhase::ALL.into_iter().filter(is_timed));
    let reported = runs.iter().flat_map(|run| run.metrics.iter());
    let mut seen = HashSet::new();
    let reported =
        reported.filter(|(name, metric)| metric.min.last().is_some() && seen.insert(*name));
    let names = Vec::from_iter(reported.map(|(name, _)| name));
    let times = Vec::from_iter(parts.iter().map(|part| format!("{}_seconds", part.label())));
    let fixed = FIXED[..FIXED.len() - usize::from(!has_names)].iter().copied();
    let headings = headings(&Vec::from_iter(fixed.chain(times.iter().map(String::as_str))), &names);
    let body = rows.map(|row| {
        let mut cells =
            vec![Cell::Text(row.run), Cell::Integer(row.round), Cell::Text(row.participant)];
        cells.extend(has_names.then(|| row.name.map_or(Cell::Empty, Cell::Text)));
        cells.extend(parts.iter().map(|&part| Cell::from(row.seconds[part])));
        let value =
            |name: &&str| row.values.0.iter().find(|(own, _)| own == name).map(|own| own.1.0);
        cells.extend(names.iter().map(|name| Cell::from(value(name))));
        cells
    });
    write_rows(out, &headings, body, format, screen, "No participant has reported yet.")
}

fn row(run: &Run, round: i64, member: u32) -> ParticipantRoundRow<'_> {
    let (values, splits) = (run.history.round(round), run.timing.splits.round(round));
    let values = values.into_iter().flat_map(|all| all.of_participant(member));
    let name = &*run.members[member as usize].name;
    ParticipantRoundRow {
        run: &run.id,
        round,
        participant: run.members.name(member as usize),
        name: (!name.is_empty()).then_some(name),
        seconds: Split::from_fn(|part| {
            splits?.get((member, part as u16)).map(|seconds| (seconds * 1e3).round() / 1e3)
        }),
        values: MetricValues(
            values.map(|(at, value)| (run.metrics.name(at.into()), Number(value))).collect(),
        ),
    }
}
