//! CPU time and peak memory of all our descendants.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

const LEAST_INTERVAL: Duration = Duration::from_millis(50);
/// Sampling takes at most one part in this many of a CPU.
const DUTY: u32 = 50;
const MAXRSS_BYTES: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

pub struct TreeMeter {
    stop: Sender<()>,
    /// Gives the CPU seconds of the processes still running, and the highest sum of memory.
    thread: JoinHandle<(f64, u64)>,
}

impl TreeMeter {
    pub fn start() -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let mut system = System::new().map_err(|error| io::Error::other(error.to_string()))?;
        let thread = std::thread::Builder::new().spawn(move || {
            let (mut peak, mut wait) = (0, LEAST_INTERVAL);
            loop {
                let is_last = stopped.recv_timeout(wait) != Err(RecvTimeoutError::Timeout);
                let started = Instant::now();
                let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory().with_cpu();
                system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
                let tree = descendants(&system);
                peak = tree.iter().map(|process| process.memory()).sum::<u64>().max(peak);
                if is_last {
                    return (
                        tree.iter()
                            .map(|process| process.accumulated_cpu_time() as f64 / 1e3)
                            .sum(),
                        peak,
                    );
                }
                wait = LEAST_INTERVAL.max(started.elapsed() * DUTY);
            }
        })?;
        Ok(Self { stop, thread })
    }

    /// CPU seconds and peak bytes. The kernel's own accounts cover what ended between samples.
    pub fn finish(self) -> io::Result<(f64, u64)> {
        drop(self.stop);
        let (running_seconds, sampled_peak) = self.thread.join().unwrap_or_default();
        let ended = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        let ended_seconds =
            (ended.user_time() + ended.system_time()).num_microseconds() as f64 / 1e6;
        Ok((
            running_seconds + ended_seconds,
            sampled_peak.max(ended.max_rss() as u64 * MAXRSS_BYTES),
        ))
    }
}

fn descendants(system: &System) -> Vec<&Process> {
    let mut children = HashMap::<Option<Pid>, Vec<&Process>>::new();
    system
        .processes()
        .values()
        .for_each(|process| children.entry(process.parent()).or_default().push(process));
    let (mut found, mut parents) = (Vec::new(), vec![Pid::from_u32(std::process::id())]);
    while let Some(parent) = parents.pop() {
        for child in children.remove(&Some(parent)).unwrap_or_default() {
            parents.push(child.pid());
            found.push(child);
        }
    }
    found
}
