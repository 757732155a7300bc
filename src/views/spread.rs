//! How participants' values differ in each round, and who is worst off.

use std::io::{self, Write};

use serde::Serialize;

use super::goal::Goal;
use crate::model::runs::Run;
use crate::output::{Cell, Format, Number, Screen, write_json_rows, write_rows};

const HEADINGS: [&str; 12] = [
    "run",
    "round",
    "metric",
    "reports",
    "mean",
    "weighted_mean",
    "deviation",
    "min",
    "max",
    "worst",
    "worst_participant",
    "worst_name",
];

/// One metric in one round.
#[derive(Clone, Serialize)]
struct SpreadRow<'a> {
    run: &'a str,
    round: i64,
    metric: &'a str,
    reports: usize,
    mean: Number,
    weighted_mean: Option<Number>,
    /// The population standard deviation over the participants (divided by n).
    deviation: Number,
    min: Number,
    max: Number,
    /// The `worst` fields are `None` if the metric's name does not say which way is better.
    worst: Option<Number>,
    worst_participant: Option<&'a str>,
    worst_name: Option<&'a str>,
}

pub fn write(
    out: &mut dyn Write,
    runs: &[&Run],
    format: Format,
    screen: Option<Screen>,
) -> io::Result<()> {
    let goals_of = |run: &&Run| Vec::from_iter(run.metrics.iter().map(|(name, _)| Goal::of(name)));
    let goals = Vec::from_iter(runs.iter().map(goals_of));
    let rows = runs.iter().zip(&goals).flat_map(|(&run, goals)| {
        run.history.rounds().flat_map(move |round| rows(run, round, goals))
    });
    if format == Format::Json {
        return write_json_rows(out, rows);
    }
    let body = rows.map(|row| {
        let figures = [
            Some(row.mean),
            row.weighted_mean,
            Some(row.deviation),
            Some(row.min),
            Some(row.max),
            row.worst,
        ];
        let mut cells = vec![Cell::Text(row.run), Cell::Integer(row.round), Cell::Text(row.metric)];
        cells.push(Cell::Integer(row.reports as i64));
        cells.extend(figures.map(|figure| Cell::from(figure.map(|Number(value)| value))));
        cells.extend(
            [row.worst_participant, row.worst_name].map(|own| own.map_or(Cell::Empty, Cell::Text)),
        );
        cells
    });
    write_rows(
        out,
        &HEADINGS.map(String::from),
        body,
        format,
        screen,
        "No participant has reported yet.",
    )
}

fn rows<'a>(run: &'a Run, round: i64, goals: &[Option<Goal>]) -> Vec<SpreadRow<'a>> {
    let mut values =
        Vec::from_iter(run.history.round(round).into_iter().flat_map(|all| all.iter()));
    // Sort by value, the order in which the run's own mean is summed, so that both round the same way.
    values.sort_by(|((_, a), x), ((_, b), y)| a.cmp(b).then(x.total_cmp(y)));
    let row = |same: &[((u32, u16), f64)]| {
        let metric = usize::from(same[0].0.1);
        let own = || same.iter().map(|&(_, value)| value);
        let mean = own().sum::<f64>() / same.len() as f64;
        let variance = own().map(|value| (value - mean).powi(2)).sum::<f64>() / same.len() as f64;
        let worst = goals[metric].and_then(|goal| {
            let extreme = if goal == Goal::Min { same.last() } else { same.first() };
            same.iter().find(|(_, value)| value.is_nan()).or(extreme)
        });
        let member = worst.map(|&((member, _), _)| member as usize);
        SpreadRow {
            run: &run.id,
            round,
            metric: run.metrics.name(metric),
            reports: same.len(),
            mean: Number(mean),
            weighted_mean: run.metrics[metric].weighted_mean.get(round).map(Number),
            deviation: Number(variance.sqrt()),
            min: Number(own().fold(f64::NAN, f64::min)),
            max: Number(own().fold(f64::NAN, f64::max)),
            worst: worst.map(|&(_, value)| Number(value)),
            worst_participant: member.map(|at| run.members.name(at)),
            worst_name: member.map(|at| &*run.members[at].name).filter(|name| !name.is_empty()),
        }
    };
    values.chunk_by(|a, b| a.0.1 == b.0.1).map(row).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::metrics::Skips;

    #[test]
    fn the_weighted_mean_stands_beside_the_plain_one_with_the_worst_off() {
        let mut run = Run::draft("run".into(), Skips::new("test"));
        run.report(1, "big", "", [("loss", 1.0), ("accuracy", 0.25), ("num_examples", 30.0)]);
        run.report(1, "small", "", [("loss", 3.0), ("accuracy", 0.75), ("num_examples", 10.0)]);
        run.report(2, "big", "", [("loss", 1.0), ("num_examples", 30.0)]);
        run.report(2, "small", "", [("loss", f64::NAN)]);
        let mut out = Vec::new();
        write(&mut out, &[&run.settled_copy()], Format::Json, None).unwrap();
        let rows: Vec<serde_json::Value> = serde_json::from_slice(&out).unwrap();
        let keys = ["metric", "mean", "weighted_mean", "deviation", "worst_participant"];
        let rows = Vec::from_iter(rows.iter().map(|row| json!(keys.map(|key| &row[key]))));
        assert_eq!(rows[0], json!(["loss", 2.0, 1.5, 1.0, "small"]));
        assert_eq!(rows[1], json!(["accuracy", 0.5, 0.375, 0.25, "big"]));
        assert_eq!(rows[2], json!(["num_examples", 20.0, null, 10.0, null]));
        // One of the two gave no count in this round.
        assert_eq!(rows[3], json!(["loss", "NaN", null, "NaN", "small"]));
    }
}
