//! The names of pods and of their containers, from the links to their logs that the kubelet keeps.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::names::container_id_in;

const MAX_ENTRIES: usize = 10_000;
/// Modification times are coarse, so a listing is cached only if the folders are older than this.
const SETTLES_IN: Duration = Duration::from_secs(2);

/// A pod's names, as the kubelet gives them.
#[derive(Default)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    /// Each container's name, by its id.
    pub containers: HashMap<String, String>,
}

/// The pods by their UID. Some have ended, since their logs outlive them.
pub type Pods = HashMap<String, Arc<Pod>>;

/// Lists the log folders again when they have changed.
pub struct PodNames {
    /// `/var/log/containers` and `/var/log/pods`. Usually anyone may read only the first; on Talos,
    /// the second.
    folders: [PathBuf; 2],
    listed: Option<([Option<SystemTime>; 2], Arc<Pods>)>,
}

impl PodNames {
    pub fn new(rootfs: &Path) -> Self {
        Self {
            folders: ["var/log/containers", "var/log/pods"].map(|at| rootfs.join(at)),
            listed: None,
        }
    }

    /// Returns the pods, from the cache if no folder has changed. The error has the cause and the remedy.
    pub fn read(&mut self) -> Result<Arc<Pods>, String> {
        let times =
            self.folders.each_ref().map(|at| at.metadata().and_then(|it| it.modified()).ok());
        if let Some((_, pods)) = self.listed.as_ref().filter(|(known, _)| *known == times) {
            return Ok(pods.clone());
        }
        let mut pods = HashMap::<String, Pod>::default();
        let [links, folders] = &self.folders;
        if let (Err(why), Err(_)) = (read_links(links, &mut pods), read_folders(folders, &mut pods))
        {
            return Err(format!(
                "the pods have no names, because {} cannot be read: {why}; let this user read it, and \
                 in a container give --path.rootfs",
                links.display()
            ));
        }
        let pods = Arc::new(pods.into_iter().map(|(uid, pod)| (uid, pod.into())).collect::<Pods>());
        let is_young = |time: &SystemTime| !time.elapsed().is_ok_and(|age| age > SETTLES_IN);
        self.listed = (!times.iter().flatten().any(is_young)).then(|| (times, pods.clone()));
        Ok(pods)
    }
}

/// `POD_NAMESPACE_CONTAINER-ID.log` leads to `.../NAMESPACE_POD_UID/CONTAINER/0.log`.
fn read_links(folder: &Path, pods: &mut HashMap<String, Pod>) -> io::Result<()> {
    for entry in folder.read_dir()?.flatten().take(MAX_ENTRIES) {
        let (link, target) = (entry.file_name(), entry.path().read_link().unwrap_or_default());
        let mut parts = target.iter().rev().skip(1).map(|part| part.to_string_lossy());
        if let Some((container, pod_folder)) = parts.next().zip(parts.next())
            && let Some(pod) = add(&pod_folder, pods)
            && let Some(id) = link.to_str().and_then(container_id_in)
        {
            pod.containers.insert(id.to_owned(), container.into_owned());
        }
    }
    Ok(())
}

fn read_folders(folder: &Path, pods: &mut HashMap<String, Pod>) -> io::Result<()> {
    for entry in folder.read_dir()?.flatten().take(MAX_ENTRIES) {
        add(&entry.file_name().to_string_lossy(), pods);
    }
    Ok(())
}

/// Adds the pod of a folder named `NAMESPACE_POD_UID`. None of the three can hold an underscore.
fn add<'a>(folder: &str, pods: &'a mut HashMap<String, Pod>) -> Option<&'a mut Pod> {
    let [namespace, name, uid] = Vec::from_iter(folder.split('_')).try_into().ok()?;
    let new = || Pod { namespace: namespace.into(), name: name.into(), ..Pod::default() };
    Some(pods.entry(uid.to_owned()).or_insert_with(new))
}
