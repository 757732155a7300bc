//! A job's owner and name, as far as an unprivileged reader can tell.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files::{read, subtree};
use super::names::{self, JobKind, is_number};
use crate::config::Paths;
use crate::format::cgroup::keyed;

/// The most processes of one cgroup that are inspected.
const MAX_INSPECTED_PROCESSES: usize = 4;
const ROOT: u32 = 0;

/// A job's details beyond its folder's name. Unknown text is empty.
#[derive(Clone, Default, PartialEq)]
pub struct JobIdentity {
    pub uid: Option<u32>,
    /// Slurm's job number, for a folder that is named by a SLUID.
    pub number: Option<String>,
    pub name: String,
}

impl JobIdentity {
    pub fn from_name(kind: JobKind, name: &str) -> Self {
        match kind {
            JobKind::Slurm { uid } => Self { uid, ..Self::default() },
            JobKind::Sluid => Self { name: name.into(), ..Self::default() },
            JobKind::Condor => {
                Self { name: names::slot(name).unwrap_or(name).into(), ..Self::default() }
            }
            JobKind::Pod | JobKind::Container => Self::default(),
        }
    }

    /// Looks up what is still unknown. Jobs start as root, so a young job's user is looked up again.
    pub fn complete(&mut self, kind: JobKind, folders: &[PathBuf], paths: &Paths, is_young: bool) {
        if kind == JobKind::Sluid && self.number.is_none() {
            self.number = folders.iter().find_map(|folder| slurm_number(folder, &paths.procfs));
        }
        if self.uid.is_none() || (self.uid == Some(ROOT) && is_young) {
            let uid = folders.iter().find_map(|folder| uid(kind, folder, &paths.procfs));
            self.uid = uid.or(self.uid);
        }
    }
}

/// The content of `/proc/PID/NAME` for a cgroup's first few processes.
fn of_processes(folder: &Path, procfs: &Path, name: &str) -> impl Iterator<Item = String> + use<> {
    let pids = read(&folder.join("cgroup.procs")).unwrap_or_default();
    let pids = pids.lines().filter(|pid| is_number(pid)).take(MAX_INSPECTED_PROCESSES);
    let files: Vec<_> = pids.map(|pid| procfs.join(pid).join(name)).collect();
    files.into_iter().filter_map(|file| read(&file))
}

fn uid(kind: JobKind, top: &Path, procfs: &Path) -> Option<u32> {
    let uid_of = |status: String| u32::try_from(keyed(&status, "Uid:")?).ok();
    let statuses = |folder: PathBuf| of_processes(&folder, procfs, "status");
    let first_process = || subtree(top.into()).flat_map(statuses).find_map(uid_of);
    match kind {
        JobKind::Slurm { uid: Some(uid) } => Some(uid),
        JobKind::Slurm { uid: None } | JobKind::Sluid => {
            // slurmstepd and the extern step's `sleep` are root's, whoever the job belongs to.
            let has = |folder: &Path, part| {
                folder.strip_prefix(top).is_ok_and(|rest| rest.iter().any(|own| own == part))
            };
            let mut root = None;
            for folder in subtree(top.into()).filter(|folder| !has(folder, "slurm")) {
                let is_extern = has(&folder, "step_extern");
                let tasks =
                    statuses(folder).filter(|status| !status.starts_with("Name:\tslurmstepd"));
                for uid in tasks.filter_map(uid_of) {
                    match uid {
                        ROOT if is_extern => {}
                        ROOT => root = Some(ROOT),
                        user => return Some(user),
                    }
                }
            }
            root
        }
        // On cgroup v2, HTCondor makes the job's user the owner of the folder.
        JobKind::Condor => {
            first_process().or_else(|| Some(top.metadata().ok()?.uid()).filter(|&uid| uid != ROOT))
        }
        JobKind::Container => first_process(),
        // A pod has a namespace and no user: the uid in its image means nothing on this machine.
        JobKind::Pod => None,
    }
}

/// Finds a job's number in slurmstepd's process title. No command line of the job itself is read.
fn slurm_number(top: &Path, procfs: &Path) -> Option<String> {
    let is_daemons = |folder: &PathBuf| {
        folder.ends_with("slurm") && folder.parent().and_then(Path::parent) == Some(top)
    };
    let daemons = subtree(top.into()).filter(is_daemons);
    let mut titles = daemons.flat_map(|folder| of_processes(&folder, procfs, "cmdline"));
    titles.find_map(|title| number_in_title(&title).map(str::to_owned))
}

/// The job number in a title such as `slurmstepd: [42.batch]`.
pub fn number_in_title(title: &str) -> Option<&str> {
    let (number, _) = title.strip_prefix("slurmstepd")?.split_once('[')?.1.split_once('.')?;
    is_number(number).then_some(number)
}
