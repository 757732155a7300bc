//! Matches jobs to GPUs, and exports each job's use of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use foldhash::HashMap;

use super::families as f;
use super::holders::Holders;
use super::job_table::NodeJob;
use super::ledger::Ledger;
use super::pod_grants::PodGrant;
use super::problem_log::ProblemLog;
use super::prolog::Grant;
use super::slurm_gpus::SlurmGpus;
use super::survey::{JobSurvey, Owner};
use crate::metrics::Samples;
use crate::model::hardware::{GpuContainer, GpuFigures, GpuJob};

/// A ledger for each GPU, by its UUID.
#[derive(Default)]
pub struct GpuLedgers {
    ledgers: BTreeMap<String, Ledger>,
    /// The GPU processes that were not visible in `/proc` at the last reading.
    unseen: BTreeSet<u32>,
    slurm: SlurmGpus,
}

impl GpuLedgers {
    pub fn close_accounts(&mut self, job: &str) {
        self.ledgers.retain(|_, ledger| {
            ledger.accounts.remove(job);
            !ledger.accounts.is_empty()
        });
    }

    /// Warns of GPU processes missing from `/proc` twice in a row. Once may mean that one has just ended.
    pub fn note_unseen(
        &mut self,
        pids: &[u32],
        owners: &HashMap<u32, Owner>,
        problem_log: &mut ProblemLog,
    ) {
        let unseen = pids.iter().copied().filter(|pid| !owners.contains_key(pid)).collect();
        for pid in std::mem::replace(&mut self.unseen, unseen).intersection(&self.unseen) {
            let remedy = "run swarmscope in the host's PID namespace, and exempt it from hidepid";
            problem_log
                .note("unseen_process", format!("cannot see the GPU process {pid}; {remedy}"));
        }
    }

    /// For each GPU, the folders of the jobs that were given it.
    fn place_grants<'a>(
        &mut self,
        gpus: &mut [GpuFigures],
        claims: &Claims<'a>,
        problem_log: &mut ProblemLog,
    ) -> Vec<BTreeSet<&'a str>> {
        let mut given = vec![BTreeSet::new(); gpus.len()];
        let placed = self.slurm.place(gpus, claims.grants, &claims.survey.owners, problem_log);
        for (at, job) in placed.given {
            given[at].insert(job);
        }
        // Undoes what a job was charged through a Slurm GPU number that has proved wrong.
        for (at, job) in placed.doubted {
            if let Some(ledger) = self.ledgers.get_mut(&gpus[at].uuid) {
                ledger.accounts.retain(|own, account| own != job || account.has_had_process);
            }
        }
        for &(job, grant) in claims.pod_grants {
            let Some((at, gpu_instance)) = grant.place(gpus) else {
                let PodGrant { namespace, pod, device, .. } = grant;
                problem_log.note("unknown_gpu", format!(
                    "the pod {namespace}/{pod} has the GPU {device}, which swarmscope does not see; if it \
                     sees no GPU at all, run it with NVIDIA's runtime class"
                ));
                continue;
            };
            given[at].insert(job);
            let (namespace, pod) = (grant.namespace.clone(), grant.pod.clone());
            let container = grant.container.clone();
            gpus[at].containers.push(GpuContainer { namespace, pod, container, gpu_instance });
        }
        given
    }

    /// Updates the ledgers and writes the jobs' GPU series. `shown` has the exported jobs, by folder name.
    pub fn export(
        &mut self,
        gpus: &mut [GpuFigures],
        claims: Claims,
        shown: &HashMap<&str, GpuJob>,
        problem_log: &mut ProblemLog,
        out: &mut Samples,
    ) {
        let (given, now) = (self.place_grants(gpus, &claims, problem_log), Instant::now());
        for (gpu, given) in gpus.iter_mut().zip(&given).filter(|(gpu, _)| !gpu.uuid.is_empty()) {
            let holders = Holders::of(gpu, given, &claims.survey.owners);
            add_containers_with_processes(gpu, &claims);
            let ledger = self.ledgers.entry(gpu.uuid.clone()).or_default();
            ledger.enter(gpu, &holders, now);
            let index = gpu.index.to_string();
            for (name, account) in &ledger.accounts {
                let Some(job) = shown.get(name.as_str()) else { continue };
                let labels = [job.job_id.as_str(), &index, &gpu.uuid];
                if let Some(holder) = holders.jobs.get(name.as_str()) {
                    let pod = claims.jobs.get(name).and_then(|job| job.pod.as_ref());
                    let container = pod.and_then(|pod| {
                        let mut all = gpu.containers.iter().filter(|one| !one.container.is_empty());
                        Some(
                            &*all
                                .find(|one| one.pod == pod.name && one.namespace == pod.namespace)?
                                .container,
                        )
                    });
                    let [job_id, index, uuid] = labels.map(Some);
                    out.push_known(&f::GPU_INFO, &[job_id, index, uuid, container], 1.0);
                    out.push_some(
                        &f::GPU_MEMORY,
                        &labels,
                        holder.memory_bytes.map(|bytes| bytes as f64),
                    );
                    gpu.jobs.push(GpuJob { memory_bytes: holder.memory_bytes, ..job.clone() });
                }
                // Rounded to thousandths, because more digits would only compress worse.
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

fn add_containers_with_processes(gpu: &mut GpuFigures, Claims { survey, jobs, .. }: &Claims) {
    let found = gpu.processes.iter().flatten().filter_map(|process| {
        let Owner::Job(job) = survey.owners.get(&process.pid)? else { return None };
        let pod = jobs.get(job)?.pod.as_ref()?;
        let container = survey.containers.get(&process.pid).and_then(|id| pod.containers.get(id));
        Some(GpuContainer {
            namespace: pod.namespace.clone(),
            pod: pod.name.clone(),
            container: container.cloned().unwrap_or_default(),
            gpu_instance: None,
        })
    });
    gpu.containers.extend(found);
}

/// The evidence of which job holds which GPU: grants, each with its job's folder name, and processes.
pub struct Claims<'a> {
    pub grants: &'a [(&'a str, &'a Grant)],
    pub pod_grants: &'a [(&'a str, &'a PodGrant)],
    pub survey: &'a JobSurvey,
    pub jobs: &'a BTreeMap<String, NodeJob>,
}
