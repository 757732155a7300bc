//! The labels and keys by which the page refers to runs.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;

use crate::model::runs::Run;

const SHORT_ID: usize = 8;

/// A short stand-in for a run's id, so that 200 of them fit into one URL.
pub fn key_of(run: &Run) -> String {
    format!("{:012x}", FixedState::default().hash_one(&run.id) >> 16)
}

/// Gives each run a unique display label. Holds the number of runs with each name.
pub struct Labels<'a>(HashMap<&'a str, usize>);

impl<'a> Labels<'a> {
    pub fn new(runs: &'a [Arc<Run>]) -> Self {
        let mut namesakes = HashMap::new();
        runs.iter().for_each(|run| *namesakes.entry(&*run.status.name).or_default() += 1);
        Self(namesakes)
    }

    pub fn of<'b>(&self, run: &'b Run) -> Cow<'b, str> {
        let (id, name) = (&*run.id, &*run.status.name);
        // A job's name is just its script's name, which its id already begins with.
        if name.is_empty() || run.ranks.is_some() {
            return id.into();
        }
        if self.0.get(name) == Some(&1) {
            return name.into();
        }
        let end = id.rsplit('/').next().unwrap_or(id);
        let is_random = end.len() >= 32 && end.bytes().all(|c| c.is_ascii_hexdigit() || c == b'-');
        match is_random {
            true => format!("{name} · {}", &end[..SHORT_ID]).into(),
            false if id.contains(name) => id.into(),
            false => format!("{name} · {id}").into(),
        }
    }
}
