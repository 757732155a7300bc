//! Starts the command, waits for it, and relays signals to it.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use rustix::process::{WaitOptions, wait};
use signal_hook::consts::{SIGCHLD, SIGPIPE};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Origin;

use super::descendants::Descendants;
use super::signals::{self, STOP_SIGNALS, is_time_limit};
use super::{Plan, placement, say, survivors, webhook};

const SIGNAL_BASE: i32 = 128;
/// The exit status of an attempt that was ended for a hang. `timeout` uses the same.
const HUNG_STATUS: i32 = 124;

/// How an attempt ended.
#[derive(Clone, Default)]
pub struct AttemptEnding {
    pub code: i32,
    pub signal: Option<i32>,
    pub is_worth_retrying: bool,
    /// The command's process id.
    pub pid: Option<u32>,
    /// The stop signal that `exec` received during the attempt.
    pub stop_signal: Option<i32>,
    /// The attempt's wall time.
    pub seconds: Option<f64>,
}

impl AttemptEnding {
    pub fn by_signal(signal: i32, may_retry: bool) -> Self {
        Self { signal: Some(signal), ..Self::by_code(SIGNAL_BASE + signal, may_retry) }
    }

    /// A code above 128 is treated as a signal, since that is how a shell reports one.
    fn by_code(code: i32, may_retry: bool) -> Self {
        // A stop signal or a closed pipe is not the command's own failure, so it is not retried.
        let signal = code - SIGNAL_BASE;
        let is_stopped = STOP_SIGNALS.contains(&signal) || signal == SIGPIPE;
        Self { code, is_worth_retrying: may_retry && code != 0 && !is_stopped, ..Self::default() }
    }
}

/// Runs the attempts, and handles the signals that `exec` receives.
pub struct Runner(Receiver<Event>, Sender<Event>);

enum Event {
    Signal(Origin),
    /// The attempt with this number is certainly hung.
    Hang(u32),
}

/// Tells the runner, from another thread, to end a hung attempt.
pub struct HangAlarm(Sender<Event>);

impl HangAlarm {
    pub fn raise(&self, attempt: u32) {
        self.0.send(Event::Hang(attempt)).ok();
    }
}

impl Runner {
    pub fn new() -> io::Result<Self> {
        // Orphans then become our children, so that they can be measured and found.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true)?;
        let mut signals = SignalsInfo::<WithOrigin>::new(signals::relayed().chain([SIGCHLD]))?;
        let (sender, receiver) = mpsc::channel();
        let own = sender.clone();
        std::thread::Builder::new().spawn(move || {
            signals.forever().all(|origin| own.send(Event::Signal(origin)).is_ok())
        })?;
        Ok(Self(receiver, sender))
    }

    pub fn alarm(&self) -> HangAlarm {
        HangAlarm(self.1.clone())
    }

    /// `on_stop` is called before a signal to stop is passed on.
    pub fn run(
        &self,
        plan: &Plan,
        attempt: u32,
        descendants: &Descendants,
        probe: impl Iterator<Item = (OsString, OsString)>,
        on_stop: impl Fn(),
    ) -> AttemptEnding {
        let mut command = Command::new(&plan.command[0]);
        command.args(&plan.command[1..]).envs(plan.environment.iter().cloned().chain(probe));
        command.env_remove(webhook::URL_VARIABLE);
        let child = match placement::on_cpus(plan.cpus.as_deref(), || command.spawn()) {
            Ok(child) => child.id() as i32,
            Err(error) => {
                say(&format!(
                    "cannot run {}: {error}; check its name and permissions",
                    plan.command[0].display()
                ));
                return AttemptEnding::by_code(
                    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 },
                    false,
                );
            }
        };
        let (mut stop_signal, mut time_limit, mut exit) = (None, None, None);
        while let Ok(event) = self.0.recv() {
            let origin = match event {
                Event::Signal(origin) => origin,
                // A command that has been told to stop may be saving its work.
                Event::Hang(own) if own != attempt || stop_signal.is_some() => continue,
                Event::Hang(_) => {
                    let stop_signal = survivors::end(descendants, self, "of the hung attempt");
                    let by_stop = stop_signal.map(|signal| AttemptEnding::by_signal(signal, false));
                    return AttemptEnding {
                        stop_signal,
                        ..by_stop.unwrap_or(AttemptEnding::by_code(HUNG_STATUS, true))
                    };
                }
            };
            if STOP_SIGNALS.contains(&origin.signal) && stop_signal.replace(origin.signal).is_none()
            {
                on_stop();
            }
            if signals::is_for_command(&origin) {
                time_limit = time_limit.or(Some(origin.signal).filter(|&own| is_time_limit(own)));
                signals::send(child, origin.signal);
            }
            while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
                exit = exit.or((pid.as_raw_pid() == child).then_some(status));
            }
            if let Some(status) = exit {
                // A time limit's signal counts only if it killed the command, which may treat it as a
                // warning.
                let has_died_of = |&signal: &i32| {
                    status.terminating_signal() == Some(signal)
                        || status.exit_status() == Some(SIGNAL_BASE + signal)
                };
                let stop_signal = stop_signal.or(time_limit.filter(has_died_of));
                let ending = match status.terminating_signal() {
                    Some(signal) => AttemptEnding::by_signal(signal, stop_signal.is_none()),
                    None => AttemptEnding::by_code(
                        status.exit_status().unwrap_or(1),
                        stop_signal.is_none(),
                    ),
                };
                return AttemptEnding { pid: Some(child as u32), stop_signal, ..ending };
            }
        }
        unreachable!("the thread that receives signals never ends")
    }

    /// Reaps the orphans that have ended. Call only while no attempt is being waited for.
    pub fn reap_orphans(&self) {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }

    /// Returns the signal that cut the wait short, if one did.
    pub fn sleep(&self, duration: Duration) -> Option<i32> {
        let started = Instant::now();
        let events = std::iter::from_fn(|| {
            self.0.recv_timeout(duration.saturating_sub(started.elapsed())).ok()
        });
        events
            .filter_map(
                |event| if let Event::Signal(origin) = event { Some(origin.signal) } else { None },
            )
            .find(|&signal| STOP_SIGNALS.contains(&signal) || is_time_limit(signal))
    }
}
