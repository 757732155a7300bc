//! The use and the limits of each container in a pod. The pod itself has limits only if all of them do.

use std::path::Path;
use std::sync::Arc;

use super::names::container_id_in;
use super::search::{JobCgroup, JobLocation, JobsParent};
use super::usage::Cgroups;

const MAX_CONTAINERS: usize = 64;

/// One container's figures.
#[derive(Clone)]
pub struct ContainerUsage {
    pub id: String,
    pub cpu_seconds: Option<f64>,
    pub cpu_limit_cores: Option<f64>,
    pub memory_bytes: Option<f64>,
    pub memory_limit_bytes: Option<f64>,
}

/// Reads a pod's containers, newest first, since a restarted container briefly has two cgroups.
pub fn read(pod_folder: &str, pod: &JobLocation) -> Vec<ContainerUsage> {
    let below_pod = |JobCgroup { place, inode }: &JobCgroup| {
        let (top, below_top) = (place.top.clone(), place.below_top.join(pod_folder));
        JobCgroup {
            place: Arc::new(JobsParent { tree: place.tree, top, below_top }),
            inode: *inode,
        }
    };
    let places = Vec::from_iter(pod.cgroups.iter().map(below_pod));
    let usage = |name: String| {
        let (id, mut cgroups) = (container_id_in(&name)?.to_owned(), Cgroups::new(&name, &places));
        let cache = cgroups.inactive_cache_bytes().unwrap_or(0.0);
        Some(ContainerUsage {
            id,
            cpu_seconds: cgroups.cpu_seconds(0),
            cpu_limit_cores: cgroups.cpu_limit_cores(),
            memory_bytes: cgroups.charged_bytes(0).map(|charged| (charged - cache).max(0.0)),
            memory_limit_bytes: cgroups.memory_limit_bytes(),
        })
    };
    subfolders(&pod.cgroups[0].folder(pod_folder)).into_iter().filter_map(usage).collect()
}

fn subfolders(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
    let mut folders = Vec::from_iter(folders.take(MAX_CONTAINERS));
    folders.sort_by_key(|entry| std::cmp::Reverse(std::os::unix::fs::DirEntryExt::ino(entry)));
    let names = folders.into_iter().filter_map(|entry| entry.file_name().into_string().ok());
    // CRI-O's monitor has a cgroup beside each container's, with the same id.
    names.filter(|name| !name.contains("conmon")).collect()
}
