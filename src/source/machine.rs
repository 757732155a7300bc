//! Which machine this is, for the rules that join runs and participants to hardware.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::config::Config;
use crate::format::cgroup::count_cpus;
use crate::hostname;
use crate::metrics::{Samples, clip, families};

families! {
    INFO: Gauge "swarmscope_machine_info" [machine, nodename, host, domain]
        "The host name, also in lower case and split at the first dot. `machine` tells namesakes apart.";
    PARTICIPANT: Gauge "swarmscope_machine_participant_info" [machine, hostname, participant]
        "Each participant in --node.participants.";
    LOCAL_SOURCE: Gauge "swarmscope_machine_source_info" [machine, source]
        "Each source of runs whose files are all on this machine's own disks.";
    CPUS: Gauge "swarmscope_machine_cpus" [machine] "CPUs that were online when swarmscope started.";
    EXPECTED_GPUS: Gauge "swarmscope_gpus_expected" [] "The value of --gpu.expected.";
}

/// Exports which machine this is, and what runs on it.
pub struct Machine {
    boot_id: String,
    cpus: Option<f64>,
    expected_gpus: Option<usize>,
    participants: Vec<String>,
    local_sources: Arc<OnceLock<Vec<&'static str>>>,
    /// The cached series, valid while the host name and the number of local sources are unchanged.
    exported: Option<((String, usize), Arc<Samples>)>,
}

impl Machine {
    pub fn new(config: &Config) -> Self {
        let read = |file| std::fs::read_to_string(config.host.paths.procfs.join(file)).ok();
        let mut participants: Vec<_> =
            config.node_participants.iter().map(|id| clip(id).into_owned()).collect();
        participants.sort();
        participants.dedup();
        let boot_id = read("sys/kernel/random/boot_id").unwrap_or_default();
        let online = std::fs::read_to_string(config.host.paths.sysfs.join(ONLINE_CPUS));
        Self {
            boot_id: boot_id.trim().chars().take(8).collect(),
            cpus: online.ok().and_then(|list| count_cpus(&list)),
            expected_gpus: config.gpu.expected,
            participants,
            local_sources: find_local_sources(config),
            exported: None,
        }
    }

    pub fn export(&mut self) -> Arc<Samples> {
        let sources = self.local_sources.get().map_or(&[][..], Vec::as_slice);
        let key = (hostname::own(), sources.len());
        if self.exported.as_ref().is_some_and(|(known, _)| *known != key) {
            self.exported = None;
        }
        let exported = self.exported.get_or_insert_with(|| {
            let name = &key.0;
            let machine = format!("{}@{}", name.to_lowercase(), self.boot_id);
            let ((host, domain), mut out) = (hostname::split(name), Samples::default());
            out.push(&INFO, &[&machine, name, &host, &domain], 1.0);
            for participant in &self.participants {
                out.push(&PARTICIPANT, &[&machine, name, participant], 1.0);
            }
            sources.iter().for_each(|source| out.push(&LOCAL_SOURCE, &[&machine, source], 1.0));
            self.cpus.inspect(|&count| out.push(&CPUS, &[&machine], count));
            self.expected_gpus.inspect(|&count| out.push(&EXPECTED_GPUS, &[], count as f64));
            (key, out.into())
        });
        exported.1.clone()
    }
}

const ONLINE_CPUS: &str = "devices/system/cpu/online";

/// Finds the sources whose paths are all on local disks. Uses a thread, since a dead file server hangs.
fn find_local_sources(config: &Config) -> Arc<OnceLock<Vec<&'static str>>> {
    let mut sources = vec![
        ("tensorboard", config.tensorboard_logdirs.clone()),
        ("rounds_file", config.rounds_files.clone()),
        ("runs_dir", config.runs_dirs.clone()),
    ];
    sources.retain(|(_, paths)| !paths.is_empty());
    let found = Arc::new(OnceLock::new());
    if !sources.is_empty() {
        let found = found.clone();
        std::thread::spawn(move || {
            let is_local = |paths: &[PathBuf]| paths.iter().all(|path| is_on_own_disk(path));
            sources.retain(|(_, paths)| is_local(paths));
            found.set(sources.into_iter().map(|(name, _)| name).collect())
        });
    }
    found
}

/// A path that does not exist yet is judged by the nearest folder that does.
#[cfg(target_os = "linux")]
fn is_on_own_disk(path: &Path) -> bool {
    // ext2 to ext4, XFS, Btrfs, F2FS, ZFS, tmpfs and overlayfs.
    const TYPES: [u32; 7] =
        [0xef53, 0x58465342, 0x9123683e, 0xf2f52010, 0x2fc12fc1, 0x01021994, 0x794c7630];
    let path = std::path::absolute(path).unwrap_or_default();
    let nearest = path.ancestors().find_map(|path| match rustix::fs::statfs(path) {
        Err(rustix::io::Errno::NOENT) => None,
        answer => Some(answer),
    });
    nearest.is_some_and(|answer| answer.is_ok_and(|it| TYPES.contains(&(it.f_type as u32))))
}

#[cfg(not(target_os = "linux"))]
fn is_on_own_disk(_: &Path) -> bool {
    false
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_kind_of_disk_is_the_machines_own() {
        assert!(is_on_own_disk(Path::new("/dev/shm/not/yet")));
        assert!(!is_on_own_disk(Path::new("/proc/not/yet")));
    }
}
