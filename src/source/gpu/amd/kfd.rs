//! A card as ROCm's kernel driver, KFD, knows it: its compute nodes and their processes.

use crate::model::hardware::GpuProcess;
use crate::source::gpu::sysfs::{SysfsFolder, value_of};

/// One card's nodes. A partitioned card has several.
pub struct Nodes {
    /// The nodes' indexes in ROCm's list of GPUs.
    pub indexes: Vec<u32>,
    memory_files: Vec<String>,
    processes: SysfsFolder,
}

impl Nodes {
    /// `None` on a machine where KFD lists no GPU.
    pub fn of(sysfs: &SysfsFolder, address: &str) -> Option<Self> {
        let kfd = sysfs.below("class/kfd/kfd");
        let mut all = kfd.below("topology/nodes").children("");
        all.sort_by_key(|node| node.name().parse::<u32>().ok());
        // A CPU's id is 0. A GPU that our cgroup denies us cannot be read, and ROCm skips it too.
        let gpu = |node: &SysfsFolder| {
            Some((node.count("gpu_id").filter(|&id| id != 0)?, node.text("properties")?))
        };
        let gpus: Vec<_> = all.iter().filter_map(gpu).collect();
        let own = (0..).zip(&gpus).filter(|(_, (_, properties))| {
            slot(properties).is_some_and(|slot| address.starts_with(&slot))
        });
        let (indexes, memory_files) = own.map(|(at, (id, _))| (at, format!("vram_{id}"))).unzip();
        (!gpus.is_empty()).then(|| Self { indexes, memory_files, processes: kfd.below("proc") })
    }

    /// A process has a file for every GPU that it can see, so only memory shows that it uses one.
    pub fn processes(&self) -> Option<Vec<GpuProcess>> {
        let process = |folder: &SysfsFolder| {
            let held = self.memory_files.iter().filter_map(|file| folder.count(file));
            let bytes = held.reduce(u64::saturating_add).filter(|&bytes| bytes > 0)?;
            Some(GpuProcess { pid: folder.name().parse().ok()?, memory_bytes: Some(bytes) })
        };
        (!self.memory_files.is_empty() && self.processes.0.exists())
            .then(|| self.processes.children("").iter().filter_map(process).collect())
    }
}

/// The PCI address without its function number, because partitions put their own number there.
fn slot(properties: &str) -> Option<String> {
    let number = |key| value_of(properties, key)?.parse::<u32>().ok();
    let (domain, location) = (number("domain ").unwrap_or(0), number("location_id ")?);
    Some(format!("{domain:04x}:{:02x}:{:02x}.", location >> 8 & 0xff, location >> 3 & 0x1f))
}
