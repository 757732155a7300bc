//! Finds the processes that the command started, in whatever process group or session they are.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// A descendant of this process. It may be a zombie.
#[derive(Clone, Copy)]
pub struct Descendant {
    pub pid: u32,
    pub resident_bytes: u64,
    pub cpu_seconds: f64,
    /// Distinguishes the process from a later one with the same pid.
    start_time: u64,
}

/// Our descendants, apart from those that we had before the command.
#[derive(Clone)]
pub struct Descendants {
    /// Children inherited from a shell that exec'd us, such as the `tee` of `> >(tee log)`.
    inherited: HashSet<(u32, u64)>,
    find_children: fn() -> ChildrenOf,
}

type ChildrenOf = Box<dyn FnMut(u32) -> Vec<Descendant>>;

impl Descendants {
    /// Call this before the command starts.
    pub fn from_now_on() -> Self {
        let own = std::process::id().to_string();
        let has_foreign_ids =
            std::fs::read_link("/proc/self").is_ok_and(|link| link != Path::new(&own));
        Self::found_by(if has_foreign_ids {
            // The /proc of another PID namespace would have us signal the wrong processes.
            || Box::new(|_| Vec::new())
        } else if Path::new("/proc/thread-self/children").exists() {
            || Box::new(children_in_procfs)
        } else {
            scan_all_processes
        })
    }

    fn found_by(find_children: fn() -> ChildrenOf) -> Self {
        let present = Self { inherited: HashSet::new(), find_children }.list();
        let inherited = present.iter().map(|process| (process.pid, process.start_time)).collect();
        Self { inherited, find_children }
    }

    /// Parents come before their children.
    pub fn list(&self) -> Vec<Descendant> {
        let mut children_of = (self.find_children)();
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut parents = vec![std::process::id()];
        while let Some(parent) = parents.pop() {
            for child in children_of(parent) {
                // A process that is reparented during the walk can appear twice.
                if !self.inherited.contains(&(child.pid, child.start_time))
                    && seen.insert(child.pid)
                {
                    parents.push(child.pid);
                    found.push(child);
                }
            }
        }
        found
    }
}

/// Reads the `children` file of each thread of `parent`, which avoids scanning all processes.
fn children_in_procfs(parent: u32) -> Vec<Descendant> {
    let threads = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|one| std::fs::read_to_string(one.path().join("children")).ok());
    let pids = lists.collect::<String>();
    pids.split_ascii_whitespace().filter_map(|pid| read_process(pid.parse().ok()?)).collect()
}

fn read_process(pid: u32) -> Option<Descendant> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The second field is the name, which can hold anything. The numbers are those of proc(5).
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_ascii_whitespace().collect();
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    // User and system time, its own and that of the children it has waited for.
    let ticks: u64 = (14..=17).filter_map(field).sum();
    // RSS comes from `statm`. The value in `stat` is approximate, more so with many CPUs.
    let statm = std::fs::read_to_string(format!("/proc/{pid}/statm")).ok()?;
    let pages: u64 = statm.split_ascii_whitespace().nth(1)?.parse().ok()?;
    Some(Descendant {
        pid,
        resident_bytes: pages * rustix::param::page_size() as u64,
        cpu_seconds: ticks as f64 / rustix::param::clock_ticks_per_second() as f64,
        start_time: field(22)?,
    })
}

/// For systems that keep no list of a process's children.
fn scan_all_processes() -> ChildrenOf {
    let mut children = HashMap::<u32, Vec<Descendant>>::new();
    if let Ok(mut system) = System::new() {
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory().with_cpu();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        for process in system.processes().values() {
            let Some(parent) = process.parent() else { continue };
            children.entry(parent.as_u32()).or_default().push(Descendant {
                pid: process.pid().as_u32(),
                resident_bytes: process.memory(),
                cpu_seconds: process.accumulated_cpu_time() as f64 / 1e3,
                start_time: process.start_time(),
            });
        }
    }
    Box::new(move |parent| children.remove(&parent).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Child, Command, Stdio};

    use super::*;

    /// A shell and its child, which both end when their input does.
    fn start_pair() -> (Child, [u32; 2]) {
        let mut shell = Command::new("sh");
        shell.args(["-c", "sh -c 'echo $$; read line'; true"]);
        let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(shell.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let pids = [shell.id(), line.parse().unwrap()];
        (shell, pids)
    }

    #[test]
    fn both_ways_find_grandchildren_and_leave_out_what_was_there_before() {
        let (mut earlier, earlier_pids) = start_pair();
        let ways = [Descendants::from_now_on(), Descendants::found_by(scan_all_processes)];
        let (mut later, later_pids) = start_pair();
        for way in ways {
            let mut found = way.list();
            // Other tests start processes too.
            found.retain(|one| earlier_pids.contains(&one.pid) || later_pids.contains(&one.pid));
            assert_eq!(found.iter().map(|one| one.pid).collect::<Vec<_>>(), later_pids);
            assert!(found.iter().all(|one| one.resident_bytes > 0));
        }
        earlier.wait().unwrap();
        later.wait().unwrap();
    }
}
