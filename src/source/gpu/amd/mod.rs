//! AMD GPUs, through the files of the kernel's amdgpu driver.

mod card;
mod kfd;
mod sensors;

use std::sync::Arc;

use self::card::AmdCard;
use super::driver::{Card, Driver};
use super::fault::{DriverAdvice, DriverError};
use super::reading::GpuIdentity;
use super::sysfs::{SysfsFolder, value_of};
use crate::config::Paths;
use crate::hostname;
use crate::model::hardware::Runtime;

const VENDOR: &str = "0x1002";

struct Amdgpu {
    sysfs: SysfsFolder,
    /// The cards found when the driver was loaded, so that indexes do not shift when a card disappears.
    cards: Vec<(String, SysfsFolder)>,
}

pub fn load(paths: &Paths) -> Result<Arc<dyn Driver>, DriverError> {
    let sysfs = SysfsFolder(paths.sysfs.clone());
    match find_cards(&sysfs) {
        cards if cards.is_empty() => Err(DriverError::NoLibrary),
        cards => Ok(Arc::new(Amdgpu { sysfs, cards })),
    }
}

pub fn explain(fault: DriverError) -> DriverAdvice {
    match fault {
        DriverError::NoLibrary => {
            DriverAdvice { cause: "the amdgpu driver has no card", remedy: "" }
        }
        DriverError::Lost => DriverAdvice {
            cause: "the AMD GPU has fallen off the bus",
            remedy: "look for amdgpu in dmesg",
        },
        DriverError::Hung => DriverAdvice {
            cause: "a file of the amdgpu driver does not answer",
            remedy: "check amd-smi and dmesg",
        },
        _ => DriverAdvice {
            cause: "the AMD GPU's sensors give errors, as they do during a reset",
            remedy: "check dmesg",
        },
    }
}

/// Each card's PCI address and folder, by address, because card numbers change at boot. Connectors
/// and the further partitions of a card have no vendor.
fn find_cards(sysfs: &SysfsFolder) -> Vec<(String, SysfsFolder)> {
    let cards = sysfs.below("class/drm").children("card").into_iter();
    let mut found: Vec<_> = cards
        .map(|card| card.below("device"))
        .filter(|device| device.text("vendor").as_deref() == Some(VENDOR))
        // Skips cards of the older radeon driver, which has neither file.
        .filter(|device| device.has("gpu_busy_percent") || device.has("mem_info_vram_total"))
        .filter_map(|device| {
            let device = SysfsFolder(device.0.canonicalize().ok()?);
            let uevent = device.text("uevent").unwrap_or_default();
            Some((value_of(&uevent, "PCI_SLOT_NAME=").unwrap_or(device.name()).to_owned(), device))
        })
        .collect();
    found.sort();
    found
}

impl Driver for Amdgpu {
    fn count(&self) -> Result<u32, DriverError> {
        Ok(find_cards(&self.sysfs).len() as u32)
    }

    fn open(&self, index: u32) -> Result<(GpuIdentity, Box<dyn Card>), DriverError> {
        let (address, device) = self.cards.get(index as usize).ok_or(DriverError::Lost)?;
        let text = |file| device.text(file).unwrap_or_default();
        let compute = kfd::Nodes::of(&self.sysfs, address);
        let render_node = device.below("drm").children("renderD").pop().unwrap_or_default();
        let identity = GpuIdentity {
            // `GPU-` is ROCm's format. The fallback has the host name: the rules need unique ids.
            uuid: match device.text("unique_id") {
                Some(id) => format!("GPU-{id}"),
                None => format!("AMD-{}-{address}", hostname::own()),
            },
            name: device.text("product_name").unwrap_or_else(|| format!("AMD {}", text("device"))),
            driver_version: self.sysfs.text("module/amdgpu/version").unwrap_or_default(),
            pci_bus_id: address.clone(),
            minor: render_node.name().trim_start_matches("renderD").to_owned(),
            serial: text("serial_number"),
            vbios: text("vbios_version"),
            runtime: Runtime::Rocm,
            runtime_indexes: compute.as_ref().map_or(vec![index], |nodes| nodes.indexes.clone()),
        };
        Ok((identity, Box::new(AmdCard::new(device.clone(), compute))))
    }
}
