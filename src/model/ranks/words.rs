//! Phrases that several causes share.

use super::{CodeLocation, Job, Rank};
use crate::model::finding::Finding;

const MAX_LISTED: usize = 16;

/// As in "Rank 1 on node-2 (GPU 3)".
pub fn who(job: &Job, rank: &Rank) -> String {
    let gpu = match (job.gpu_of(rank), &rank.status.gpu) {
        (Some(record), _) => format!(" (GPU {})", record.index),
        // The number that CUDA gives a process may not be the one that nvidia-smi shows.
        (None, Some(gpu)) => {
            format!(" ({})", format!("cuda:{} {}", gpu.index, gpu.uuid).trim_end())
        }
        (None, None) => String::new(),
    };
    format!("Rank {} on {}{gpu}", rank.number(), rank.identity.hostname)
}

/// As in "ranks 1, 2".
pub fn listed(ranks: impl IntoIterator<Item = u32>) -> String {
    let ranks = Vec::from_iter(ranks);
    let names: Vec<_> = ranks.iter().take(MAX_LISTED).map(u32::to_string).collect();
    let more = match ranks.len().saturating_sub(MAX_LISTED) {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    format!("rank{} {}{more}", if ranks.len() == 1 { "" } else { "s" }, names.join(", "))
}

pub fn numbers<'a>(ranks: &'a [&Rank]) -> impl Iterator<Item = u32> + 'a {
    ranks.iter().map(|rank| rank.number())
}

/// A sentence on the ranks after the first, or nothing if there are none.
pub fn likewise(ranks: impl IntoIterator<Item = u32>) -> String {
    match Vec::from_iter(ranks.into_iter().skip(1)) {
        rest if rest.is_empty() => String::new(),
        rest => format!(" The same holds for {}.", listed(rest)),
    }
}

/// As in " at train.py:7 in main", or nothing where the line is unknown.
pub fn at(line: &str) -> String {
    if line.is_empty() { String::new() } else { format!(" at {line}") }
}

pub fn at_place(place: Option<&CodeLocation>) -> String {
    at(place.map_or("", |place| &place.line))
}

pub fn signal_name(number: i32) -> String {
    #[cfg(unix)]
    if let Ok(signal) = nix::sys::signal::Signal::try_from(number) {
        return signal.as_str().to_owned();
    }
    format!("signal {number}")
}

impl Finding {
    /// Names these ranks, unless they are all of the job's ranks, in which case the cause is the
    /// whole job's.
    pub(super) fn blaming(self, job: &Job, ranks: &[&Rank]) -> Self {
        let is_whole_job = job.world() > 1 && ranks.len() >= job.world() as usize;
        if is_whole_job { self } else { self.naming(numbers(ranks)) }
    }

    /// Clears the code location, for when it says nothing about the cause.
    pub(super) fn without_place(self) -> Self {
        Self { stack: Vec::new(), line: None, source: None, ..self }
    }

    pub(super) fn with_stack(self, place: Option<&CodeLocation>) -> Self {
        match place {
            Some(place) => {
                Self { stack: place.stack.clone(), ..self.at(&place.line, &place.source) }
            }
            None => self,
        }
    }
}
