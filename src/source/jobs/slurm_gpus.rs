//! Which GPU each of Slurm's grants stands for.
//!
//! Slurm's number is an index in its own list of devices. If `gres.conf` leaves a GPU out, all
//! later numbers are too low. So a number is trusted only while the jobs' processes do not
//! contradict it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::names::is_number;
use super::problem_log::ProblemLog;
use super::prolog::Grant;
use super::survey::Owner;
use crate::model::hardware::GpuFigures;

/// Learns from the jobs' processes which of Slurm's GPU numbers match the driver's.
#[derive(Default)]
pub struct SlurmGpus {
    /// Numbers below this are trusted. `None` until a job has changed the initial assumption.
    trusted_below: Option<u32>,
}

/// Each grant as its GPU's index and its job's folder name.
#[derive(Default)]
pub struct PlacedGrants<'a> {
    pub given: Vec<(usize, &'a str)>,
    /// The grants whose Slurm number cannot be trusted.
    pub doubted: Vec<(usize, &'a str)>,
}

impl SlurmGpus {
    /// Maps grants to GPUs. `grants` must be of jobs that exist.
    pub fn place<'a>(
        &mut self,
        gpus: &[GpuFigures],
        grants: &[(&'a str, &Grant)],
        owners: &HashMap<u32, Owner>,
        problem_log: &mut ProblemLog,
    ) -> PlacedGrants<'a> {
        let (mut placed, mut numbered) = (PlacedGrants::default(), BTreeMap::<_, Vec<_>>::new());
        for &(job, Grant { device, .. }) in grants.iter().filter(|_| !gpus.is_empty()) {
            let has_uuids = || grants.iter().any(|(own, it)| *own == job && !is_number(&it.device));
            let is_placed = match device.parse::<u32>() {
                // jobstats writes both a number and a UUID, and the UUID is more reliable.
                Ok(_) if has_uuids() => continue,
                Ok(number) => by_number(gpus, number)
                    .map(|at| numbered.entry(job).or_default().push((number, at))),
                Err(_) => (gpus.iter())
                    .position(|gpu| gpu.uuid == *device || gpu.mig_uuids.contains(device))
                    .map(|at| placed.given.push((at, job))),
            };
            if is_placed.is_none() {
                problem_log
                    .note("unknown_gpu", format!("the prolog's file {device} matches no GPU on this machine; name it after a GPU's number or UUID"));
            }
        }
        let trusted_below = self.learn(gpus, &numbered, owners);
        for (job, numbers) in numbered {
            for (number, at) in numbers {
                if number < trusted_below {
                    placed.given.push((at, job));
                } else {
                    placed.doubted.push((at, job));
                    problem_log.note("doubtful_gpu", format!(
                        "Slurm's GPU {number} may not be the driver's GPU {number}, so only processes show who holds \
                         it; this happens when gres.conf leaves a GPU out"
                    ));
                }
            }
        }
        placed
    }

    fn learn(
        &mut self,
        gpus: &[GpuFigures],
        numbered: &BTreeMap<&str, Vec<(u32, usize)>>,
        owners: &HashMap<u32, Owner>,
    ) -> u32 {
        // A card of another model is often for the display, and left out of `gres.conf`.
        let is_mixed =
            gpus.iter().any(|gpu| gpu.runtime == gpus[0].runtime && gpu.name != gpus[0].name);
        let (mut confirmed, mut contradicted) = (None, None::<u32>);
        for (job, numbers) in numbered {
            let is_jobs = |pid| matches!(owners.get(&pid), Some(Owner::Job(own)) if own == job);
            let is_used =
                |&at: &usize| gpus[at].processes.iter().flatten().any(|it| is_jobs(it.pid));
            let used = BTreeSet::from_iter((0..gpus.len()).filter(is_used));
            let given = BTreeSet::from_iter(numbers.iter().map(|&(_, at)| at));
            // A job that works on another job's GPU has ignored its grant, which says nothing of the numbers.
            let has_it_alone = |&&at: &&usize| {
                let mut all =
                    gpus[at].processes.iter().flatten().filter_map(|it| owners.get(&it.pid));
                all.all(|owner| !matches!(owner, Owner::Job(other) if other != job))
            };
            let last_stray = used.difference(&given).filter(has_it_alone).last();
            let shifted =
                numbers.iter().filter(|(_, at)| !used.contains(at) && Some(at) < last_stray);
            contradicted = contradicted.into_iter().chain(shifted.map(|&(number, _)| number)).min();
            if used == given {
                confirmed = confirmed.max(numbers.iter().map(|(number, _)| number + 1).max());
            }
        }
        let before = self.trusted_below.unwrap_or(if is_mixed { 0 } else { u32::MAX });
        let now = before.max(confirmed.unwrap_or(0)).min(contradicted.unwrap_or(u32::MAX));
        if now != before {
            self.trusted_below = Some(now);
        }
        now
    }
}

/// The index of the GPU with this Slurm number. Slurm numbers an AMD card's partitions as ROCm
/// does. It also numbers each MIG device, so no number is matched from the first MIG GPU on.
fn by_number(gpus: &[GpuFigures], number: u32) -> Option<usize> {
    let mut whole = gpus.iter().take_while(|gpu| gpu.mig_uuids.is_empty());
    whole.position(|gpu| gpu.runtime_indexes.contains(&number))
}
