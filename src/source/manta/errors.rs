//! Counts a cluster's errors by swarm and kind, each error once.

use std::collections::{BTreeMap, BTreeSet};

use super::wire::task_error::SplitId;
use super::wire::{ErrorsRequest, TaskError, timestamp};

const PAGE_ROWS: usize = 1_000;
/// Errors carry the node's time and may be stored late, so each request reaches back this far.
const OVERLAP_SECONDS: i64 = 60;
const MAX_SWARMS: usize = 10_000;

/// The kinds of error, in the order in which Manta numbers them from 1.
const KINDS: &str = "unknown local world world_find world_save grpc configuration manager \
    validation connection timeout resource authentication authorization data global result docker \
    node database orchestration mqtt network_manager permission_denied certificate";

/// The fields that identify an error. The time is first, so that errors sort by it.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct SeenError {
    time: (i64, i32),
    swarm_node_task: [u128; 3],
    round: (u32, u32),
    kind: u32,
}

type ErrorCounts = BTreeMap<&'static str, u64>;

/// A cluster's error counts, and how far its errors have been read.
#[derive(Default)]
pub struct ErrorLog {
    counts: BTreeMap<String, ErrorCounts>,
    from_second: i64,
    /// The errors since `from_second`, which the next request returns again.
    recent: BTreeSet<SeenError>,
}

impl ErrorLog {
    pub fn request(&self, cluster: &str) -> ErrorsRequest {
        ErrorsRequest {
            cluster_id: cluster.to_owned(),
            start_time: (self.from_second > 0).then(|| timestamp(self.from_second as f64)),
            limit: PAGE_ROWS as i32,
            sort_order: "asc".to_owned(),
        }
    }

    /// `None` for an error that belongs to no swarm.
    pub fn entry(error: &TaskError) -> Option<SeenError> {
        let join = |id: SplitId| u128::from(id.head) << 64 | u128::from(id.tail);
        let ids =
            [error.swarm_id?, error.node_id.unwrap_or_default(), error.task_id.unwrap_or_default()];
        Some(SeenError {
            time: error.timestamp.map_or((0, 0), |time| (time.seconds, time.nanos)),
            swarm_node_task: ids.map(join),
            round: (error.iteration, error.circular),
            kind: error.kind,
        })
    }

    pub fn add(&mut self, page: BTreeSet<SeenError>) {
        let Some(newest) = page.last().map(|entry| entry.time.0) else { return };
        let is_full = page.len() >= PAGE_ROWS;
        for entry in page {
            if entry.time.0 < self.from_second || !self.recent.insert(entry) {
                continue;
            }
            let swarm = format!("{:032x}", entry.swarm_node_task[0]);
            if self.counts.len() < MAX_SWARMS || self.counts.contains_key(&swarm) {
                let kind = KINDS.split(' ').nth(entry.kind.saturating_sub(1) as usize);
                *self
                    .counts
                    .entry(swarm)
                    .or_default()
                    .entry(kind.unwrap_or("unknown"))
                    .or_default() += 1;
            }
        }
        // One node's clock in the future must not hide the other nodes' errors.
        let newest = newest.min(crate::clock::unix_now() as i64);
        self.from_second = match is_full {
            true => newest.max(self.from_second + 1),
            false => newest.saturating_sub(OVERLAP_SECONDS).max(self.from_second),
        };
        self.recent.retain(|entry| entry.time.0 >= self.from_second);
    }

    pub fn of_swarm(&self, swarm: &str) -> Option<&ErrorCounts> {
        self.counts.get(swarm)
    }
}
