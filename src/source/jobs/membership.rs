//! Which job a process belongs to, from the text of `/proc/PID/cgroup`.

use std::path::Path;

use super::names::{CgroupRole, classify};
use super::search::{FoundJobs, Tree};

fn path_in(text: &str, tree: Tree) -> Option<&str> {
    text.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == tree.controller()).then_some(path)
    })
}

/// Each folder of a path from the top down, as its parent's path and its name.
fn descent(path: &str) -> impl Iterator<Item = (&Path, &str)> {
    path.match_indices('/').filter_map(move |(at, _)| {
        Some((Path::new(path[..at].trim_start_matches('/')), path[at + 1..].split('/').next()?))
    })
}

const TREES: [Tree; 4] = [Tree::Memory, Tree::Cpuacct, Tree::Freezer, Tree::Unified];

/// The folder name of the job that the process is in.
pub fn job_of<'a>(text: &'a str, jobs: &FoundJobs) -> Option<&'a str> {
    TREES.into_iter().find_map(|tree| {
        let path = path_in(text, tree)?;
        // In a cgroup namespace, a path climbs with `/..` to the nearest common folder without naming it.
        let rest = path.trim_start_matches("/..");
        let is_whole = rest.len() == path.len();
        let (_, name) = descent(rest).find(|&(above, name)| {
            let cgroups = jobs.get(name).into_iter().flat_map(|found| &found.cgroups);
            cgroups.map(|cgroup| &cgroup.place).any(|place| {
                let own = &place.below_top;
                place.tree == tree && if is_whole { own == above } else { own.ends_with(above) }
            })
        })?;
        Some(name)
    })
}

/// The parent folder of the process's job in each hierarchy. This finds jobs in unusual places,
/// such as rootless Docker or a site's own parent cgroup.
pub fn places(text: &str) -> impl Iterator<Item = (Tree, &Path)> {
    TREES.into_iter().filter_map(|tree| {
        let path = path_in(text, tree).filter(|path| !path.contains("/.."))?;
        let (above, kind) = descent(path).find_map(|(above, name)| {
            match classify(above.file_name().unwrap_or_default().to_str()?, name) {
                CgroupRole::Job(kind) => Some((above, kind)),
                _ => None,
            }
        })?;
        // The search knows all of Slurm's locations, so a folder elsewhere only looks like a Slurm job.
        (kind.scheduler() != "slurm").then_some((tree, above))
    })
}
