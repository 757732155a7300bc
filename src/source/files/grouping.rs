//! Merges one folder's logs into runs, names the runs, and adds what the other files in the folder say.

use std::collections::HashMap;
use std::sync::Arc;

use super::duplicates::DuplicateRole;
use super::merge::{LogRelation, join};
use super::names::{self, below};
use super::settings::{self, Settings};
use super::trial::Trial;
use crate::model::runs::{Param, Run, RunState};

/// In a folder of more runs than this, a log can join only the first few, or one with the same stem.
const MAX_COMPARED: usize = 32;

/// Where a log's values are from.
#[derive(Clone, Copy, PartialEq)]
pub enum LogFile<'a> {
    Trainer,
    /// With its file's name.
    Table(&'a str),
    Events,
    /// A document or a printed log, with its file's name.
    Text(&'a str),
}

/// The logs that are one run. The first one's values count.
struct LogGroup<'a> {
    files: Vec<LogFile<'a>>,
    run: Run,
}

/// The folder's id and the files beside its logs: hyperparameters and Ray Tune's markers.
pub struct FolderContext<'a> {
    pub id: &'a str,
    pub settings: &'a Settings,
    pub trial: &'a Trial,
    /// The trial's event file records an end.
    pub is_closed: bool,
}

impl LogFile<'_> {
    fn is_plain(self) -> bool {
        !matches!(self, Self::Table(name) | Self::Text(name) if !names::is_plain(name))
    }
}

impl FolderContext<'_> {
    /// Merges the logs into runs, and returns each with its id. `logs` must have the most exact format first.
    pub fn group(&self, logs: Vec<(LogFile, Run)>) -> Vec<(String, DuplicateRole, Run)> {
        let (mut groups, mut by_stem) = (Vec::<LogGroup>::new(), HashMap::new());
        for (file, mut run) in logs {
            if file == LogFile::Events {
                mark_trainer_end(&mut run);
            }
            if run.newest_round().is_none() {
                continue;
            }
            let stem = if let LogFile::Table(name) | LogFile::Text(name) = file {
                names::stem(name)
            } else {
                ""
            };
            let mut places = (0..groups.len().min(MAX_COMPARED)).chain(by_stem.get(stem).copied());
            match places.find_map(|at| Some((self.joined(&groups[at], file, &run)?, at))) {
                Some((joined, at)) => {
                    groups[at].run = joined;
                    groups[at].files.push(file);
                }
                None => {
                    by_stem.insert(stem, groups.len());
                    groups.push(LogGroup { files: vec![file], run });
                }
            }
        }
        let main = self.main_group(&groups);
        let named = groups.into_iter().enumerate().map(|(place, mut group)| {
            self.complete(&mut group);
            let id = match group.files[0] {
                _ if main == Some(place) => self.id.to_owned(),
                LogFile::Table(name) | LogFile::Text(name) => below(self.id, name),
                LogFile::Trainer | LogFile::Events => below(self.id, "events.out.tfevents"),
            };
            let role = if main == Some(place) { self.role(&group) } else { DuplicateRole::Alone };
            (id, role, group.run)
        });
        named.collect()
    }

    /// Picks the group that is named after the folder. Of two generically named tables, neither is picked. A
    /// printed log or a document is picked only if there is nothing else.
    fn main_group(&self, groups: &[LogGroup]) -> Option<usize> {
        let texts =
            groups.iter().filter(|group| matches!(group.files[0], LogFile::Text(_))).count();
        let groups = if texts < groups.len() { &groups[..groups.len() - texts] } else { groups };
        let places = |fits: fn(&LogFile) -> bool| -> Vec<usize> {
            (0..groups.len()).filter(|&at| groups[at].files.iter().any(fits)).collect()
        };
        let own_formats = places(|file| matches!(file, LogFile::Trainer | LogFile::Events));
        let plain = places(|file| file.is_plain());
        (own_formats.first().copied())
            .or((plain.len() == 1).then(|| plain[0]))
            .or((groups.len() == 1 && self.id != ".").then_some(0))
    }

    /// The group's run with this log added, if they are one run.
    fn joined(&self, group: &LogGroup, file: LogFile, run: &Run) -> Option<Run> {
        let is_text = matches!(file, LogFile::Text(_));
        let is_plain = !is_text && file.is_plain() && group.files.iter().any(|own| own.is_plain());
        let is_sibling = |own: &LogFile| match (own, file) {
            (LogFile::Table(a), LogFile::Table(b)) | (LogFile::Text(a), LogFile::Text(b)) => {
                names::ending(a) == names::ending(b)
            }
            _ => false,
        };
        let has_sibling = group.files.iter().any(is_sibling);
        // Participants' values cannot be moved to another run.
        if run.members.iter().next().is_some() || (has_sibling && !is_plain) {
            return None;
        }
        let pair = match (group.files[0], file) {
            _ if has_sibling => LogRelation::SameFormat,
            (LogFile::Trainer, LogFile::Events) => LogRelation::TrainerAndEvents,
            (LogFile::Trainer, _) => LogRelation::TrainerAndTracker,
            (_, LogFile::Events) if self.is_yolo(group) => LogRelation::Ultralytics,
            (_, LogFile::Events) => LogRelation::TableAndEvents,
            _ => LogRelation::OtherFormat,
        };
        let joined = join(&group.run, run, pair)?;
        let is_known_layout =
            file == LogFile::Events && (self.is_lightning(group) || self.is_yolo(group));
        // `train.csv` and `test.csv` may well both start with an accuracy of 0.
        let is_doubtful =
            joined.has_unrelated_metric || (has_sibling && joined.has_constant_result);
        (is_known_layout || (!is_doubtful && (joined.shares_values || is_plain)))
            .then_some(joined.run)
    }

    fn is_lightning(&self, group: &LogGroup) -> bool {
        self.is_lightnings_folder() && group.files.contains(&LogFile::Table("metrics.csv"))
    }

    fn is_lightnings_folder(&self) -> bool {
        self.settings.has(settings::LIGHTNING) || names::last_part(self.id).starts_with("version_")
    }

    fn is_yolo(&self, group: &LogGroup) -> bool {
        settings::YOLO.iter().any(|name| self.settings.has(name))
            && group.files.contains(&LogFile::Table("results.csv"))
    }

    pub fn add_params(&self, run: &mut Run) {
        let beside = &self.settings.params;
        if run.params.is_empty() {
            run.params = beside.clone();
        } else if !beside.is_empty() {
            Arc::make_mut(&mut run.params).extend((**beside).clone());
        }
    }

    /// Adds the hyperparameters, and the plan and end that the layout gives.
    fn complete(&self, group: &mut LogGroup) {
        let (is_yolo, run) = (self.is_yolo(group), &mut group.run);
        self.add_params(run);
        let (newest, mut end) = (run.newest_round(), None);
        if let (true, Some(&Param::Number(epochs @ 1.0..))) = (is_yolo, run.params.get("epochs")) {
            let counts_from_zero = run.metrics.iter().any(|(_, one)| one.value.get(0).is_some());
            run.status.planned_rounds = Some(epochs as u64);
            let last = epochs as i64 - i64::from(counts_from_zero);
            end = (newest >= Some(last)).then_some(RunState::Completed);
        }
        end = end.or(self.trial.end(run.last_progress_at, self.is_closed));
        if end.is_some() {
            run.status.mark_end(end, run.last_progress_at);
        }
    }

    fn role(&self, group: &LogGroup) -> DuplicateRole {
        let is_trainers = ["train/epoch", "train/learning_rate"]
            .iter()
            .any(|name| group.run.curve(name).is_some());
        match group.files[..] {
            [LogFile::Trainer, ..] => DuplicateRole::Trainer,
            [LogFile::Events] if is_trainers => DuplicateRole::TrainersEvents,
            [LogFile::Events] if self.is_lightnings_folder() => DuplicateRole::Tracker,
            [LogFile::Events] => DuplicateRole::Events,
            _ if self.is_lightning(group) => DuplicateRole::Lightning,
            _ => DuplicateRole::Alone,
        }
    }
}

/// Marks the run as completed if its newest step has `train_runtime`, which Trainer logs once, as it ends.
fn mark_trainer_end(run: &mut Run) {
    let closed_at = run.curve("train/train_runtime").and_then(|curve| Some(curve.last()?.0));
    if closed_at.is_some() && closed_at == run.newest_round() {
        run.status.mark_end(Some(RunState::Completed), run.last_progress_at);
    }
}
