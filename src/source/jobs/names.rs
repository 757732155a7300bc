//! Recognises jobs by the names of their cgroup folders.

/// The kind of job, as the name of its folder shows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobKind {
    /// `job_NUMBER`. Only cgroup v1 has the user in the path.
    Slurm {
        uid: Option<u32>,
    },
    /// A Slurm job named by its SLUID, from Slurm 26.05 on. The job's number is not in the name.
    Sluid,
    Condor,
    Pod,
    Container,
}

/// How the search for jobs treats a cgroup folder.
#[derive(Debug, PartialEq)]
pub enum CgroupRole {
    Job(JobKind),
    MayHoldJobs,
    Unrelated,
    /// The folder is where only jobs should be, but its name is not a job's.
    NotUnderstood,
}

/// Classifies the folder `name` inside `parent`, which is empty at the top of a hierarchy.
pub fn classify(parent: &str, name: &str) -> CgroupRole {
    let is_slurm = |name: &str| name == "slurm" || name.starts_with("slurm_");
    let is_qos_class = |name: &str| matches!(name, "burstable" | "besteffort");
    let uid = |name: &str| name.strip_prefix("uid_")?.parse().ok();
    if parent.ends_with("slurmstepd.scope") || uid(parent).is_some() {
        match name {
            _ if job_number(name).is_some() => CgroupRole::Job(JobKind::Slurm { uid: uid(parent) }),
            _ if is_sluid(name) => CgroupRole::Job(JobKind::Sluid),
            "system" => CgroupRole::Unrelated,
            _ => CgroupRole::NotUnderstood,
        }
    } else if is_slurm(parent) {
        match name {
            _ if uid(name).is_some() => CgroupRole::MayHoldJobs,
            "system" => CgroupRole::Unrelated,
            _ => CgroupRole::NotUnderstood,
        }
    } else if parent.contains("kubepods") || is_qos_class(parent) {
        match name {
            _ if pod_uid(name).is_some() => CgroupRole::Job(JobKind::Pod),
            _ if name.split(['-', '.']).any(is_qos_class) => CgroupRole::MayHoldJobs,
            _ => CgroupRole::NotUnderstood,
        }
    } else if (parent == "docker" || name.starts_with("docker-")) && container_id(name).is_some() {
        CgroupRole::Job(JobKind::Container)
    } else if slot(name).is_some() {
        CgroupRole::Job(JobKind::Condor)
    } else if (parent == "docker" && !name.starts_with("build")) || parent == "htcondor" {
        CgroupRole::NotUnderstood
    } else if name == "docker"
        || name.ends_with("slurmstepd.scope")
        || name.contains("kubepods")
        || name.contains("condor")
        || (parent.is_empty() && is_slurm(name))
        // A login node has hundreds of users' slices, which would cost more than all its jobs.
        || (parent.is_empty() && name.ends_with(".slice") && name != "user.slice")
    {
        CgroupRole::MayHoldJobs
    } else {
        CgroupRole::Unrelated
    }
}

impl JobKind {
    pub fn scheduler(self) -> &'static str {
        match self {
            Self::Slurm { .. } | Self::Sluid => "slurm",
            Self::Condor => "condor",
            Self::Pod => "kubernetes",
            Self::Container => "docker",
        }
    }

    /// The id that the scheduler's own tools show, as far as the folder tells it.
    pub fn id(self, name: &str, inode: u64) -> String {
        let id = match self {
            Self::Slurm { .. } => job_number(name).map(str::to_owned),
            Self::Sluid => None,
            // A slot's next job gets the same name, but a new folder.
            Self::Condor => slot(name).map(|slot| format!("{slot}/{inode}")),
            Self::Pod => pod_uid(name).map(|uid| uid.replace('_', "-")),
            Self::Container => container_id(name).map(|id| id[..12].to_owned()),
        };
        id.unwrap_or_else(|| name.to_owned())
    }
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn job_number(name: &str) -> Option<&str> {
    name.strip_prefix("job_").filter(|number| is_number(number))
}

pub fn is_sluid(name: &str) -> bool {
    let is_digit = |c: char| matches!(c, '0'..='9' | 'A'..='Z') && !"ILOU".contains(c);
    name.strip_prefix('s').is_some_and(|rest| rest.len() == 13 && rest.chars().all(is_digit))
}

fn pod_uid(name: &str) -> Option<&str> {
    let uid = name.strip_prefix("pod").or_else(|| Some(name.rsplit_once("-pod")?.1))?;
    let uid = uid.strip_suffix(".slice").unwrap_or(uid);
    let is_uid = uid.bytes().all(|byte| byte.is_ascii_hexdigit() || b"-_".contains(&byte));
    (is_uid && !uid.is_empty()).then_some(uid)
}

fn container_id(name: &str) -> Option<&str> {
    let id = name.strip_prefix("docker-").map_or(Some(name), |rest| rest.strip_suffix(".scope"))?;
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

/// Finds a container's 64-digit id, to which each runtime adds its own prefix and suffix.
pub fn container_id_in(text: &str) -> Option<&str> {
    text.split(|c: char| !c.is_ascii_hexdigit()).find(|word| word.len() == 64)
}

/// HTCondor puts the path of its execute folder before the slot's name, with `_` for `/`.
pub fn slot(name: &str) -> Option<&str> {
    let name = name.strip_suffix(".slice").unwrap_or(name);
    let before_host = name.split('@').next()?;
    let at = before_host.rfind("_slot")?;
    before_host[at + "_slot".len()..].split('_').all(is_number).then(|| &name[at + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Walks down a path as the search does.
    fn verdict(path: &str) -> String {
        let mut parent = "";
        for name in path.split('/') {
            match classify(parent, name) {
                CgroupRole::MayHoldJobs => parent = name,
                CgroupRole::Job(kind) => {
                    return format!("{} {}", kind.scheduler(), kind.id(name, 7));
                }
                other => return format!("{other:?}"),
            }
        }
        "MayHoldJobs".into()
    }

    #[test]
    fn each_schedulers_folders_are_told_from_their_neighbours() {
        let cases = "
            slurm/uid_1000/job_42/step_0                                        slurm 42
            slurm_node1/uid_0/job_42                                            slurm 42
            slurm/system                                                        Unrelated
            slurm/uid_5/job_                                                    NotUnderstood
            system.slice/slurmstepd.scope/job_42                                slurm 42
            hpc.slice/node1_slurmstepd.scope/job_42                             slurm 42
            system.slice/slurmstepd.scope/s5K1KKYAYG5D00                        slurm s5K1KKYAYG5D00
            system.slice/slurmstepd.scope/s5K1KKYAYG5DOO                        NotUnderstood
            system.slice/slurmstepd.scope/system                                Unrelated
            system.slice/slurm_exporter.service                                 Unrelated
            system.slice/job_42                                                 Unrelated
            htcondor/condor_var_lib_condor_execute_slot1_2@n_slot3.example      condor slot1_2@n_slot3.example/7
            system.slice/htcondor/_scratch_slot1_1@n.slice/_scratch_slot1_1@n.scope  condor slot1_1@n/7
            system.slice/condor.service/htcondor/_scratch_slot4                 condor slot4/7
            htcondor/_scratch_vm1@n                                             NotUnderstood
            kubepods/pod0a-1b                                                   kubernetes 0a-1b
            kubepods/besteffort/pod0a1b/ID                                      kubernetes 0a1b
            kubepods.slice/kubepods-pod0a_1b.slice                              kubernetes 0a-1b
            kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0a_1b.slice/docker-ID.scope  kubernetes 0a-1b
            kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod0a.slice   kubernetes 0a
            kubepods/burstable/podium                                           NotUnderstood
            docker/ID/kubepods/pod0a                                            docker 0123456789ab
            system.slice/docker-ID.scope                                        docker 0123456789ab
            system.slice/docker.service                                         Unrelated
            docker/buildkit                                                     Unrelated
            docker/0123                                                         NotUnderstood
            user.slice                                                          Unrelated";
        for case in cases.lines().skip(1) {
            let (path, expected) = case.trim().split_once(' ').unwrap();
            let found = verdict(&path.replace("ID", &"0123456789abcdef".repeat(4)));
            assert_eq!(found, expected.trim(), "{path}");
        }
    }
}
