//! The first CPU's model and clock.

use std::path::PathBuf;

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::Reader;

families! {
    CPU_SPEED: Gauge "swarmscope_host_cpu_speed_hertz" [model]
        "The first CPU's clock when swarmscope started.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    Box::new(CpuSpeed { cpuinfo: setup.paths.procfs.join("cpuinfo"), speed: None })
}

struct CpuSpeed {
    cpuinfo: PathBuf,
    /// Only the start of the file is read, and only once: the whole of it can wake every CPU.
    speed: Option<Result<(String, f64), ReadError>>,
}

impl Collector for CpuSpeed {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        let speed = self.speed.get_or_insert_with(|| {
            parse(&reader.start_of(&self.cpuinfo, 512)?).ok_or_else(|| reader.found_nothing())
        });
        let (model, hertz) = speed.as_ref().map_err(ReadError::clone)?;
        out.push(&CPU_SPEED, &[model], *hertz);
        Ok(())
    }
}

/// The model and the clock in hertz.
pub fn parse(cpuinfo: &str) -> Option<(String, f64)> {
    let field = |name: &str| {
        let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
    };
    Some((field("model name")?.to_owned(), field("cpu MHz")?.parse::<f64>().ok()? * 1e6))
}
