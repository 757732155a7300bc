//! The GPU of a Jetson board up to Orin, through the kernel's files. Thor's is read through NVML.

mod card;
mod rails;

use std::sync::Arc;

use self::card::JetsonCard;
use super::driver::{Card, Driver};
use super::fault::Fault;
use super::reading::Identity;
use super::sysfs::Folder;
use crate::config::Paths;
use crate::hostname;

const DEVICE_TREE: &str = "firmware/devicetree/base";
const GPU_NAMES: [&str; 5] = ["gpu", "gp10b", "gv11b", "ga10b", "gb10b"];
/// Nano and TX1, TX2, Xavier, and Orin.
const CHIPS: [&str; 4] =
    ["nvidia,tegra210", "nvidia,tegra186", "nvidia,tegra194", "nvidia,tegra234"];

struct Board {
    sysfs: Folder,
    devfreq: Folder,
}

pub fn load(paths: &Paths) -> Result<Arc<dyn Driver>, Fault> {
    let sysfs = Folder(paths.sysfs.clone());
    Ok(Arc::new(Board { devfreq: find_gpu(&sysfs).ok_or(Fault::NoLibrary)?, sysfs }))
}

pub fn explain(fault: Fault) -> &'static str {
    match fault {
        Fault::NoLibrary => "there is no Jetson GPU",
        Fault::Hung => "a file of the Jetson's GPU or sensors does not answer; check dmesg",
        _ => "the Jetson's GPU cannot be read; check tegrastats, and look for nvgpu in dmesg",
    }
}

/// The chip tells from the boot on, while the GPU's folder can appear after we start.
pub fn is_this_board(paths: &Paths) -> bool {
    let sysfs = Folder(paths.sysfs.clone());
    let compatible = sysfs.below(DEVICE_TREE).text("compatible").unwrap_or_default();
    compatible.split('\0').any(|chip| CHIPS.contains(&chip)) || find_gpu(&sysfs).is_some()
}

/// Other makers' boards have a node named `gpu` too, but no load beside it.
fn find_gpu(sysfs: &Folder) -> Option<Folder> {
    let all = sysfs.below("class/devfreq");
    let is_thor = all.has("gpu-gpc-0");
    all.children("").into_iter().find(|one| {
        let name = one.text("device/of_node/name").unwrap_or_default();
        !is_thor && GPU_NAMES.contains(&&*name) && one.has("device/load")
    })
}

impl Driver for Board {
    fn count(&self) -> Result<u32, Fault> {
        Ok(1)
    }

    fn open(&self, _: u32) -> Result<(Identity, Box<dyn Card>), Fault> {
        let tree = self.sysfs.below(DEVICE_TREE);
        let serial = tree.text("serial-number");
        let identity = Identity {
            // The rules need it to differ between machines.
            uuid: format!("JETSON-{}", serial.clone().unwrap_or_else(hostname::own)),
            name: tree.text("model").unwrap_or_else(|| "NVIDIA Jetson".into()),
            serial: serial.unwrap_or_default(),
            runtime_indexes: vec![0],
            ..Identity::default()
        };
        Ok((identity, Box::new(JetsonCard::new(self.sysfs.clone(), self.devfreq.clone()))))
    }
}
