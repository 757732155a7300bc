//! The GPU of a Jetson board up to Orin, through the kernel's files. Thor's is read through NVML.

mod card;
mod rails;

use std::sync::Arc;

use self::card::JetsonCard;
use super::driver::{Card, Driver};
use super::fault::{DriverAdvice, DriverError};
use super::reading::GpuIdentity;
use super::sysfs::SysfsFolder;
use crate::config::Paths;
use crate::hostname;

const DEVICE_TREE: &str = "firmware/devicetree/base";
const GPU_NAMES: [&str; 5] = ["gpu", "gp10b", "gv11b", "ga10b", "gb10b"];
/// Nano and TX1, TX2, Xavier, and Orin.
const CHIPS: [&str; 4] =
    ["nvidia,tegra210", "nvidia,tegra186", "nvidia,tegra194", "nvidia,tegra234"];

struct JetsonBoard {
    sysfs: SysfsFolder,
    devfreq: SysfsFolder,
}

pub fn load(paths: &Paths) -> Result<Arc<dyn Driver>, DriverError> {
    let sysfs = SysfsFolder(paths.sysfs.clone());
    Ok(Arc::new(JetsonBoard { devfreq: find_gpu(&sysfs).ok_or(DriverError::NoLibrary)?, sysfs }))
}

pub fn explain(fault: DriverError) -> DriverAdvice {
    match fault {
        DriverError::NoLibrary => DriverAdvice { cause: "there is no Jetson GPU", remedy: "" },
        DriverError::Hung => DriverAdvice {
            cause: "a file of the Jetson's GPU or sensors does not answer",
            remedy: "check dmesg",
        },
        _ => DriverAdvice {
            cause: "the Jetson's GPU cannot be read",
            remedy: "check tegrastats, and look for nvgpu in dmesg",
        },
    }
}

/// Checks the chip in the device tree first, because the GPU's folder can appear after swarmscope starts.
pub fn is_this_board(paths: &Paths) -> bool {
    let sysfs = SysfsFolder(paths.sysfs.clone());
    let compatible = sysfs.below(DEVICE_TREE).text("compatible").unwrap_or_default();
    compatible.split('\0').any(|chip| CHIPS.contains(&chip)) || find_gpu(&sysfs).is_some()
}

/// Finds the GPU's devfreq folder. Other makers' boards have a `gpu` node too, but no `load` file.
fn find_gpu(sysfs: &SysfsFolder) -> Option<SysfsFolder> {
    let all = sysfs.below("class/devfreq");
    let is_thor = all.has("gpu-gpc-0");
    all.children("").into_iter().find(|one| {
        let name = one.text("device/of_node/name").unwrap_or_default();
        !is_thor && GPU_NAMES.contains(&&*name) && one.has("device/load")
    })
}

impl Driver for JetsonBoard {
    fn count(&self) -> Result<u32, DriverError> {
        Ok(1)
    }

    fn open(&self, _: u32) -> Result<(GpuIdentity, Box<dyn Card>), DriverError> {
        let tree = self.sysfs.below(DEVICE_TREE);
        let serial = tree.text("serial-number");
        let identity = GpuIdentity {
            // The Prometheus rules need ids that differ between machines.
            uuid: format!("JETSON-{}", serial.clone().unwrap_or_else(hostname::own)),
            name: tree.text("model").unwrap_or_else(|| "NVIDIA Jetson".into()),
            serial: serial.unwrap_or_default(),
            runtime_indexes: vec![0],
            ..GpuIdentity::default()
        };
        Ok((identity, Box::new(JetsonCard::new(self.sysfs.clone(), self.devfreq.clone()))))
    }
}
