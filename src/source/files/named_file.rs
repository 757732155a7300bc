//! One log that the user names, whatever its name and format.

use std::collections::BTreeSet;

use super::FilesContext;
use super::candidate::Candidate;
use super::duplicates::DuplicateRole;
use crate::format::reader::LogProblem;

/// Follows the file, and shows the runs in it.
pub struct NamedFile {
    file: Candidate,
    shown: BTreeSet<String>,
}

impl NamedFile {
    pub fn new(context: &FilesContext) -> Self {
        Self { file: Candidate::new(context.root.clone(), true), shown: BTreeSet::new() }
    }

    pub fn is_waiting(&self) -> bool {
        self.file.is_waiting()
    }

    pub fn read(&mut self, context: &FilesContext) -> Result<(), String> {
        let changed = self.file.catch_up(true, ".", context);
        // A file that was emptied keeps its old values until it has new ones.
        if let Some((_, runs)) =
            changed.then(|| self.file.runs()).flatten().filter(|(_, runs)| !runs.is_empty())
        {
            let (name, mut ids) = (self.file.path().name(), BTreeSet::new());
            for (part, run) in runs {
                let id = if part.is_empty() { name.to_string() } else { format!("{name}/{part}") };
                context.publisher.show(&id, DuplicateRole::Alone, run);
                ids.insert(id);
            }
            self.shown.difference(&ids).for_each(|id| context.publisher.remove(id));
            self.shown = ids;
        }
        // A reader of several files takes a missing one for one that is still to come.
        let missing = self
            .file
            .path()
            .stamp()
            .err()
            .map(|error| LogProblem::unreadable(self.file.path(), &error));
        match missing.as_ref().or(self.file.problem()) {
            None => Ok(()),
            Some(problem @ LogProblem::Unreadable(_)) => {
                Err(format!("{problem}; check --rounds.file"))
            }
            Some(problem) => Err(problem.to_string()),
        }
    }
}
