//! DVCLive's folder: a table for each metric below `plots/metrics`, and `params.yaml`.

use std::sync::Arc;

use super::reader::{Claim, Input, LogFormat, Origin, RunReader, Unclaimed, only_run};
use super::rereading::Rereading;
use super::{hyperparameters, series};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::model::runs::{Point, Run};

const METRICS: &str = "plots/metrics";
const MAX_BYTES: u64 = 1 << 30;

pub static FORMAT: LogFormat =
    LogFormat { claim, ..LogFormat::new("DVCLive's folders", Origin::Whole, open) };

fn claim(listing: &mut Unclaimed) -> Vec<Claim> {
    let is_table = |(name, ..): &(String, _, _)| name.ends_with(".tsv");
    let is_run = listing.has_folder("plots")
        && listing.path.join(METRICS).as_path().is_dir()
        && listing.path.join(METRICS).files_below().0.iter().any(is_table);
    if is_run {
        listing.keep_out_of(&["plots"]);
        // `metrics.json` only repeats each metric's last value.
        listing.files.remove("metrics.json");
    }
    Claim::of_folder(is_run, Vec::new())
}

fn open(input: Input) -> Box<dyn RunReader> {
    Box::new(DvcliveRun { path: input.path, rereading: Rereading::default(), run: None })
}

struct DvcliveRun {
    path: InputPath,
    rereading: Rereading,
    run: Option<Run>,
}

/// The last two columns are the step and the value. A time may come before them.
fn points(text: &str, path: &InputPath) -> Vec<Point> {
    let rows = text.lines().zip(1..).skip(1).filter(|(line, _)| !line.trim().is_empty());
    let point = |(line, number): (&str, u64)| {
        let mut cells = line.trim_end().rsplit('\t');
        let point = cells
            .next()
            .and_then(|value| value.parse().ok())
            .zip(cells.next().and_then(|step| step.parse().ok()));
        if point.is_none() {
            path.skips().add(
                "bad_row",
                format_args!(
                    "{}, line {number} is not a step and a value, and is skipped",
                    path.display()
                ),
            );
        }
        point.map(|(value, step)| (step, value))
    };
    rows.filter_map(point).collect()
}

impl RunReader for DvcliveRun {
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        let (mut tables, _) = self.path.join(METRICS).files_below();
        tables.retain(|(name, ..)| name.ends_with(".tsv"));
        tables.sort_by(|a, b| a.0.cmp(&b.0));
        let settings = self.path.join("params.yaml");
        let present = Some(&settings).filter(|path| path.as_path().exists());
        self.rereading.if_changed(
            tables.iter().map(|(_, path, _)| path).chain(present),
            |written_at| {
                let run = self.run.insert(series::draft(&self.path, written_at));
                for (name, path, _) in &tables {
                    heartbeat.beat();
                    match path.read_text(MAX_BYTES) {
                        Ok(text) => series::record(
                            run,
                            name.trim_end_matches(".tsv"),
                            [points(&text, path)],
                        ),
                        Err(error) if path.is_unreported(&error) => {
                            run.skip("unreadable_file", format_args!("cannot read {name}: {error}"))
                        }
                        Err(_) => {}
                    }
                }
                let found =
                    present.and_then(|path| hyperparameters::parse(&path.read_small().ok()?).ok());
                run.params = Arc::new(found.unwrap_or_default().params);
            },
        )
    }

    fn runs(&mut self) -> Vec<(String, Run)> {
        only_run(self.run.as_mut().filter(|run| run.newest_round().is_some()))
    }
}
