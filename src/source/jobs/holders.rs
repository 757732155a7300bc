//! Who holds a GPU at one reading, and how its energy is shared among them.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::survey::Owner;
use crate::model::hardware::GpuFigures;

/// A job on one GPU.
#[derive(Clone, Copy, Default)]
pub struct Holder {
    pub memory_bytes: Option<u64>,
    /// The job's weight when the GPU's energy is divided among its holders.
    pub weight: f64,
    pub has_process: bool,
}

/// The jobs on one GPU, by the name of their folder.
pub struct Holders<'a> {
    pub jobs: BTreeMap<&'a str, Holder>,
    /// The weight of the processes that are in no job.
    pub others: f64,
}

impl<'a> Holders<'a> {
    pub fn of(
        gpu: &GpuFigures,
        given: &BTreeSet<&'a str>,
        owners: &'a HashMap<u32, Owner>,
    ) -> Self {
        let processes = gpu.processes.as_deref().unwrap_or_default();
        let by_memory =
            processes.iter().all(|process| process.memory_bytes.is_some_and(|bytes| bytes > 0));
        let mut holders = Self { jobs: BTreeMap::new(), others: 0.0 };
        for process in processes {
            let weight = match process.memory_bytes {
                Some(bytes) if by_memory => bytes as f64,
                _ => 1.0,
            };
            if let Some(Owner::Job(job)) = owners.get(&process.pid) {
                let holder = holders.jobs.entry(job).or_insert(Holder {
                    memory_bytes: Some(0),
                    weight: 0.0,
                    has_process: true,
                });
                holder.weight += weight;
                holder.memory_bytes =
                    holder.memory_bytes.zip(process.memory_bytes).map(|(a, b)| a.saturating_add(b));
            } else {
                holders.others += weight;
            }
        }
        // A job's memory is known to be 0 only if all processes are visible: a hidden one may be the job's.
        let sees_all = gpu.processes.is_some()
            && processes.iter().all(|process| owners.contains_key(&process.pid));
        // If no job has a process here, the GPU is idle or works for its granted jobs through, say, MPS.
        let is_theirs = holders.jobs.is_empty() && !given.is_empty();
        if is_theirs {
            holders.others = 0.0;
        }
        for job in given {
            let unused = Holder {
                memory_bytes: sees_all.then_some(0),
                weight: is_theirs.into(),
                has_process: false,
            };
            holders.jobs.entry(job).or_insert(unused);
        }
        holders
    }
}
