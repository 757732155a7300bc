//! The logs of one folder that may be merged into one run.

use std::collections::HashSet;

use super::candidates::Candidates;
use super::duplicates::DuplicateRole;
use super::grouping::{FolderContext, LogFile};
use super::names::{self, below};
use super::settings::{self, Settings};
use super::trial::{self, Trial};
use super::{FilesContext, Scope};
use crate::format::reader::{Claim, LogFormat, LogProblem, Origin, RunReader, Unclaimed};
use crate::io::input::InputPath;
use crate::io::rotated;
use crate::model::runs::Run;

/// In a folder with more `.json` and `.txt` files than this, only those named like logs are opened.
const MAX_COMMON_FILES: usize = 64;

/// A log that a format has found by its files' names.
pub struct ClaimedLog {
    pub format: &'static LogFormat,
    pub name: String,
    pub reader: Box<dyn RunReader>,
    path: InputPath,
    is_reported: bool,
    is_listed: bool,
}

impl ClaimedLog {
    pub fn open(
        format: &'static LogFormat,
        claim: &Claim,
        folder: &InputPath,
        context: &FilesContext,
    ) -> Self {
        let path = match claim.files.first() {
            Some(file) if !claim.name.is_empty() => file.clone(),
            _ => folder.clone(),
        };
        let reader = (format.open)(context.input(path.clone()));
        Self {
            format,
            name: claim.name.clone(),
            reader,
            path,
            is_reported: false,
            is_listed: false,
        }
    }

    pub fn is_for(&self, format: &LogFormat, claim: &Claim) -> bool {
        std::ptr::eq(self.format, format) && self.name == claim.name
    }

    /// Returns whether its runs may have changed.
    pub fn catch_up(&mut self, context: &FilesContext) -> bool {
        let (changed, problem) = (self.reader.catch_up(&context.heartbeat), self.reader.problem());
        let text = problem.as_ref().map(LogProblem::to_string);
        context.report(
            text.as_deref().filter(|_| !matches!(problem, Some(LogProblem::NoLog(_)))),
            &mut self.is_reported,
        );
        if self.is_listed != text.is_some() {
            self.is_listed = text.is_some();
            context.note_skipped(&self.path, text);
        }
        changed
    }
}

/// Follows a folder's mergeable logs, and builds runs from them.
#[derive(Default)]
pub struct FolderLogs {
    claimed: Vec<ClaimedLog>,
    candidates: Candidates,
    settings: Settings,
    trial: Trial,
    /// The folder is a Ray Tune trial, so its event files are used only to see whether it has ended.
    is_trial: bool,
    is_listed_anew: bool,
    has_changed: bool,
    has_runs: bool,
}

impl FolderLogs {
    /// Takes the rest of the listing's files, and returns how many of them it follows.
    pub fn set_files(
        &mut self,
        claims: Vec<(&'static LogFormat, Claim)>,
        listing: &mut Unclaimed,
        context: &FilesContext,
    ) -> usize {
        let mut old = std::mem::take(&mut self.claimed);
        for (format, claim) in claims {
            let known =
                old.iter().position(|log| log.is_for(format, &claim)).map(|at| old.swap_remove(at));
            let mut log =
                known.unwrap_or_else(|| ClaimedLog::open(format, &claim, listing.path, context));
            log.reader.set_files(claim.files);
            self.claimed.push(log);
        }
        let mut settings = listing.take_files(settings::wants);
        if listing.has_folder(settings::HYDRA_FOLDER) && context.scope == Scope::Runs {
            settings.push(listing.path.join(settings::HYDRA_FOLDER).join(settings::HYDRA));
        }
        self.settings.set_files(settings);
        let results = listing
            .files
            .get(trial::RESULTS)
            .filter(|_| self.settings.has(settings::TUNE))
            .cloned();
        let trial = Trial::new(results, listing.files.remove(trial::ERROR));
        self.has_changed |= !old.is_empty() || self.trial != trial;
        self.trial = trial;

        let mut files = std::mem::take(&mut listing.files);
        let rotated: HashSet<_> = files
            .keys()
            .filter_map(|name| Some(rotated::original_name(name)?.to_owned()))
            .collect();
        let has_many =
            files.keys().filter(|name| names::is_common(name)).count() > MAX_COMMON_FILES;
        files.retain(|name, _| names::is_candidate(name) && !(has_many && names::is_common(name)));
        let count = files.len();
        self.has_changed |= self.candidates.set_files(files, rotated);
        self.is_listed_anew = true;
        count
    }

    pub fn is_waiting(&self) -> bool {
        self.candidates.is_waiting()
    }

    /// Returns whether the runs may have changed.
    pub fn catch_up(&mut self, id: &str, context: &FilesContext) -> bool {
        let mut changed = std::mem::take(&mut self.has_changed);
        // Ray Tune writes each result three times, and only this file has every key.
        if self.settings.has(settings::TUNE) {
            let (has_run, has_changed) = self.candidates.read_first(trial::RESULTS, id, context);
            changed |= has_changed;
            self.is_trial = has_run;
            if has_run {
                self.candidates.leave_out(trial::TABLE);
            }
        }
        changed |= self.candidates.catch_up(id, context);
        self.claimed.iter_mut().for_each(|log| changed |= log.catch_up(context));
        if (std::mem::take(&mut self.is_listed_anew) && self.has_runs) || changed {
            changed |= self.settings.catch_up(context);
        }
        changed
    }

    /// Each run with its id.
    pub fn runs(&mut self, id: &str, context: &FilesContext) -> Vec<(String, DuplicateRole, Run)> {
        let claimed = self.claimed.iter_mut().map(|log| ("", log.format, log.reader.runs()));
        let mut found = Vec::from_iter(claimed.chain(self.candidates.runs()));
        if context.scope == Scope::Events {
            return found
                .into_iter()
                .flat_map(|(.., runs)| runs)
                .map(|(_, run)| (id.to_owned(), DuplicateRole::Alone, run))
                .collect();
        }
        found.sort_by_key(|(_, format, _)| format.origin);
        let events =
            found.extract_if(.., |(_, format, _)| self.is_trial && format.origin == Origin::Events);
        let is_closed =
            events.flat_map(|(.., runs)| runs).filter(|(_, run)| run.has_ended()).count() > 0;
        let surroundings =
            FolderContext { id, settings: &self.settings, trial: &self.trial, is_closed };
        let (mut logs, mut runs) = (Vec::new(), Vec::new());
        for (name, format, own) in found {
            for (part, mut run) in own {
                match format.origin {
                    Origin::Trainer if !part.is_empty() => {
                        runs.push((below(id, &part), DuplicateRole::EarlierTrainer, run))
                    }
                    _ if !part.is_empty() => {
                        surroundings.add_params(&mut run);
                        runs.push((
                            below(id, &format!("{name}/{part}")),
                            DuplicateRole::Alone,
                            run,
                        ));
                    }
                    Origin::Trainer => logs.push((LogFile::Trainer, run)),
                    Origin::Events => logs.push((LogFile::Events, run)),
                    Origin::Table => logs.push((LogFile::Table(name), run)),
                    _ => logs.push((LogFile::Text(name), run)),
                }
            }
        }
        runs.extend(surroundings.group(logs));
        self.has_runs = !runs.is_empty();
        runs
    }
}
