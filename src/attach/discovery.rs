//! Groups processes into jobs: a launcher, its ranks and their loader workers.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::numbering::{self, launcher_rank};
use super::process::{self, Process};
use super::sockets::{self, Connection};
use crate::secrets::redact;

/// A process that has mapped one of these libraries trains, or launches processes that do.
const FRAMEWORKS: [&str; 4] = ["libtorch_python", "/jaxlib/", "_pywrap_tensorflow", "/flwr/"];
/// Command line fragments of the helper processes that libraries start beside a rank.
const HELPERS: [&str; 12] = [
    "resource_tracker",
    "semaphore_tracker",
    "compile_worker",
    "wandb",
    "tensorboard",
    "/ray/autoscaler/",
    "/ray/dashboard/",
    "ray::DashboardAgent",
    "ray::IDLE",
    "ray::RuntimeEnvAgent",
    "/ray/_private/log_monitor",
    "/ray/_private/runtime_env/",
];
/// Command line fragments of Python programs that only launch other processes.
const LAUNCHERS: [&str; 8] = [
    "torchrun",
    "torch.distributed.run",
    "torch.distributed.launch",
    "bin/deepspeed",
    "deepspeed.launcher",
    "bin/accelerate",
    "bin/horovodrun",
    "multiprocessing.forkserver",
];
/// PyTorch gives its loader's workers this name from 2.4 on.
const LOADER_NAME: &str = "pt_data_worker";
/// The variables that the ranks of one launch have in common.
const LAUNCH_VARIABLES: [&str; 7] = [
    "MASTER_ADDR",
    "MASTER_PORT",
    "WORLD_SIZE",
    "TORCHELASTIC_RUN_ID",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "PMIX_NAMESPACE",
];
/// Lower ports belong to services that unrelated jobs share, such as HTTPS.
const FIRST_OWN_PORT: u16 = 1024;

/// The processes of one job on this machine.
pub struct FoundJob {
    pub launcher: Option<Process>,
    /// Never empty.
    pub ranks: Vec<FoundRank>,
    /// The number of ranks on all machines, if the launcher gives it.
    pub world: Option<usize>,
}

/// One rank's process.
pub struct FoundRank {
    pub process: Process,
    /// `None` if neither the environment nor the command line gives the rank number.
    pub number: Option<u32>,
    /// The rank's Python descendants. Their stacks show which are loader workers.
    pub children: Vec<Process>,
}

struct ProcessTable {
    processes: BTreeMap<u32, Process>,
    children: HashMap<u32, Vec<u32>>,
    connections: HashMap<u32, Connection>,
}

impl Process {
    fn runs_any(&self, parts: &[&str]) -> bool {
        // Match only the program, since the script's own options may contain any word.
        let is_inline = self.arguments.iter().any(|argument| argument == "-c");
        let program = if is_inline { self.arguments.join(" ") } else { self.program().to_owned() };
        parts.iter().any(|part| program.contains(part))
    }

    /// The script or module, the code given with `-c`, or the title that the process set for itself.
    fn program(&self) -> &str {
        let mut rest = self.arguments.iter().skip(1).map(String::as_str);
        let title = || self.arguments[0].split('.').next().unwrap_or("");
        match rest.find(|argument| !argument.starts_with('-') && !argument.is_empty()) {
            Some(code) if code.contains("multiprocessing.spawn") => "multiprocessing.spawn",
            Some(program) => program,
            None => title(),
        }
    }

    pub fn is_named_loader(&self) -> bool {
        self.name == LOADER_NAME
    }

    /// The program's file name, with secrets redacted.
    pub fn title(&self) -> String {
        let program = self.program().lines().next().unwrap_or("");
        redact(program.rsplit('/').next().unwrap_or("")).chars().take(60).collect()
    }
}

impl FoundJob {
    /// The process that identifies the job: its launcher, or else its first rank.
    pub fn leader(&self) -> &Process {
        self.launcher.as_ref().unwrap_or(&self.ranks[0].process)
    }

    pub fn script(&self) -> String {
        let first = &self.ranks[0].process;
        if first.runs_any(&["multiprocessing."]) { self.leader() } else { first }.title()
    }
}

pub fn job_of(pid: u32) -> Result<FoundJob, String> {
    let table = ProcessTable::read();
    let given = process::owner_of_thread(pid).and_then(|owner| table.processes.get(&owner));
    let given = given.ok_or_else(|| {
        format!("there is no running process {pid} here; `swarmscope why` alone lists your training jobs")
    })?;
    table.job_around(given).ok_or_else(|| {
        format!(
            "process {pid} is `{}`, which is not Python and has started none; give the id of the \
             job's launcher or of one of its ranks",
            given.name
        )
    })
}

/// This user's jobs that have loaded a training framework, the oldest first.
pub fn own_jobs() -> Vec<FoundJob> {
    let (table, user) = (ProcessTable::read(), rustix::process::geteuid().as_raw());
    let (mut jobs, mut seen) = (Vec::new(), HashSet::new());
    let mut own = Vec::from_iter(table.processes.values().filter(|one| one.user == user));
    own.sort_by_key(|one| (one.start_time, one.pid));
    for process in own {
        let is_flower = process.runs_any(&["flwr-clientapp", "flwr-serverapp"]);
        if seen.contains(&process.pid)
            || !process.is_python()
            || process.runs_any(&HELPERS)
            || !(is_flower || process.maps_any(&FRAMEWORKS))
        {
            continue;
        }
        let Some(job) = table.job_around(process) else { continue };
        let ranks = job.ranks.iter().flat_map(|rank| rank.children.iter().chain([&rank.process]));
        let members = Vec::from_iter(ranks.chain(&job.launcher).map(|one| one.pid));
        if !seen.contains(&job.ranks[0].process.pid) {
            jobs.push(job);
        }
        seen.extend(members);
    }
    jobs
}

impl ProcessTable {
    fn read() -> Self {
        let (processes, mut children) = (process::all(), HashMap::<_, Vec<_>>::new());
        processes.values().for_each(|one| children.entry(one.parent).or_default().push(one.pid));
        Self { processes, children, connections: sockets::connections() }
    }

    fn parent(&self, process: &Process) -> Option<&Process> {
        self.processes.get(&process.parent)
    }

    /// The nearest Python processes below this one, through shells and other wrappers.
    fn python_children(&self, process: &Process) -> Vec<&Process> {
        let children = self.children.get(&process.pid).into_iter().flatten();
        let children = children.filter_map(|pid| self.processes.get(pid));
        let nearest = children.flat_map(|child| match child.is_python() {
            true if child.runs_any(&HELPERS) => Vec::new(),
            true => vec![child],
            false => self.python_children(child),
        });
        nearest.collect()
    }

    fn descendants(&self, process: &Process) -> Vec<&Process> {
        let children = self.python_children(process).into_iter();
        children.flat_map(|child| [child].into_iter().chain(self.descendants(child))).collect()
    }

    /// The nearest Python descendants of a launcher that are not launchers themselves.
    fn launched(&self, launcher: &Process) -> Vec<&Process> {
        let children = self.python_children(launcher).into_iter();
        let is_launcher =
            |child: &Process| child.runs_any(&LAUNCHERS) && !self.python_children(child).is_empty();
        children
            .flat_map(|child| if is_launcher(child) { self.launched(child) } else { vec![child] })
            .collect()
    }

    fn ports(&self, process: &Process) -> BTreeSet<u16> {
        let sockets = process.open_files().0.into_iter();
        let connections = sockets.filter_map(|inode| self.connections.get(&inode));
        let connections = connections.filter(|own| own.remote_port >= FIRST_OWN_PORT);
        connections.flat_map(|own| [own.local_port, own.remote_port]).collect()
    }

    /// Whether the process is a fork or worker of its parent that takes no part in collectives.
    fn is_worker(&self, process: &Process) -> bool {
        let Some(parent) = self.parent(process).filter(|one| one.is_python()) else { return false };
        let is_own =
            process.arguments == parent.arguments || process.runs_any(&["multiprocessing."]);
        process.is_named_loader()
            || (is_own
                && launcher_rank(&process.environment()) == launcher_rank(&parent.environment())
                && self.ports(process).is_subset(&self.ports(parent)))
    }

    fn job_around(&self, given: &Process) -> Option<FoundJob> {
        let mut given = given;
        while self.is_worker(given) {
            given = self.parent(given)?;
        }
        let below =
            Vec::from_iter(self.launched(given).into_iter().filter(|one| !self.is_worker(one)));
        let is_python = given.is_python() || (below.is_empty() && given.maps_any(&["libpython"]));
        // A trainer may start other programs too, but only a launcher starts ranks.
        let groups = below.iter().map(|&one| self.peers(one));
        let group = groups.into_iter().find(|group| group.len() > 1);
        let is_rays = |one: &&Process| one.name.starts_with("ray::");
        let ranks = match group {
            Some(ranks) if launcher_rank(&given.environment()).is_none() || !is_python => ranks,
            // A Ray job may train in the driver or in its tasks, so all of them count as ranks.
            _ if is_python && below.iter().any(is_rays) => {
                [given].into_iter().chain(below.into_iter().filter(is_rays)).collect()
            }
            _ if is_python && (below.is_empty() || !given.runs_any(&LAUNCHERS)) => {
                let own = self.peers(given);
                let lone_rank =
                    below.iter().find(|one| launcher_rank(&one.environment()).is_some());
                lone_rank.filter(|_| own.len() == 1).map_or(own, |&one| self.peers(one))
            }
            _ => vec![*below.iter().max_by_key(|one| one.resident_bytes())?],
        };
        Some(self.describe(ranks))
    }

    /// All ranks of the job that `rank` belongs to, including itself.
    fn peers<'a>(&'a self, rank: &'a Process) -> Vec<&'a Process> {
        let environment = rank.environment();
        let launch =
            |own: &BTreeMap<String, String>| LAUNCH_VARIABLES.map(|name| own.get(name).cloned());
        let is_launched = launcher_rank(&environment).is_some();
        let ports = self.ports(rank);
        let is_peer = |other: &&Process| {
            let is_alike =
                other.user == rank.user && other.program() == rank.program() && other.is_python();
            let shares_launch = || {
                let own = other.environment();
                // Jobs in separate network namespaces can have the same master address.
                launcher_rank(&own).is_some()
                    && launch(&own) == launch(&environment)
                    && other.network() == rank.network()
            };
            // Without launcher variables, only a shared connection tells a job from a sweep of single runs.
            let is_connected = || !self.ports(other).is_disjoint(&ports);
            other.pid == rank.pid
                || (is_alike
                    && !self.is_worker(other)
                    && if is_launched { shares_launch() } else { is_connected() })
        };
        let mut peers = Vec::from_iter(self.processes.values().filter(is_peer));
        // Lightning's first rank starts the others, and sets the variables only for them.
        let lacks_first = peers.iter().all(|one| launcher_rank(&one.environment()) > Some(0));
        let parent = self.parent(rank).filter(|one| one.is_python() && one.title() == rank.title());
        peers.extend(parent.filter(|_| is_launched && lacks_first));
        peers
    }

    fn describe(&self, mut ranks: Vec<&Process>) -> FoundJob {
        ranks.sort_by_key(|one| (one.start_time, one.pid));
        let is_rank = |one: &Process| ranks.iter().any(|rank| rank.pid == one.pid);
        let ancestors = std::iter::successors(self.parent(ranks[0]), |one| self.parent(one));
        let mut launchers = ancestors.take(3).filter(|one| one.is_python() && !is_rank(one));
        let has_all = |one: &&Process| {
            let below = self.descendants(one);
            ranks.iter().all(|rank| below.iter().any(|own| own.pid == rank.pid))
        };
        let starts_the_rest = self.descendants(ranks[0]).into_iter().any(is_rank);
        let is_launched = (ranks.len() > 1 && !starts_the_rest)
            || launcher_rank(&ranks[0].environment()).is_some();
        let environments = Vec::from_iter(ranks.iter().map(|one| one.environment()));
        let numbers = numbering::from_outside(&ranks, &environments);
        let found = ranks.iter().zip(numbers).map(|(&process, number)| {
            let own = self.python_children(process).into_iter().filter(|child| !is_rank(child));
            let children = own.flat_map(|child| [child].into_iter().chain(self.descendants(child)));
            FoundRank { process: process.clone(), number, children: children.cloned().collect() }
        });
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|rank| rank.number);
        FoundJob {
            launcher: launchers.find(has_all).filter(|_| is_launched).cloned(),
            world: environments.iter().find_map(numbering::world_size),
            ranks: found,
        }
    }
}
