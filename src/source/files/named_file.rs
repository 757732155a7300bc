//! One log that the user names, whatever its name and format.

use std::collections::BTreeSet;

use super::Context;
use super::candidate::Candidate;
use super::duplicates::Role;
use crate::format::reader::Problem;

/// Follows the file, and shows the runs in it.
pub struct NamedFile {
    file: Candidate,
    shown: BTreeSet<String>,
}

impl NamedFile {
    pub fn new(context: &Context) -> Self {
        Self { file: Candidate::new(context.root.clone(), true), shown: BTreeSet::new() }
    }

    pub fn is_waiting(&self) -> bool {
        self.file.is_waiting()
    }

    pub fn read(&mut self, context: &Context) -> Result<(), String> {
        let changed = self.file.catch_up(true, ".", context);
        // A file that was emptied keeps its old values until it has new ones.
        if let Some((_, runs)) =
            changed.then(|| self.file.runs()).flatten().filter(|(_, runs)| !runs.is_empty())
        {
            let (name, mut ids) = (self.file.path().name(), BTreeSet::new());
            for (part, run) in runs {
                let id = if part.is_empty() { name.to_string() } else { format!("{name}/{part}") };
                context.publisher.show(&id, Role::Alone, run);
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
            .map(|error| Problem::unreadable(self.file.path(), &error));
        match missing.as_ref().or(self.file.problem()) {
            None => Ok(()),
            Some(problem @ Problem::Unreadable(_)) => {
                Err(format!("{problem}; check --rounds.file"))
            }
            Some(problem) => Err(problem.to_string()),
        }
    }
}
