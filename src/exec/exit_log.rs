//! Records the events that `exec` sees from outside its ranks: how the command ended, OOM kills,
//! and the hardware faults that arose while they ran.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use super::child::AttemptEnding;
use crate::format::cgroup;
use crate::model::faults::{Audience, HardwareFault as Fault, Severity};
use crate::model::ranks::{Exit, FaultRecord, Job, Rank};
use crate::text::read_small_file;

/// A driver may report a fault only after it has killed the process.
const FAULT_DELAY: Duration = Duration::from_secs(10);
const MAX_FAULTS: usize = 8;

/// Separates new hardware faults from those in the previous reading.
#[derive(Default)]
pub struct FaultWatch(Option<HashSet<FaultKey>>);

/// A fault's name, GPU, part and time.
type FaultKey = (&'static str, Option<String>, Option<String>, Option<u64>);

impl FaultWatch {
    pub fn new_among<'a>(&mut self, faults: &'a [Fault]) -> Vec<&'a Fault> {
        let key = |fault: &Fault| {
            (fault.kind.name, fault.uuid.clone(), fault.part.clone(), fault.time.map(f64::to_bits))
        };
        let known = self.0.replace(faults.iter().map(key).collect());
        let is_new =
            |fault: &&Fault| known.as_ref().is_some_and(|known| !known.contains(&key(fault)));
        faults.iter().filter(is_new).filter(|fault| fault.kind.severity != Severity::Info).collect()
    }
}

/// One job's exit records by rank token, each with the time when the rank was last seen alive.
#[derive(Default)]
pub struct ExitLog {
    entries: BTreeMap<String, (Exit, Instant)>,
    saved: Vec<Exit>,
}

impl ExitLog {
    fn entry(&mut self, rank: &Rank) -> &mut (Exit, Instant) {
        let token = rank.identity.token();
        self.entries
            .entry(token.clone())
            .or_insert_with(|| (Exit { token, ..Exit::default() }, Instant::now()))
    }

    pub fn look(&mut self, job: &Job, new_faults: &[&Fault]) {
        for rank in &job.ranks {
            let (exit, alive_at) = self.entry(rank);
            if rank.is_alive() {
                *alive_at = Instant::now();
            } else if exit.kills.is_none() {
                exit.kills = oom_kills(Path::new(&rank.status.memory.kills_file));
            }
            // A rank that has not trained yet has not reported its GPU, so any GPU fault may concern it.
            let is_its_own = |fault: &&&Fault| match (&fault.uuid, &rank.status.gpu) {
                (Some(uuid), Some(gpu)) => gpu.uuid.is_empty() || gpu.uuid == *uuid,
                (_, None) if fault.kind.source() == "gpu" => rank.status.steps == 0,
                _ => true,
            };
            if alive_at.elapsed() >= FAULT_DELAY {
                continue;
            }
            let own = new_faults.iter().filter(is_its_own);
            exit.faults.extend(own.map(|fault| FaultRecord {
                seconds: rank.status.seconds,
                is_on_gpu: fault.uuid.is_some()
                    && rank.status.gpu.as_ref().is_some_and(|gpu| !gpu.uuid.is_empty()),
                is_hardware: is_fatal(fault),
                text: format!("{} ({})", fault.kind.meaning, fault.detail),
                remedy: fault.kind.remedy.into(),
            }));
            exit.faults.drain(..exit.faults.len().saturating_sub(MAX_FAULTS));
        }
    }

    /// Records which ranks were alive when `exec` was told to stop.
    pub fn note_stop(&mut self, job: &Job) {
        for rank in job.ranks.iter().filter(|rank| rank.is_alive() && rank.status.ending.is_none())
        {
            self.entry(rank).0.was_alive_at_stop = true;
        }
    }

    /// Records how an attempt ended. A rank that outlives its launcher does not get the command's status.
    pub fn note_ending(&mut self, job: &Job, ending: &AttemptEnding) {
        for rank in &job.ranks {
            let (exit, _) = self.entry(rank);
            if exit.command_status.is_some() {
                continue;
            }
            exit.stop_signal = ending.stop_signal;
            exit.command_seconds = exit.command_seconds.or(ending.seconds);
            exit.command_status = if rank.is_alive() { None } else { Some(ending.code) };
            if Some(rank.identity.pid) == ending.pid {
                exit.status = Some(ending.signal.map_or(ending.code, |signal| -signal));
                (exit.is_first, exit.is_failure) = (true, ending.code != 0);
            }
        }
    }

    /// All non-empty exit records, if they have changed since the last call.
    pub fn take_changed(&mut self) -> Option<&[Exit]> {
        let is_empty = |exit: &Exit| *exit == Exit { token: exit.token.clone(), ..Exit::default() };
        let exits: Vec<_> = self
            .entries
            .values()
            .map(|(exit, _)| exit)
            .filter(|exit| !is_empty(exit))
            .cloned()
            .collect();
        (exits != self.saved).then(|| {
            self.saved = exits;
            &self.saved[..]
        })
    }
}

/// Whether the fault can kill or hang a job, and is not caused by a program.
fn is_fatal(fault: &Fault) -> bool {
    let is_driver_error = fault.kind.name == "gpu_xid";
    matches!(fault.kind.audience, Audience::Operator)
        && (fault.kind.severity == Severity::Critical || is_driver_error)
}

/// The path comes from a rank's file, so only cgroup files and `/proc/vmstat` are read.
fn oom_kills(path: &Path) -> Option<u64> {
    let real = path
        .canonicalize()
        .ok()
        .filter(|real| real.starts_with("/sys/fs/cgroup") || real == Path::new("/proc/vmstat"))?;
    cgroup::keyed(&read_small_file(&real).ok()?, "oom_kill")
}
