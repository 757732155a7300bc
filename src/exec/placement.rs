//! Chooses the command's cores and GPUs. An invalid choice is refused before anything starts.

use std::io;

use sysinfo::System;

use crate::views::resources::Resources;
use crate::views::visible_gpus::find_gpu;

/// `None` leaves the affinity as it is.
pub fn choose_cpus(
    list: Option<&str>,
    count: Option<usize>,
    allowed: &[usize],
) -> Result<Option<Vec<usize>>, String> {
    if (list.is_some() || count.is_some()) && !cfg!(target_os = "linux") {
        return Err("only Linux can pin a command to CPUs; leave out --cpus and --cores".into());
    }
    list.map(|list| listed_cpus(list, allowed))
        .or(count.map(|count| idlest_cpus(count, allowed)))
        .transpose()
}

fn listed_cpus(list: &str, allowed: &[usize]) -> Result<Vec<usize>, String> {
    let mut cpus = Vec::new();
    for part in list.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let bounds = first
            .trim()
            .parse()
            .ok()
            .zip(last.trim().parse().ok())
            .filter(|(first, last)| first <= last);
        let (first, last) = bounds
            .ok_or_else(|| format!("--cpus: `{part}` is not valid; use a list such as 0-3,8"))?;
        if let Some(cpu) = (first..=last).find(|cpu| !allowed.contains(cpu)) {
            return Err(format!(
                "--cpus: this process may not use CPU {cpu}; `swarmscope resources` lists the allowed CPUs"
            ));
        }
        cpus.extend(first..=last);
    }
    Ok(cpus)
}

fn idlest_cpus(count: usize, allowed: &[usize]) -> Result<Vec<usize>, String> {
    if !(1..=allowed.len()).contains(&count) {
        return Err(format!(
            "--cores: {count} is out of range for this process; use a number from 1 to {}",
            allowed.len()
        ));
    }
    let mut cpus = allowed.to_vec();
    if count < allowed.len()
        && let Ok(mut system) = System::new()
    {
        system.refresh_cpu_usage();
        std::thread::sleep(sysinfo::MINIMUM_CPU_UPDATE_INTERVAL);
        system.refresh_cpu_usage();
        let usage = |cpu: usize| {
            system
                .cpus()
                .iter()
                .find(|one| one.name() == format!("cpu{cpu}"))
                .map(|one| one.usage() as u32)
        };
        cpus.sort_by_cached_key(|&cpu| usage(cpu));
    }
    cpus.truncate(count);
    Ok(cpus)
}

pub fn choose_gpus(list: &str, resources: &Resources) -> Result<Vec<String>, String> {
    let mut uuids = Vec::new();
    for name in list.split(',').map(str::trim) {
        let unknown = || {
            format!(
                "--gpus: `{name}` is not a GPU that this process may use; `swarmscope resources` lists the allowed GPUs"
            )
        };
        let gpu = if list == "best" {
            resources.best_gpu()?
        } else {
            find_gpu(&resources.gpus, name).ok_or_else(unknown)?
        };
        let uuid = gpu.mig_uuids.iter().find(|uuid| uuid.starts_with(name)).unwrap_or(&gpu.uuid);
        if uuids.contains(uuid) {
            return Err(format!("--gpus: GPU {} is named twice; name it once", gpu.index));
        }
        uuids.push(uuid.clone());
    }
    Ok(uuids)
}

/// A child takes its affinity from the thread that starts it. Our other threads keep theirs.
pub fn on_cpus<T>(cpus: Option<&[usize]>, start: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    #[cfg(target_os = "linux")]
    if let Some(cpus) = cpus {
        let mut set = nix::sched::CpuSet::new();
        cpus.iter().try_for_each(|&cpu| set.set(cpu))?;
        nix::sched::sched_setaffinity(nix::unistd::Pid::from_raw(0), &set)?;
    }
    start()
}
