//! A run of Sacred's FileStorageObserver: `metrics.json`, `config.json` and `run.json` in one folder.

use std::sync::Arc;

use super::reader::{Claim, Input, LogFormat, LogProblem, Origin, RunReader, Unclaimed, only_run};
use super::rereading::Rereading;
use super::{document, hyperparameters};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::literal::{self, Literal};
use crate::model::runs::{Run, RunState};

const FILES: [&str; 3] = ["metrics.json", "config.json", "run.json"];
/// The captured output, and what some programs add. Both repeat the metrics.
const COPIES: [&str; 2] = ["cout.txt", "info.json"];

pub static FORMAT: LogFormat = LogFormat {
    wants: |name| FILES.contains(&name),
    claim,
    ..LogFormat::new("Sacred's runs", Origin::Whole, open)
};

fn claim(listing: &mut Unclaimed) -> Vec<Claim> {
    let has_values =
        || listing.files[FILES[0]].stamp().is_ok_and(|stamp| stamp.length > "{}\n".len() as u64);
    let is_sacreds = || {
        listing.files[FILES[2]]
            .read_text(document::MAX_BYTES)
            .is_ok_and(|text| text.contains("\"experiment\""))
    };
    let is_run =
        FILES.iter().all(|name| listing.files.contains_key(*name)) && has_values() && is_sacreds();
    listing.take_files(|name| is_run && (FILES.contains(&name) || COPIES.contains(&name)));
    Claim::of_folder(is_run, Vec::new())
}

fn open(input: Input) -> Box<dyn RunReader> {
    let files = FILES.map(|name| input.path.join(name));
    Box::new(SacredRun { files, rereading: Rereading::default(), run: None, problem: None })
}

struct SacredRun {
    files: [InputPath; 3],
    rereading: Rereading,
    run: Option<Run>,
    problem: Option<LogProblem>,
}

fn describe(run: &mut Run, about: &Literal) {
    let text = |key| about.get(key).and_then(Literal::text);
    // Sacred writes UTC without saying so.
    let time = |key| {
        Some(
            format!("{}Z", text(key)?).parse::<jiff::Timestamp>().ok()?.as_duration().as_secs_f64(),
        )
    };
    let end = match text("status") {
        Some("COMPLETED") => Some(RunState::Completed),
        Some("FAILED") => Some(RunState::Failed),
        Some("INTERRUPTED" | "TIMEOUT") => Some(RunState::Stopped),
        _ => None,
    };
    run.status.started_at = time("start_time");
    run.status.mark_end(end, time("stop_time").or(run.last_progress_at));
}

impl RunReader for SacredRun {
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        let Self { files, rereading, run, problem } = self;
        let [metrics, config, about] = &*files;
        rereading.if_changed(&*files, |written_at| {
            heartbeat.beat();
            let text = metrics.read_text(document::MAX_BYTES);
            *problem = text.as_ref().err().map(|error| LogProblem::unreadable(metrics, error));
            // A file that is being written is read again when that ends.
            let Some(values) = text.as_deref().ok().and_then(literal::parse) else { return };
            let run = run.insert(document::to_run(&values, metrics, written_at));
            let settings =
                config.read_small().ok().and_then(|text| hyperparameters::parse(&text).ok());
            run.params = Arc::new(settings.unwrap_or_default().params);
            let about = about.read_text(document::MAX_BYTES).unwrap_or_default();
            literal::parse(&about).inspect(|about| describe(run, about));
        })
    }

    fn runs(&mut self) -> Vec<(String, Run)> {
        only_run(self.run.as_mut().filter(|run| run.metrics.len() > 0))
    }

    fn problem(&self) -> Option<LogProblem> {
        self.problem.clone()
    }
}
