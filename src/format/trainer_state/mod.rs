//! Hugging Face's `trainer_state.json`. Each checkpoint has one, with the whole history so far.

mod earlier;
mod history;
#[cfg(test)]
mod tests;

use std::io;

use self::history::TrainerHistory;
use super::reader::{
    Claim, FileSample, Fit, LogFormat, LogProblem, Origin, RunReader, Unclaimed, only_run,
};
use crate::clock::unix_now;
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::names::name_to_text;
use crate::io::tail::Stamp;
use crate::metrics::Skips;
use crate::model::runs::Run;

pub const FILE_NAME: &str = "trainer_state.json";
const MAX_BYTES: u64 = 256 << 20;
/// The file is written in place, so one that fails to parse this soon after a write may only be unfinished.
const WRITING_SECONDS: f64 = 10.0;
/// A longer gap between saves is recorded as the step's duration. Otherwise the run would seem to have
/// stopped between saves.
const LONG_PAUSE_SECONDS: f64 = 600.0;

pub static FORMAT: LogFormat = LogFormat {
    wants: |name| name == FILE_NAME,
    claim,
    recognise,
    ..LogFormat::new(FILE_NAME, Origin::Trainer, |input| Box::new(TrainerState::new(input.skips)))
};

fn claim(listing: &mut Unclaimed) -> Vec<Claim> {
    let checkpoints =
        listing.folders.extract_if(.., |name| TrainerState::is_checkpoint(&name_to_text(name)));
    let mut files = Vec::from_iter(checkpoints.map(|name| listing.path.join(name).join(FILE_NAME)));
    files.extend(listing.files.remove(FILE_NAME));
    Claim::of_folder(!files.is_empty(), files)
}

fn recognise(sample: &FileSample) -> Fit {
    let is_state =
        sample.text.trim_start().starts_with('{') && sample.text.contains("\"log_history\"");
    if is_state && sample.input.is_named { Fit::Yes } else { Fit::No }
}

/// Follows the state files of one training, and fills a draft run from the one that is current.
pub struct TrainerState {
    /// Each state file with its stamp when last read. The highest checkpoint comes first.
    files: Vec<(InputPath, Option<Stamp>)>,
    draft: Option<Run>,
    earlier: Vec<(String, Run)>,
    problem: Option<String>,
    read_again_at: Option<f64>,
    skips: Skips,
}

impl TrainerState {
    /// Whether a folder of this name holds a state of the training in the folder above it.
    pub fn is_checkpoint(name: &str) -> bool {
        let is_known = |end| ["best", "last", "final"].contains(&end);
        checkpoint_number(name).is_some()
            || name.strip_prefix("checkpoint-").is_some_and(is_known)
            || name.strip_suffix("-checkpoint").is_some_and(is_known)
    }

    pub fn new(skips: Skips) -> Self {
        let (files, draft, earlier, problem, read_again_at) = Default::default();
        Self { files, draft, earlier, problem, read_again_at, skips }
    }

    /// The current run, if it has values. Its last progress time is set, and so is its end if it has one.
    pub fn run(&mut self) -> Option<&mut Run> {
        self.draft.as_mut().filter(|run| run.metrics.iter().next().is_some())
    }

    /// Reads the most recently written state, since higher checkpoints are stale once training resumes from
    /// an earlier one. Copying mixes up file times, so a state that continues the newest one's history wins.
    fn read(&mut self, heartbeat: &Heartbeat) {
        let present = self.files.iter().filter_map(|(path, stamp)| Some((path, (*stamp)?)));
        let mut by_age: Vec<_> = present.clone().collect();
        by_age.sort_by(|a, b| b.1.modified_at().total_cmp(&a.1.modified_at()));
        self.problem = None;
        for (place, &(path, stamp)) in by_age.iter().enumerate() {
            heartbeat.beat();
            let (text, written_at) = (path.read_text(MAX_BYTES), stamp.modified_at());
            let Some(newest) = text.as_deref().ok().and_then(TrainerHistory::parse) else {
                let is_young = unix_now() - written_at < WRITING_SECONDS;
                if is_young {
                    self.read_again_at = Some(written_at + WRITING_SECONDS);
                }
                if is_young && self.draft.is_some() {
                    return;
                }
                if (!is_young || by_age.len() == 1) && !path.is_refused() {
                    self.problem.get_or_insert_with(|| describe(path, text.as_ref().err()));
                }
                continue;
            };
            let is_numbered = |path: &InputPath| checkpoint_number(&path.parent().name()).is_some();
            let rivals = present
                .enumerate()
                .filter(|&(rank, (other, _))| other != path && (rank == 0 || !is_numbered(other)));
            let texts: Vec<_> =
                rivals.filter_map(|(_, (path, _))| path.read_text(MAX_BYTES).ok()).collect();
            let histories = texts.iter().filter_map(|text| TrainerHistory::parse(text));
            let current = histories.fold(newest, |best, other| {
                heartbeat.beat();
                if other.continues(&best) { other } else { best }
            });
            let mut run = current.to_run(path.display(), written_at, &self.skips);
            let pause = by_age.get(place + 1).map(|(_, before)| written_at - before.modified_at());
            if let (Some(pause), Some(step)) = (pause, run.newest_round())
                && pause > LONG_PAUSE_SECONDS
                && !run.has_ended()
            {
                run.set_duration(step, pause);
            }
            self.draft = Some(run);
            self.earlier = earlier::find(&current, &by_age[place + 1..], &self.skips, heartbeat);
            return;
        }
        if by_age.is_empty() {
            (self.draft, self.earlier) = (None, Vec::new());
        }
    }
}

impl RunReader for TrainerState {
    /// The paths may come in any order. A checkpoint's file need not exist yet.
    fn set_files(&mut self, mut paths: Vec<InputPath>) {
        paths.sort_by_cached_key(|path| {
            std::cmp::Reverse((checkpoint_number(&path.parent().name()), path.as_path().to_owned()))
        });
        if !paths.iter().eq(self.files.iter().map(|(path, _)| path)) {
            self.files = paths.into_iter().map(|path| (path, None)).collect();
            self.read_again_at = Some(0.0);
        }
    }

    /// An unchanged file costs one `stat`.
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        let mut changed = self.read_again_at.take_if(|time| *time <= unix_now()).is_some();
        for (path, seen) in &mut self.files {
            let stamp = path.stamp().ok();
            changed |= std::mem::replace(seen, stamp) != stamp;
        }
        if changed {
            self.read(heartbeat);
        }
        changed
    }

    /// Other trainings whose states lie in the same folder have the name of their last checkpoint's
    /// folder, or [`FILE_NAME`] for a state that is in none.
    fn runs(&mut self) -> Vec<(String, Run)> {
        let mut runs = only_run(self.run());
        runs.extend(self.earlier.iter_mut().map(|(name, run)| (name.clone(), run.settled_copy())));
        runs
    }

    fn problem(&self) -> Option<LogProblem> {
        self.problem.clone().map(LogProblem::Unreadable)
    }
}

fn checkpoint_number(name: &str) -> Option<u64> {
    name.strip_prefix("checkpoint-")?.parse().ok()
}

fn describe(path: &InputPath, error: Option<&io::Error>) -> String {
    let path = path.display();
    match error {
        Some(error) => format!("cannot read {path}: {error}"),
        None => format!(
            "{path} is cut short, or is not a JSON object with a list `log_history`; copy it again, \
             or use an earlier checkpoint's"
        ),
    }
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(text: &str, skips: &Skips) -> Option<Run> {
    let history = TrainerHistory::parse(text)?;
    assert!(!history.continues(&history));
    Some(history.to_run("fuzz".into(), 0.0, skips))
}
