//! A second training in one output folder leaves the first one's checkpoints, unless it happens to
//! save at the same steps. Their histories are runs of their own.

use std::cmp::Reverse;
use std::path::Path;

use super::history::History;
use super::{FILE_NAME, TrainerState, checkpoint_number, read_text};
use crate::io::Pulse;
use crate::io::tail::Stamp;
use crate::metrics::Skips;
use crate::model::runs::Run;

/// A run for each history in `files` that is no part of `current` or of another, with its name.
/// The files come newest first.
pub fn find(
    current: &History,
    files: &[(&Path, Stamp)],
    skips: &Skips,
    pulse: &Pulse,
) -> Vec<(String, Run)> {
    let foreign_text = |&(path, stamp): &(&Path, Stamp)| {
        pulse.beat();
        let text = read_text(path, stamp).ok()?;
        let is_foreign = !current.contains(&History::parse(&text)?);
        is_foreign.then_some(text)
    };
    // Each state holds a whole history, so reading all at every save would take quadratic time.
    // Another training shows in the oldest file, or in one that is out of the order of the numbers.
    let number = |path: &Path| checkpoint_number(name(path));
    let newer = |place: usize| place.checked_sub(1).and_then(|newer| number(files[newer].0));
    let is_telling = |&(place, (path, _)): &(usize, &(&Path, Stamp))| {
        place + 1 == files.len() || number(path).is_none() || number(path) >= newer(place)
    };
    if !files.iter().enumerate().filter(is_telling).any(|(_, file)| foreign_text(file).is_some()) {
        return Vec::new();
    }
    let mut longest_first = files.to_vec();
    longest_first.sort_by_key(|(_, stamp)| Reverse(stamp.length));
    let mut found: Vec<(&Path, Stamp, String)> = Vec::new();
    for file @ (path, stamp) in longest_first {
        let Some(text) = foreign_text(&file) else { continue };
        let is_known = History::parse(&text).is_some_and(|history| {
            let mut known = found.iter().filter_map(|(.., text)| History::parse(text));
            known.any(|known| known.contains(&history))
        });
        if !is_known {
            found.push((path, stamp, text));
        }
    }
    let to_run = |(path, stamp, text): &(&Path, Stamp, String)| {
        let history = History::parse(text)?;
        let run = history.to_run(path.display().to_string(), stamp.modified_at(), skips);
        let has_values = run.metrics.iter().next().is_some();
        has_values.then(|| (name(path).to_owned(), run))
    };
    found.iter().filter_map(to_run).collect()
}

fn name(path: &Path) -> &str {
    let folder = path.parent().and_then(Path::file_name).and_then(|name| name.to_str());
    folder.filter(|name| TrainerState::is_checkpoint(name)).unwrap_or(FILE_NAME)
}
