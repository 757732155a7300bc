//! The event files that the server writes for its sites, as those participants' values.

use std::collections::BTreeMap;

use super::{FileChange, exists};
use crate::format::events::EventFiles;
use crate::format::reader::RunReader;
use crate::io::Heartbeat;
use crate::io::input::{EntryKind, InputPath};
use crate::io::names::name_to_text;
use crate::model::runs::Run;

pub const FOLDER: &str = "tb_events";
/// Keeps these metrics apart from those of the same name that sites send with their results.
const PREFIX: &str = "tracked";
/// `add_scalars` makes a folder for each of its keys below the site's.
const MAX_DEPTH: usize = 4;

/// Follows each folder of event files below [`FOLDER`].
pub struct TrackedSites {
    path: InputPath,
    /// Keyed by the path below [`FOLDER`], which begins with the site's name.
    folders: BTreeMap<String, SiteFolder>,
}

struct SiteFolder {
    events: EventFiles,
    /// How many points of each tag the run has, and the last of them as its step and bits.
    reported: BTreeMap<String, (usize, (i64, u64))>,
}

impl TrackedSites {
    pub fn new(job: &InputPath) -> Self {
        Self { path: job.join(FOLDER), folders: BTreeMap::new() }
    }

    pub(super) fn catch_up(&mut self, run: &mut Run, heartbeat: &Heartbeat) -> FileChange {
        let mut change = FileChange::Nothing;
        for (name, files) in self.list() {
            let folder = self.folders.entry(name.clone()).or_insert_with(|| SiteFolder {
                events: EventFiles::new(self.path.join(&name).display(), self.path.skips().clone()),
                reported: BTreeMap::new(),
            });
            folder.events.set_files(files);
            if folder.events.catch_up(heartbeat) {
                change = change.max(folder.report(&name, run));
            }
        }
        change
    }

    /// Lists each folder that has event files, with those files.
    fn list(&self) -> Vec<(String, Vec<InputPath>)> {
        let top = exists(&self.path).then(|| (String::new(), self.path.clone(), 0));
        let (mut unseen, mut found) = (Vec::from_iter(top), Vec::new());
        while let Some((name, folder, depth)) = unseen.pop() {
            let mut files = Vec::new();
            // `InputPath` itself reports a folder that cannot be listed.
            let _ = folder.list(|own, kind| {
                let (path, own) = (folder.join(&own), name_to_text(&own));
                if kind == EntryKind::Folder && depth < MAX_DEPTH {
                    let separator = if depth == 0 { "" } else { "/" };
                    unseen.push((format!("{name}{separator}{own}"), path, depth + 1));
                } else if EventFiles::wants(&own) {
                    files.push(path);
                }
            });
            if !files.is_empty() {
                found.push((if depth == 0 { "server".into() } else { name }, files));
            }
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found
    }
}

impl SiteFolder {
    /// Adds the new points to the run, as the site's reports.
    fn report(&mut self, folder: &str, run: &mut Run) -> FileChange {
        let Some(events) = self.events.run().map(Run::settled_copy) else {
            return if self.reported.is_empty() {
                FileChange::Nothing
            } else {
                FileChange::Replaced
            };
        };
        let (site, below) = folder.split_at(folder.find('/').unwrap_or(folder.len()));
        for (tag, metric) in events.metrics.iter() {
            let points = metric.value.points();
            let Some(last) = points.last() else { continue };
            let exactly = |(step, value): (i64, f64)| (step, value.to_bits());
            let known = self.reported.insert(tag.to_owned(), (points.len(), exactly(last)));
            let from = known.map_or(0, |(count, _)| count);
            if known.is_some_and(|(_, last)| {
                from > points.len() || exactly(points.at(from - 1)) != last
            }) {
                return FileChange::Replaced;
            }
            let name = format!("{PREFIX}{below}/{tag}");
            let Some(number) = run.metric(&name) else { continue };
            run.metrics[number].is_averaged = true;
            for (step, value) in points.range(from..points.len()) {
                run.report(step, site, &name, [(&*name, value)]);
            }
        }
        run.omissions.add_all(&events.omissions);
        events.last_progress_at.inspect(|&time| run.note_progress(time));
        FileChange::Grown
    }
}
