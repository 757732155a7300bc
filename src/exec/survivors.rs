//! The processes that outlive a failed attempt, such as the ranks of a launcher that was killed.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::child::Runner;
use super::descendants::{Descendant, Descendants};
use super::say;

/// How long to wait after SIGTERM, and again after SIGKILL.
const GRACE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_NAMED: usize = 8;

/// Ends the remaining processes, to free their GPUs and ports for the next attempt. `whose` completes the
/// message. Returns any stop signal received meanwhile, which also cuts the grace period short.
pub fn end(descendants: &Descendants, runner: &Runner, whose: &str) -> Option<i32> {
    let list_remaining = || {
        runner.reap_orphans();
        descendants.list()
    };
    let mut left = list_remaining();
    if left.is_empty() {
        return None;
    }
    say(&format!("ending {} {whose}", describe(&left)));
    // A stopped process acts on SIGTERM only once it runs again.
    send(Signal::SIGTERM, &left);
    send(Signal::SIGCONT, &left);
    let (started, mut stop) = (Instant::now(), None);
    while !left.is_empty() && stop.is_none() && started.elapsed() < GRACE {
        stop = runner.sleep(POLL_INTERVAL);
        left = list_remaining();
    }
    let started = Instant::now();
    while !left.is_empty() && started.elapsed() < GRACE {
        // Signal again on each poll, because a process may have forked.
        send(Signal::SIGKILL, &left);
        stop = stop.or(runner.sleep(POLL_INTERVAL));
        left = list_remaining();
    }
    if !left.is_empty() {
        say(&format!(
            "cannot end {}: SIGKILL had no effect; check for a process that is \
             stuck in the kernel or belongs to another user",
            describe(&left)
        ));
    }
    stop
}

/// Reports the processes left after the last attempt. They are not killed: one may be a daemon or still
/// saving.
pub fn mention(descendants: &Descendants) {
    let left = descendants.list();
    if !left.is_empty() {
        say(&format!("the command left {} running", describe(&left)));
    }
}

fn send(signal: Signal, processes: &[Descendant]) {
    for process in processes {
        kill(Pid::from_raw(process.pid as i32), signal).ok();
    }
}

fn describe(processes: &[Descendant]) -> String {
    let pids: Vec<_> = processes.iter().take(MAX_NAMED).map(|one| one.pid.to_string()).collect();
    let (count, pids) = (processes.len(), pids.join(" "));
    let (plural, more) =
        (if count == 1 { "" } else { "es" }, if count > MAX_NAMED { " ..." } else { "" });
    format!("{count} process{plural} ({pids}{more})")
}
