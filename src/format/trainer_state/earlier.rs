//! A second training in one output folder leaves the first one's checkpoints, unless it happens to
//! save at the same steps. Their histories are runs of their own.

use std::cmp::Reverse;

use super::history::TrainerHistory;
use super::{FILE_NAME, MAX_BYTES, TrainerState, checkpoint_number};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::tail::Stamp;
use crate::metrics::Skips;
use crate::model::runs::Run;

/// A run for each history in `files` that is no part of `current` or of another, with its name.
/// The files come newest first.
pub fn find(
    current: &TrainerHistory,
    files: &[(&InputPath, Stamp)],
    skips: &Skips,
    heartbeat: &Heartbeat,
) -> Vec<(String, Run)> {
    let foreign_text = |&(path, _): &(&InputPath, Stamp)| {
        heartbeat.beat();
        let text = path.read_text(MAX_BYTES).ok()?;
        let is_foreign = !current.contains(&TrainerHistory::parse(&text)?);
        is_foreign.then_some(text)
    };
    // Each state holds a whole history, so reading all at every save would take quadratic time.
    // Another training shows in the oldest file, or in one that is out of the order of the numbers.
    let number = |path: &InputPath| checkpoint_number(&name(path));
    let newer = |place: usize| place.checked_sub(1).and_then(|newer| number(files[newer].0));
    let is_telling = |&(place, (path, _)): &(usize, &(&InputPath, Stamp))| {
        place + 1 == files.len() || number(path).is_none() || number(path) >= newer(place)
    };
    if !files.iter().enumerate().filter(is_telling).any(|(_, file)| foreign_text(file).is_some()) {
        return Vec::new();
    }
    let mut longest_first = files.to_vec();
    longest_first.sort_by_key(|(_, stamp)| Reverse(stamp.length));
    let mut found: Vec<(&InputPath, Stamp, String)> = Vec::new();
    for file @ (path, stamp) in longest_first {
        let Some(text) = foreign_text(&file) else { continue };
        let is_known = TrainerHistory::parse(&text).is_some_and(|history| {
            let mut known = found.iter().filter_map(|(.., text)| TrainerHistory::parse(text));
            known.any(|known| known.contains(&history))
        });
        if !is_known {
            found.push((path, stamp, text));
        }
    }
    let to_run = |(path, stamp, text): &(&InputPath, Stamp, String)| {
        let history = TrainerHistory::parse(text)?;
        let run = history.to_run(path.display(), stamp.modified_at(), skips);
        let has_values = run.metrics.iter().next().is_some();
        has_values.then(|| (name(path), run))
    };
    found.iter().filter_map(to_run).collect()
}

fn name(path: &InputPath) -> String {
    let folder = path.parent().name().into_owned();
    if TrainerState::is_checkpoint(&folder) { folder } else { FILE_NAME.to_owned() }
}
