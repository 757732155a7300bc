//! The `run-ID.wandb` file that Weights & Biases writes for each run, offline and online.

mod blocks;
mod records;
#[cfg(test)]
pub mod tests;

use self::blocks::{Blocks, MAGIC};
use self::records::WandbDraft;
use super::reader::{
    Claim, Fit, Input, LogFormat, LogProblem, Origin, RunReader, Unclaimed, only_run,
};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::tail::Tail;
use crate::model::runs::{Run, RunState};

/// Copies of the job's output and code, and wandb's own logs.
const OWN_FOLDERS: [&str; 3] = ["files", "logs", "tmp"];

pub static FORMAT: LogFormat = LogFormat {
    wants,
    claim,
    recognise: |sample| if sample.bytes.starts_with(MAGIC) { Fit::Yes } else { Fit::No },
    ..LogFormat::new("W&B's runs", Origin::Wandb, open)
};

fn wants(name: &str) -> bool {
    name.ends_with(".wandb") && !name.starts_with('.')
}

fn claim(listing: &mut Unclaimed) -> Vec<Claim> {
    let files = listing.take_files(wants);
    if !files.is_empty() {
        listing.keep_out_of(&OWN_FOLDERS);
    }
    let is_alone = files.len() == 1;
    let claim = |path: InputPath| Claim {
        name: if is_alone { String::new() } else { path.name().into() },
        files: vec![path],
    };
    files.into_iter().map(claim).collect()
}

fn open(input: Input) -> Box<dyn RunReader> {
    Box::new(WandbFile::new(input.path))
}

/// Follows one file.
struct WandbFile {
    tail: Tail,
    blocks: Blocks,
    draft: WandbDraft,
    problem: Option<LogProblem>,
}

impl WandbFile {
    fn new(path: InputPath) -> Self {
        let draft = WandbDraft::new(Run::draft(path.display(), path.skips().clone()));
        Self { tail: Tail::new(path), blocks: Blocks::default(), draft, problem: None }
    }

    fn read(&mut self, heartbeat: &Heartbeat) -> std::io::Result<bool> {
        let Some(mut changed) = self.tail.open_if_changed()? else { return Ok(false) };
        if changed.is_other {
            *self = Self::new(self.tail.path().clone());
        }
        let Self { tail, blocks, draft, .. } = self;
        let outcome = tail.read(&mut changed, heartbeat, |chunk| {
            blocks.feed(chunk, &mut |record| draft.take(record))
        });
        draft.pause(changed.stamp.modified_at());
        outcome.map(|()| true)
    }
}

impl RunReader for WandbFile {
    fn set_files(&mut self, files: Vec<InputPath>) {
        if let Some(path) = files.into_iter().next().filter(|path| path != self.tail.path()) {
            *self = Self::new(path);
        }
    }

    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        let outcome = self.read(heartbeat);
        let path = self.tail.path();
        self.problem = match &outcome {
            Err(error) => Some(LogProblem::unreadable(path, error)),
            Ok(_) if self.blocks.is_foreign() => Some(LogProblem::Unclear(format!(
                "{} does not have the header of a W&B file; if it is a Git LFS pointer, run `git lfs pull`",
                path.display()
            ))),
            Ok(_) if self.draft.run.metrics.len() == 0 => {
                Some(LogProblem::NoLog(format!("{} has no logged value", path.display())))
            }
            Ok(_) => None,
        };
        outcome.unwrap_or(false)
    }

    /// A run without values is shown only if it failed.
    fn runs(&mut self) -> Vec<(String, Run)> {
        only_run(
            Some(&mut self.draft.run)
                .filter(|run| run.metrics.len() > 0 || run.status.state == Some(RunState::Failed)),
        )
    }

    fn problem(&self) -> Option<LogProblem> {
        self.problem.clone()
    }
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(data: &[u8], path: InputPath) -> Run {
    let mut file = WandbFile::new(path);
    file.blocks.feed(data, &mut |record| file.draft.take(record));
    file.draft.take(Some(data));
    file.draft.pause(0.0);
    file.draft.run
}
