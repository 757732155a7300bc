//! Decides from the results of a reading's NVML calls whether the GPU answered at all.

use nvml_wrapper::error::NvmlError;

use crate::source::gpu::fault::DriverError;

/// The outcome of one reading's NVML calls so far.
#[derive(Default)]
pub struct Calls {
    answered: bool,
    fault: Option<DriverError>,
}

impl Calls {
    /// Records a call's outcome and returns its value. One failed call does not fail the reading.
    pub fn get<T>(&mut self, result: Result<T, NvmlError>) -> Option<T> {
        match &result {
            Ok(_) => self.answered = true,
            Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_)) => {}
            Err(NvmlError::GpuLost) => self.fault = Some(DriverError::Lost),
            Err(error) => self.fault = self.fault.or(Some(error.into())),
        }
        result.ok()
    }

    /// A call's result, divided by the number of NVML's units in our base unit.
    pub fn scaled(&mut self, result: Result<u32, NvmlError>, per_unit: f64) -> Option<f64> {
        self.get(result).map(|value| f64::from(value) / per_unit)
    }

    pub fn verdict(self) -> Result<(), DriverError> {
        self.fault.filter(|&fault| fault == DriverError::Lost || !self.answered).map_or(Ok(()), Err)
    }
}
