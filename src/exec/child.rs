//! Starts the command, and stands between it and the signals.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rustix::process::{WaitOptions, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Origin;

use super::{Plan, placement, say};

const STOP_SIGNALS: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];
const SIGNAL_BASE: i32 = 128;

/// How an attempt ended.
pub struct Ending {
    pub code: i32,
    pub signal: Option<i32>,
    pub is_worth_retrying: bool,
}

impl Ending {
    pub fn by_signal(signal: i32, may_retry: bool) -> Self {
        Self {
            code: SIGNAL_BASE + signal,
            signal: Some(signal),
            is_worth_retrying: may_retry && !means_stop(signal),
        }
    }

    /// A shell turns its command's signal into a status.
    fn by_code(code: i32, may_retry: bool) -> Self {
        Self {
            code,
            signal: None,
            is_worth_retrying: may_retry && code != 0 && !means_stop(code - SIGNAL_BASE),
        }
    }
}

/// Somebody wants the command to end, or no longer reads its output. Neither is its own failure.
fn means_stop(signal: i32) -> bool {
    STOP_SIGNALS.contains(&signal) || signal == SIGPIPE
}

/// Runs one attempt after another, and receives our signals meanwhile.
pub struct Runner(Receiver<Origin>);

impl Runner {
    pub fn new() -> io::Result<Self> {
        // Orphans then become our children, so that they can be measured and found.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true)?;
        // One that we were started ignoring, as by nohup, must stay ignored for the command.
        let relayed = STOP_SIGNALS
            .into_iter()
            .chain([SIGUSR1, SIGUSR2])
            .filter(|&signal| !is_ignored(signal));
        let mut signals = SignalsInfo::<WithOrigin>::new(relayed.chain([SIGCHLD]))?;
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new()
            .spawn(move || signals.forever().try_for_each(|origin| sender.send(origin)))?;
        Ok(Self(receiver))
    }

    pub fn run(&self, plan: &Plan, probe: impl Iterator<Item = (OsString, OsString)>) -> Ending {
        let mut command = Command::new(&plan.command[0]);
        command.args(&plan.command[1..]).envs(plan.environment.iter().cloned().chain(probe));
        let child = match placement::on_cpus(plan.cpus.as_deref(), || command.spawn()) {
            Ok(child) => child.id() as i32,
            Err(error) => {
                say(&format!(
                    "cannot run {}: {error}; check its name and permissions",
                    plan.command[0].display()
                ));
                return Ending::by_code(
                    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 },
                    false,
                );
            }
        };
        let (mut may_retry, mut ending) = (true, None);
        while let Ok(Origin { signal, process, .. }) = self.0.recv() {
            may_retry &= !STOP_SIGNALS.contains(&signal);
            // What the terminal sends has already reached the command, which shares our group.
            if signal != SIGCHLD && process.is_some() {
                kill(Pid::from_raw(child), Signal::try_from(signal).ok()).ok();
            }
            while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
                ending = ending.or((pid.as_raw_pid() == child).then_some(status));
            }
            if let Some(status) = ending {
                return match status.terminating_signal() {
                    Some(signal) => Ending::by_signal(signal, may_retry),
                    None => Ending::by_code(status.exit_status().unwrap_or(1), may_retry),
                };
            }
        }
        unreachable!("the thread that receives signals never ends")
    }

    /// Between attempts, takes the orphans that have ended off the list of processes.
    pub fn reap_orphans(&self) {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }

    /// Returns the signal that cut the wait short, if one did.
    pub fn sleep(&self, duration: Duration) -> Option<i32> {
        let started = Instant::now();
        let signals = std::iter::from_fn(|| {
            self.0.recv_timeout(duration.saturating_sub(started.elapsed())).ok()
        });
        signals.map(|origin| origin.signal).find(|signal| STOP_SIGNALS.contains(signal))
    }
}

fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
