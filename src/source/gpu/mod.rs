//! NVIDIA GPUs, through NVML, which is loaded at run time.

mod activity;
mod card;
mod driver;
pub mod families;
mod fault;
mod fields;
mod inventory;
mod mig;
mod processes;
mod raw;
mod reading;
mod sensors;
mod session;
mod summary;
mod xid;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use self::card::{Answer, Shared};
use self::families as f;
use self::fault::Fault;
use self::session::{Outcome, Session};
use crate::metrics::{Samples, Skips};
use crate::model::hardware::Hardware;
use crate::supervisor::backoff::Backoff;
use crate::supervisor::pool::Retired;
use crate::supervisor::{LocalSource, SourceError};

/// The ceiling on NVML calls: scrapes closer together than this share a reading.
pub const MIN_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Loading,
    Ok,
    Released,
    NoGpus,
    Failed(Fault),
}

pub struct GpuSource {
    shared: Arc<Shared>,
    /// Set by the operator to make swarmscope let go of the GPUs.
    released: Arc<AtomicBool>,
    session: Option<Session>,
    unloading: Option<Retired>,
    backoff: Backoff,
    load_at: Instant,
    read_at: Option<Instant>,
    status: Status,
    /// The latest reading, one entry for each index.
    answers: Vec<Result<Answer, Fault>>,
    /// What the log last said about each GPU that is down.
    logged: BTreeMap<(String, String), Fault>,
}

impl GpuSource {
    pub fn new(procfs: &Path, released: Arc<AtomicBool>, skips: Skips) -> Self {
        Self {
            shared: Arc::new(Shared {
                inventory: Default::default(),
                procfs: procfs.into(),
                skips,
            }),
            released,
            session: None,
            unloading: None,
            backoff: Backoff::default(),
            load_at: Instant::now(),
            read_at: None,
            status: Status::Loading,
            answers: Vec::new(),
            logged: BTreeMap::new(),
        }
    }

    fn refresh(&mut self) {
        self.answers.clear();
        // A second NVML is never loaded beside one that a stuck thread still holds.
        self.unloading.take_if(|pool| pool.has_ended());
        if self.session.is_none() && self.unloading.is_none() && Instant::now() >= self.load_at {
            self.session = Some(Session::start(self.shared.clone()));
        }
        let Some(session) = &mut self.session else {
            if self.status == Status::Ok {
                self.status = Status::Failed(Fault::Hung);
            }
            return;
        };
        match session.read() {
            // A retry that is slow to load has not yet mended the fault.
            Outcome::Loading if matches!(self.status, Status::Failed(_)) => {}
            Outcome::Loading => self.status = Status::Loading,
            Outcome::DriverHung => self.status = Status::Failed(Fault::Hung),
            Outcome::Broken(fault) => self.reload_later(Status::Failed(fault)),
            Outcome::Outdated(answers) => {
                self.unload(Status::Ok);
                self.answers = answers;
            }
            Outcome::Read(answers) => {
                let mut faults = answers.iter().filter_map(|answer| answer.as_ref().err());
                if answers.iter().any(Result::is_ok) {
                    self.status = Status::Ok;
                    self.backoff.reset();
                } else if faults.clone().any(|&fault| fault == Fault::Hung) {
                    self.status = Status::Failed(Fault::Hung);
                } else {
                    self.reload_later(faults.next().map_or(Status::NoGpus, |&f| Status::Failed(f)));
                }
                self.answers = answers;
            }
        }
    }

    fn reload_later(&mut self, status: Status) {
        self.unload(status);
        self.load_at = Instant::now() + self.backoff.next_wait();
    }

    fn unload(&mut self, status: Status) {
        self.status = status;
        self.answers.clear();
        if let Some(session) = self.session.take() {
            self.unloading = Some(session.end());
        }
    }

    /// Says which GPUs are up, and returns how many are known.
    fn export_inventory(&mut self, out: &mut Samples) -> usize {
        let mut inventory = self.shared.inventory.lock();
        for (index, _) in self.answers.iter().enumerate().filter(|(_, answer)| answer.is_err()) {
            inventory.expect_gpu_at(index);
        }
        for gpu in &inventory.0 {
            gpu.export(out);
            let identity = &gpu.identity;
            let (index, uuid) = (&identity.index, &identity.uuid);
            let up = self.answers.iter().flatten().any(|answer| answer.identity.is(identity));
            let own_answer = index.parse().ok().and_then(|index: usize| self.answers.get(index));
            let fault = match (own_answer, self.status) {
                (_, Status::Released | Status::Loading) => continue,
                _ if up => None,
                (Some(&Err(fault)), _) | (None, Status::Failed(fault)) => Some(fault),
                _ => Some(Fault::Lost),
            };
            out.push(&f::UP, &[index, uuid], up.into());
            fault.inspect(|fault| out.push(&f::FAULT, &[index, uuid, fault.label()], 1.0));
            // When all are down, the source's own line in the log says so once.
            if self.status == Status::Ok {
                log_change(&mut self.logged, index, uuid, fault);
            }
        }
        inventory.0.len()
    }
}

fn log_change(
    logged: &mut BTreeMap<(String, String), Fault>,
    index: &str,
    uuid: &str,
    fault: Option<Fault>,
) {
    let key = (index.to_owned(), uuid.to_owned());
    match fault {
        Some(fault) if logged.insert(key.clone(), fault) != Some(fault) => {
            tracing::warn!(uuid, "gpu {index}: {}", fault.explanation());
        }
        None if logged
            .remove(&key)
            .or_else(|| logged.remove(&(key.0, String::new())))
            .is_some() =>
        {
            tracing::info!(uuid, "gpu {index}: answers again");
        }
        _ => {}
    }
}

impl LocalSource for GpuSource {
    fn read(
        &mut self,
        out: &mut Vec<Arc<Samples>>,
        hardware: &mut Hardware,
    ) -> Result<(), SourceError> {
        if self.released.load(Ordering::Relaxed) {
            self.unload(Status::Released);
        } else if self.read_at.is_none_or(|time| time.elapsed() >= MIN_INTERVAL) {
            self.read_at = Some(Instant::now());
            self.refresh();
        }
        let mut summary = Samples::default();
        let seen = self.export_inventory(&mut summary);
        let absent = |why: &str| Err(SourceError::Absent(why.to_owned()));
        let failed =
            |fault: Fault| (fault.label(), Err(SourceError::Failed(fault.explanation().into())));
        let (status, outcome) = match self.status {
            Status::Failed(fault @ Fault::NoLibrary) if seen == 0 => {
                return absent(fault.explanation());
            }
            Status::NoGpus if seen == 0 => return absent("the NVIDIA driver lists no GPU"),
            Status::Ok => ("ok", Ok(())),
            Status::Loading => ("loading", Err(SourceError::Starting)),
            Status::Released => ("released", absent("let go of the GPUs; SIGUSR2 resumes")),
            Status::NoGpus => failed(Fault::Lost),
            Status::Failed(fault) => failed(fault),
        };
        summary.push(&f::DRIVER_STATUS, &[status], 1.0);
        if !matches!(self.status, Status::Loading | Status::Released) {
            summary.push(&f::SEEN, &[], seen as f64);
            summary.push(&f::WORKING, &[], self.answers.iter().flatten().count() as f64);
        }
        out.push(summary.into());
        out.extend(self.answers.iter().flatten().map(|answer| answer.samples.clone()));
        summary::fill(out, hardware);
        outcome
    }
}
