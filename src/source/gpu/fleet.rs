//! The GPUs of one maker: when to load its driver again, and which of them are up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::card::{CardContext, CardReading};
use super::dcgm::DcgmView;
use super::diagnosis::{self, diagnose};
use super::driver::Maker;
use super::families as f;
use super::fault::{DriverError, STARVED};
use super::logged::LoggedErrors;
use super::reading::GpuIdentity;
use super::series::GpuSeries;
use super::session::{DriverOutcome, DriverSession};
use crate::clock::unix_now;
use crate::config::Paths;
use crate::metrics::{Samples, Skips};
use crate::model::faults::{HardwareFault, table};
use crate::model::hardware::{GpuFigures, Hardware};
use crate::supervisor::backoff::Backoff;
use crate::supervisor::pool::Retired;

/// The state of a maker's driver.
#[derive(Clone, Copy, PartialEq)]
pub enum DriverStatus {
    Loading,
    Ok,
    Released,
    NoGpus,
    Failed(DriverError),
}

/// One maker's driver and GPUs, through all their faults.
pub struct Fleet {
    pub maker: Maker,
    pub status: DriverStatus,
    shared: Arc<CardContext>,
    session: Option<DriverSession>,
    unloading: Option<[Retired; 2]>,
    backoff: Backoff,
    load_at: Instant,
    /// The `gpu` label of the driver's index 0.
    first_number: u32,
    /// The latest reading, one entry for each index.
    answers: Vec<Result<CardReading, DriverError>>,
    /// The error that was last logged for each GPU that is down.
    logged: BTreeMap<(u32, String), DriverError>,
    /// `None` for a maker that writes no Xids.
    kernel_errors: Option<LoggedErrors>,
}

impl Fleet {
    pub fn new(maker: Maker, paths: Paths, skips: Skips) -> Self {
        Self {
            kernel_errors: maker.is_nvml.then(|| LoggedErrors::new(paths.kernel_log())),
            maker,
            status: DriverStatus::Loading,
            shared: Arc::new(CardContext { inventory: Default::default(), paths, skips }),
            session: None,
            unloading: None,
            backoff: Backoff::default(),
            load_at: Instant::now(),
            first_number: 0,
            answers: Vec::new(),
            logged: BTreeMap::new(),
        }
    }

    /// Reads the GPUs, numbering them from `first_number`. Returns the next free number.
    pub fn refresh(&mut self, first_number: u32) -> u32 {
        self.first_number = first_number;
        self.ask_driver();
        if self.is_starved() {
            self.shared.skips.add(DriverError::Starved.label(), STARVED);
        }
        // The log's lines can be given to the GPUs only once those have told their addresses.
        let knows_gpus =
            self.absence().is_none() && self.status != DriverStatus::Loading && !self.is_starved();
        let mut inventory = self.shared.inventory.lock();
        if let Some(errors) = self.kernel_errors.as_mut()
            && knows_gpus
        {
            errors.read_into(&mut inventory);
        }
        for (_, index) in self.answers.iter().zip(0..).filter(|(answer, _)| answer.is_err()) {
            inventory.expect_gpu_at(index);
        }
        first_number + inventory.span()
    }

    fn ask_driver(&mut self) {
        self.answers.clear();
        // A driver is never loaded again while a stuck thread still holds it.
        if self.unloading.as_ref().is_some_and(|pools| pools.iter().all(Retired::has_ended)) {
            self.unloading = None;
        }
        if self.session.is_none() && self.unloading.is_none() && Instant::now() >= self.load_at {
            self.session = Some(DriverSession::start(self.maker, self.shared.clone()));
        }
        let Some(session) = &mut self.session else {
            if self.status == DriverStatus::Ok {
                self.status = DriverStatus::Failed(DriverError::Hung);
            }
            return;
        };
        match session.read(self.first_number) {
            // A retry that is slow to load has not yet fixed the fault.
            DriverOutcome::Loading if matches!(self.status, DriverStatus::Failed(_)) => {}
            DriverOutcome::Loading => self.status = DriverStatus::Loading,
            DriverOutcome::DriverHung => self.status = DriverStatus::Failed(DriverError::Hung),
            DriverOutcome::Broken(fault) => self.reload_later(DriverStatus::Failed(fault)),
            DriverOutcome::Outdated(answers) => {
                self.unload(DriverStatus::Ok);
                self.answers = answers;
            }
            DriverOutcome::Read(answers) => {
                let mut faults = answers.iter().filter_map(|answer| answer.as_ref().err());
                if answers.iter().any(Result::is_ok) {
                    self.status = DriverStatus::Ok;
                    self.backoff.reset();
                } else if faults.clone().any(|&fault| fault == DriverError::Hung) {
                    self.status = DriverStatus::Failed(DriverError::Hung);
                } else if faults.clone().all(|&fault| fault != DriverError::Starved) {
                    self.reload_later(
                        faults.next().map_or(DriverStatus::NoGpus, |&f| DriverStatus::Failed(f)),
                    );
                }
                self.answers = answers;
            }
        }
    }

    fn reload_later(&mut self, status: DriverStatus) {
        self.unload(status);
        self.load_at = Instant::now() + self.backoff.next_wait();
    }

    /// A maker without GPUs here stays absent. As released, it would speak for the source until its
    /// next try, long after the others have resumed.
    pub fn release(&mut self) {
        self.unload(if self.absence().is_some() { self.status } else { DriverStatus::Released });
        let now = unix_now();
        self.shared.inventory.lock().0.iter_mut().for_each(|gpu| gpu.xids.cleared_at = now);
        self.kernel_errors.iter_mut().for_each(|errors| errors.clear(now));
    }

    fn unload(&mut self, status: DriverStatus) {
        self.status = status;
        self.answers.clear();
        if let Some(session) = self.session.take() {
            self.unloading = Some(session.end());
        }
    }

    /// How many GPUs have been seen since the start.
    pub fn seen(&self) -> usize {
        self.shared.inventory.lock().0.len()
    }

    /// Whether some GPU's state is unknown, because swarmscope got no CPU to read it.
    pub fn is_starved(&self) -> bool {
        self.answers.iter().any(|answer| matches!(answer, Err(DriverError::Starved)))
    }

    /// A warning with a remedy for each thing that cannot be read for lack of permission.
    pub fn blind_spots(&self) -> Vec<String> {
        let of_log = self.kernel_errors.as_ref().and_then(|errors| errors.log.refusal.clone());
        let is_closed = |gpu: &CardReading| {
            gpu.reading.mig_enabled == Some(true) && gpu.reading.processes.is_none()
        };
        let of_mig = self.working().any(is_closed).then(|| {
            "cannot list the processes of GPUs in MIG mode; let swarmscope read the MIG monitor \
             device in /dev/nvidia-caps"
                .to_owned()
        });
        of_log.into_iter().chain(of_mig).collect()
    }

    /// The answers of the GPUs that are up.
    pub fn working(&self) -> impl Iterator<Item = &CardReading> {
        self.answers.iter().flatten()
    }

    /// The same, each with its `gpu` label.
    pub fn numbered(&self) -> impl Iterator<Item = (u32, &CardReading)> {
        self.working().map(|answer| (self.first_number + answer.indexed.index, answer))
    }

    /// Why this machine seems to have none of the maker's GPUs, if it does.
    pub fn absence(&self) -> Option<String> {
        match self.status {
            _ if self.seen() > 0 => None,
            DriverStatus::Failed(fault @ DriverError::NoLibrary) => {
                Some((self.maker.explain)(fault).to_string())
            }
            DriverStatus::NoGpus => Some(format!("the {} driver lists no GPU", self.maker.name)),
            _ => None,
        }
    }

    /// A driver that fails is a fault only where there are GPUs: many images carry its library.
    pub fn driver_fault(&self, expects_gpus: bool) -> Option<HardwareFault> {
        let DriverStatus::Failed(fault) = self.status else { return None };
        let has_seen_gpus = self.seen() > 0;
        let is_down = match fault {
            DriverError::VersionMismatch => true,
            DriverError::NoLibrary => has_seen_gpus,
            DriverError::DriverNotLoaded => has_seen_gpus || expects_gpus,
            // GPUs that are known each have this as their own fault.
            _ => !has_seen_gpus && expects_gpus,
        };
        let kind = match fault {
            DriverError::NoPermission => &table::GPU_DENIED,
            _ => &table::GPU_DRIVER_DOWN,
        };
        is_down.then(|| kind.found(self.cause(fault)))
    }

    /// Without the maker's remedy, since the table of faults has one.
    fn cause(&self, fault: DriverError) -> &'static str {
        (self.maker.explain)(fault).cause
    }

    /// Says who each GPU is, whether it is up and what is wrong with it, in `out` and in `hardware`.
    pub fn export_inventory(&mut self, out: &mut Samples, hardware: &mut Hardware) {
        let is_driver_down = self.driver_fault(false).is_some();
        hardware.faults.extend(diagnosis::fabric(self.working()));
        self.kernel_errors.iter().for_each(|errors| errors.export(out, &mut hardware.faults));
        let shared = self.shared.clone();
        let inventory = shared.inventory.lock();
        // The inventory lists GPUs in the order in which they first answered.
        let mut by_index: Vec<_> = inventory.0.iter().collect();
        by_index.sort_by_key(|gpu| gpu.indexed.index);
        for gpu in by_index {
            let (indexed, number) = (&gpu.indexed, self.first_number + gpu.indexed.index);
            let mut series =
                GpuSeries { gpu: &number.to_string(), uuid: &indexed.identity.uuid, out };
            gpu.export(&mut series);
            let answer = self.working().find(|answer| answer.indexed.has_same_gpu(indexed));
            let fault = match (self.answers.get(indexed.index as usize), self.status) {
                (_, DriverStatus::Released | DriverStatus::Loading) => continue,
                _ if answer.is_some() => None,
                (Some(&Err(fault)), _) | (None, DriverStatus::Failed(fault)) => Some(fault),
                _ => Some(DriverError::Lost),
            };
            let shown = headline(number, &indexed.identity, answer);
            if fault == Some(DriverError::Starved) {
                hardware.faults.extend(gpu.xids.gpu_faults().map(|fault| fault.on(&shown)));
                hardware.is_in_doubt = true;
                continue;
            }
            series.push(&f::UP, &[], answer.is_some().into());
            series.push_some(&f::ENERGY, answer.and_then(|answer| answer.energy.counted));
            fault.inspect(|fault| series.push(&f::FAULT, &[fault.label()], 1.0));
            let down = fault.filter(|_| !is_driver_down).map(|fault| match fault {
                DriverError::NoPermission => table::GPU_DENIED.found(self.cause(fault)),
                _ => table::GPU_LOST.found(self.cause(fault)),
            });
            let read = answer.into_iter().flat_map(|answer| diagnose(answer, self.working()));
            let found = down.into_iter().chain(gpu.xids.gpu_faults()).chain(read);
            hardware.faults.extend(found.map(|fault| fault.on(&shown)));
            hardware.gpus.push(shown);
            // When all are down, the source's own line in the log says so once.
            if self.status == DriverStatus::Ok {
                self.log_change(number, &indexed.identity.uuid, fault);
            }
        }
    }

    pub fn export_dcgm_names(&self, view: &mut DcgmView, hardware: &Hardware, out: &mut Samples) {
        for gpu in &self.shared.inventory.lock().0 {
            let answer = self.working().find(|answer| answer.indexed.has_same_gpu(&gpu.indexed));
            let shown = hardware.gpus.iter().find(|shown| shown.uuid == gpu.indexed.identity.uuid);
            view.push(gpu, answer, shown.map_or(&[], |shown| &shown.containers), out);
        }
    }

    fn log_change(&mut self, number: u32, uuid: &str, fault: Option<DriverError>) {
        let (logged, key) = (&mut self.logged, (number, uuid.to_owned()));
        match fault {
            Some(fault) if logged.insert(key.clone(), fault) != Some(fault) => {
                tracing::warn!(uuid, "gpu {number}: {}", (self.maker.explain)(fault));
            }
            None if logged
                .remove(&key)
                .or_else(|| logged.remove(&(number, String::new())))
                .is_some() =>
            {
                tracing::info!(uuid, "gpu {number}: answers again");
            }
            _ => {}
        }
    }
}

/// A GPU that is down has no reading.
fn headline(index: u32, identity: &GpuIdentity, answer: Option<&CardReading>) -> GpuFigures {
    let down = GpuFigures {
        index,
        uuid: identity.uuid.clone(),
        name: identity.name.clone(),
        minor: identity.minor.parse().ok(),
        pci_address: identity.pci_address(),
        runtime: identity.runtime,
        runtime_indexes: identity.runtime_indexes.clone(),
        ..GpuFigures::default()
    };
    let Some(CardReading { reading, energy, .. }) = answer else { return down };
    GpuFigures {
        up: true,
        utilization_ratio: reading.utilization_ratio,
        memory_used_bytes: reading.memory_used_bytes,
        memory_free_bytes: reading.memory_free_bytes,
        memory_total_bytes: reading.memory_total_bytes,
        temperature_celsius: reading.temperature_celsius,
        power_watts: reading.power_watts,
        energy_joules: energy.counted.or(energy.summed),
        mig_uuids: reading.mig_devices.iter().map(|device| device.uuid.clone()).collect(),
        mig_instances: reading.mig_devices.iter().map(|device| device.gpu_instance).collect(),
        processes: reading.processes.clone(),
        ..down
    }
}
