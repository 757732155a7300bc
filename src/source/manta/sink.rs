//! Where one tag's results go, from the history and from the live stream alike.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use super::payload::{MAX_DEPTH, MAX_LIST_ITEMS, MAX_VALUES, Payload};
use super::pieces::{JoinedResult, MAX_RESULT_BYTES, Rejected, ResultKey};
use crate::clock::unix_now;
use crate::metrics::{Skips, clip};
use crate::model::runs::Feed;

/// The bound on each of the collections below.
const MAX_REMEMBERED: usize = 100_000;
const MAX_REPLAY_BYTES: usize = 16 << 20;

/// Decodes one tag's results and writes their values to the swarm's run.
pub struct ResultSink {
    swarm: String,
    tag: String,
    runs: Feed,
    skips: Skips,
    payload: Payload,
    origin: String,
    /// Tasks that have written this tag.
    writers: HashSet<String>,
    /// Hashes of the results already counted as skipped, so that a second read counts none twice.
    skipped: HashSet<u64>,
    hasher: RandomState,
    /// Live results that came while the history was being read, and their size.
    replay: Option<(Vec<JoinedResult>, usize)>,
    /// When live results arrived. This times the rounds of managers that keep no past statuses.
    pub arrivals: Vec<(ResultKey, f64)>,
}

impl ResultSink {
    pub fn new(swarm: &str, tag: &str, runs: Feed, skips: Skips) -> Self {
        Self {
            swarm: swarm.to_owned(),
            tag: tag.to_owned(),
            runs,
            skips,
            payload: Payload::default(),
            origin: String::new(),
            writers: HashSet::new(),
            skipped: HashSet::new(),
            hasher: RandomState::new(),
            replay: None,
            arrivals: Vec::new(),
        }
    }

    pub fn take(&mut self, (key, result): &JoinedResult) {
        let bytes = result.as_deref().map_err(|&rejected| rejected);
        match bytes
            .and_then(|bytes| self.payload.parse(&self.tag, bytes).ok_or(Rejected::Undecodable))
        {
            Err(Rejected::Undecodable) => {
                self.skip(key, "undecodable_result", "is not valid msgpack")
            }
            Err(Rejected::TooLarge) => {
                let problem = format!("is over {} MiB", MAX_RESULT_BYTES >> 20);
                self.skip(key, "result_too_large", &problem);
                let why = format_args!("a `{}` result {problem} and is not read", self.tag);
                self.runs.lock().run(&self.swarm).omissions.add("result_too_large", why);
            }
            Ok(()) => self.store(key),
        }
    }

    fn store(&mut self, key: &ResultKey) {
        if self.payload.was_cut {
            let problem = format!(
                "has a list of over {MAX_LIST_ITEMS} items, over {MAX_DEPTH} levels or over \
                 {MAX_VALUES} numbers, and that part is left out"
            );
            self.skip(key, "result_cut", &problem);
        } else if self.payload.values().next().is_none() {
            return self.skip(key, "result_without_numbers", "holds no number");
        }
        let task = clip(&key.task);
        if !self.writers.contains(&*task) && self.writers.len() < MAX_REMEMBERED {
            self.writers.insert(task.into_owned());
        }
        self.name_origin(key);
        let mut runs = self.runs.lock();
        let run = runs.run(&self.swarm);
        run.report(key.round.into(), &key.node, &self.origin, self.payload.values());
    }

    fn name_origin(&mut self, key: &ResultKey) {
        self.origin.clear();
        self.origin.extend([&*self.tag, "/", &clip(&key.task)]);
    }

    fn skip(&mut self, key: &ResultKey, reason: &'static str, problem: &str) {
        if self.skipped.len() >= MAX_REMEMBERED || self.skipped.insert(self.hasher.hash_one(key)) {
            let (swarm, tag, round, node) = (&self.swarm, &self.tag, key.round, clip(&key.node));
            self.skips.add(
                reason,
                format_args!(
                    "swarm {swarm}, round {round}: the `{tag}` result of node {node} {problem}; \
                     limit --manta.tags to tags that hold small maps of numbers"
                ),
            );
        }
    }

    /// Stores a live result. `is_timed` is false for a round that began before the stream was opened.
    pub fn take_live(&mut self, joined: JoinedResult, is_timed: bool) {
        self.take(&joined);
        let now = unix_now();
        self.runs.lock().run(&self.swarm).note_progress(now);
        let (key, Ok(bytes)) = &joined else { return };
        let size = bytes.len() + key.node.len() + key.task.len() + size_of::<JoinedResult>();
        if is_timed && self.arrivals.len() < MAX_REMEMBERED {
            let (node, task) = (clip(&key.node).into_owned(), clip(&key.task).into_owned());
            self.arrivals.push((ResultKey { round: key.round, node, task }, now));
        }
        if let Some((results, total)) =
            self.replay.as_mut().filter(|(_, total)| *total < MAX_REPLAY_BYTES)
        {
            *total += size;
            results.push(joined);
        }
    }

    pub fn begin_history(&mut self) {
        self.replay = Some((Vec::new(), 0));
    }

    /// Stores the live results again, because the history may have overwritten them with older writes.
    pub fn end_history(&mut self) {
        self.replay.take().unwrap_or_default().0.iter().for_each(|joined| self.take(joined));
    }

    pub fn is_empty(&self) -> bool {
        self.writers.is_empty() && self.skipped.is_empty()
    }

    /// Whether a task that is known to write this tag has finished without a result reaching us.
    pub fn lacks(&mut self, key: &ResultKey) -> bool {
        if !self.writers.contains(&key.task) || self.skipped.contains(&self.hasher.hash_one(key)) {
            return false;
        }
        self.name_origin(key);
        let mut runs = self.runs.lock();
        !runs.run(&self.swarm).has_report(key.round.into(), &key.node, &self.origin)
    }
}
