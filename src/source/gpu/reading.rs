//! One GPU's series, and the verdict on whether the GPU answered at all.

use nvml_wrapper::error::NvmlError;

use super::fault::Fault;
use super::inventory::Identity;
use crate::metrics::{Family, Samples};

pub struct Reading<'a> {
    identity: &'a Identity,
    samples: Samples,
    answered: bool,
    fault: Option<Fault>,
}

impl<'a> Reading<'a> {
    pub fn new(identity: &'a Identity, samples: Samples) -> Self {
        Self { identity, samples, answered: false, fault: None }
    }

    /// A failed call costs only its own series.
    pub fn get<T>(&mut self, result: Result<T, NvmlError>) -> Option<T> {
        match &result {
            Ok(_) => self.answered = true,
            Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_)) => {}
            Err(NvmlError::GpuLost) => self.fault = Some(Fault::Lost),
            Err(error) => self.fault = self.fault.or(Some(error.into())),
        }
        result.ok()
    }

    /// `labels` are those after `gpu` and `uuid`.
    pub fn push(&mut self, family: &'static Family, labels: &[&str], value: f64) {
        let mut all = [&*self.identity.index, &self.identity.uuid, "", "", "", ""];
        all[2..2 + labels.len()].copy_from_slice(labels);
        self.samples.push(family, &all[..2 + labels.len()], value);
    }

    /// Pushes a call's result, divided by the number of NVML's units in our base unit.
    pub fn push_result(
        &mut self,
        family: &'static Family,
        labels: &[&str],
        result: Result<u32, NvmlError>,
        per_unit: f64,
    ) {
        if let Some(value) = self.get(result) {
            self.push(family, labels, f64::from(value) / per_unit);
        }
    }

    pub fn finish(self) -> Result<Samples, Fault> {
        match self.fault {
            Some(fault) if fault == Fault::Lost || !self.answered => Err(fault),
            _ => Ok(self.samples),
        }
    }
}
