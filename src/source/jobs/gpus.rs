//! Joins the jobs to the GPUs, and exports what each job has of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use foldhash::HashMap;

use super::families as f;
use super::holders::{self, Holders};
use super::ledger::Ledger;
use super::oddities::Oddities;
use super::prolog::Grant;
use super::survey::Owner;
use crate::metrics::Samples;
use crate::model::hardware::{Gpu, GpuJob};

/// A ledger for each GPU, by its UUID.
#[derive(Default)]
pub struct GpuBooks {
    ledgers: BTreeMap<String, Ledger>,
    /// The processes that were out of sight at the last reading.
    unseen: BTreeSet<u32>,
}

impl GpuBooks {
    pub fn close_accounts(&mut self, job: &str) {
        self.ledgers.retain(|_, ledger| {
            ledger.accounts.remove(job);
            !ledger.accounts.is_empty()
        });
    }

    /// A process that has just ended is out of sight too, so only a second time counts.
    pub fn note_unseen(
        &mut self,
        pids: &[u32],
        owners: &HashMap<u32, Owner>,
        oddities: &mut Oddities,
    ) {
        let unseen = pids.iter().copied().filter(|pid| !owners.contains_key(pid)).collect();
        for pid in std::mem::replace(&mut self.unseen, unseen).intersection(&self.unseen) {
            let remedy = "run swarmscope in the host's PID namespace, and exempt it from hidepid";
            oddities.note("unseen_process", format!("cannot see the GPU process {pid}; {remedy}"));
        }
    }

    /// `shown` has the jobs that are exported, by the name of their folder.
    pub fn export(
        &mut self,
        gpus: &mut [Gpu],
        claims: Claims,
        shown: &HashMap<&str, GpuJob>,
        oddities: &mut Oddities,
        out: &mut Samples,
    ) {
        let (given, now) = (holders::given(gpus, claims.grants, oddities), Instant::now());
        for (gpu, given) in gpus.iter_mut().zip(&given).filter(|(gpu, _)| !gpu.uuid.is_empty()) {
            let holders = Holders::of(gpu, given, claims.owners);
            let ledger = self.ledgers.entry(gpu.uuid.clone()).or_default();
            ledger.enter(gpu, &holders, now);
            let index = gpu.index.to_string();
            for (name, account) in &ledger.accounts {
                let Some(job) = shown.get(name.as_str()) else { continue };
                let labels = [job.job_id.as_str(), &index, &gpu.uuid];
                if let Some(holder) = holders.jobs.get(name.as_str()) {
                    out.push(&f::GPU_INFO, &labels, 1.0);
                    out.push_some(
                        &f::GPU_MEMORY,
                        &labels,
                        holder.memory_bytes.map(|bytes| bytes as f64),
                    );
                    gpu.jobs.push(GpuJob { memory_bytes: holder.memory_bytes, ..job.clone() });
                }
                // Thousandths are plenty, and more digits would only be more to compress.
                let rounded = |value: f64| (value * 1e3).round() / 1e3;
                out.push_some(
                    &f::GPU_ENERGY,
                    &labels,
                    gpu.energy_joules.map(|_| rounded(account.energy_joules)),
                );
                out.push(&f::GPU_HELD, &labels, rounded(account.held_seconds));
                out.push_some(
                    &f::GPU_IDLE,
                    &labels,
                    gpu.utilization_ratio.map(|_| rounded(account.idle_seconds)),
                );
            }
        }
    }
}

/// The two ways in which a job comes to hold a GPU.
pub struct Claims<'a> {
    pub grants: &'a [(&'a str, &'a Grant)],
    pub owners: &'a HashMap<u32, Owner>,
}
