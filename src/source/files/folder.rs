//! One folder of the tree: what is in it, and which of its sub-folders are worth entering.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use super::duplicates::DuplicateRole;
use super::logs::{ClaimedLog, FolderLogs};
use super::{FilesContext, Scope, names, settings, trial};
use crate::format::reader::{Origin, Unclaimed};
use crate::io::input::InputPath;
use crate::io::names::name_to_text;
use crate::io::rotated;
use crate::io::walker::FolderState;
use crate::model::runs::Run;

/// Marks a Python environment.
const ENVIRONMENT_FILE: &str = "pyvenv.cfg";

/// The readers of one folder, and the runs that it has shown.
pub struct FolderReaders {
    id: String,
    /// Logs that make runs of their own, each with the ids that it has shown.
    own: Vec<(ClaimedLog, BTreeSet<String>)>,
    /// Logs that may be merged with each other into one run.
    logs: Option<Box<FolderLogs>>,
    shown: BTreeSet<String>,
}

/// Shows these runs, and removes those of `shown` that are not among them.
fn replace(
    shown: &mut BTreeSet<String>,
    runs: Vec<(String, DuplicateRole, Run)>,
    context: &FilesContext,
) {
    let ids = BTreeSet::from_iter(runs.iter().map(|(id, ..)| id.clone()));
    runs.into_iter().for_each(|(id, role, run)| context.publisher.show(&id, role, run));
    shown.difference(&ids).for_each(|id| context.publisher.remove(id));
    *shown = ids;
}

impl FolderReaders {
    pub fn is_waiting(&self) -> bool {
        self.logs.as_ref().is_some_and(|logs| logs.is_waiting())
    }

    fn read_own(&mut self, context: &FilesContext) -> bool {
        let mut changed = false;
        for (log, shown) in &mut self.own {
            if !log.catch_up(context) {
                continue;
            }
            changed = true;
            let id = |part: &str| {
                [&log.name, part]
                    .iter()
                    .filter(|own| !own.is_empty())
                    .fold(self.id.clone(), |id, own| names::below(&id, own))
            };
            let role = match log.format.origin {
                Origin::Mlflow => DuplicateRole::Tracker,
                Origin::Wandb => DuplicateRole::Start,
                _ => DuplicateRole::Alone,
            };
            let runs = Vec::from_iter(
                log.reader.runs().into_iter().map(|(part, run)| (id(&part), role, run)),
            );
            let Some(gone) = log.reader.gone_runs() else {
                replace(shown, runs, context);
                continue;
            };
            for id in gone.iter().map(|part| id(part)) {
                context.publisher.remove(&id);
                shown.remove(&id);
            }
            for (id, role, run) in runs {
                context.publisher.show(&id, role, run);
                shown.insert(id);
            }
        }
        changed
    }
}

impl FolderState for FolderReaders {
    type Context = FilesContext;

    fn new(id: String) -> Self {
        Self { id, own: Vec::new(), logs: None, shown: BTreeSet::new() }
    }

    fn wants(name: &str, context: &FilesContext) -> bool {
        let is_other = || {
            names::is_candidate(rotated::original_name(name).unwrap_or(name))
                || settings::wants(name)
                || [trial::ERROR, ENVIRONMENT_FILE].contains(&name)
        };
        context.scope.formats().iter().any(|format| (format.wants)(name))
            || (context.scope == Scope::Runs && is_other())
    }

    fn is_doubtful(name: &str) -> bool {
        let name = rotated::original_name(name).unwrap_or(name);
        names::is_candidate(name) && !names::may_be_log(name) && !settings::wants(name)
    }

    fn listed(
        &mut self,
        path: &InputPath,
        files: Vec<InputPath>,
        folders: &mut Vec<OsString>,
        context: &FilesContext,
    ) -> usize {
        let files =
            BTreeMap::from_iter(files.into_iter().map(|file| (file.name().into_owned(), file)));
        let mut listing = Unclaimed { path, files, folders };
        let (mut old, mut shared, mut count) = (std::mem::take(&mut self.own), Vec::new(), 0);
        for &format in context.scope.formats() {
            for claim in (format.claim)(&mut listing) {
                count += claim.files.len().max(1);
                if format.origin < Origin::Mlflow {
                    shared.push((format, claim));
                    continue;
                }
                let known = old
                    .iter()
                    .position(|(log, _)| log.is_for(format, &claim))
                    .map(|at| old.swap_remove(at));
                let (mut log, shown) = known.unwrap_or_else(|| {
                    (ClaimedLog::open(format, &claim, path, context), BTreeSet::new())
                });
                log.reader.set_files(claim.files);
                self.own.push((log, shown));
            }
        }
        old.into_iter().for_each(|(_, mut shown)| replace(&mut shown, Vec::new(), context));
        if listing.files.remove(ENVIRONMENT_FILE).is_some() {
            listing.keep_out_of(&["lib", "share"]);
        }
        let has_candidates = listing.files.keys().any(|name| names::is_candidate(name));
        if has_candidates || !shared.is_empty() {
            count += self.logs.get_or_insert_default().set_files(shared, &mut listing, context);
        } else if self.logs.take().is_some() {
            replace(&mut self.shown, Vec::new(), context);
        }
        folders.retain(|name| {
            context.scope == Scope::Events || !names::is_skipped(&name_to_text(name))
        });
        count
    }

    fn read(&mut self, context: &FilesContext) -> bool {
        let mut changed = false;
        if let Some(logs) = &mut self.logs
            && logs.catch_up(&self.id, context)
        {
            let mut runs = logs.runs(&self.id, context);
            // A log that is the whole folder already has the folder's id, so this run goes below it.
            let is_taken = self.own.iter().any(|(log, _)| log.name.is_empty());
            for (id, ..) in runs.iter_mut().filter(|(id, ..)| is_taken && *id == self.id) {
                *id = names::below(id, "logs");
            }
            replace(&mut self.shown, runs, context);
            changed = true;
        }
        self.read_own(context) || changed || self.is_waiting()
    }

    fn gone(mut self, context: &FilesContext) {
        let own = self.own.iter_mut().map(|(_, shown)| shown);
        own.chain([&mut self.shown]).for_each(|shown| replace(shown, Vec::new(), context));
    }
}
