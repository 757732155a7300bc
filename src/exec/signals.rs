//! The signals that `exec` relays. It catches every signal that would kill it, since the command would
//! otherwise be left running.

use libc::{
    SIGABRT, SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGIO, SIGPROF, SIGQUIT, SIGSYS, SIGTERM, SIGTRAP,
    SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU, SIGXFSZ,
};
use signal_hook::low_level::siginfo::Origin;

pub const STOP_SIGNALS: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];
const OTHER_SIGNALS: [i32; 11] = [
    SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGIO, SIGABRT, SIGSYS,
    SIGTRAP,
];

/// Schedulers and `timeout` end a job with these.
pub fn is_time_limit(signal: i32) -> bool {
    matches!(signal, SIGALRM | SIGXCPU)
}

/// The signals to catch. Any that were ignored at start, as under nohup, must stay ignored for the command.
pub fn relayed() -> impl Iterator<Item = i32> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = |line: &str| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok();
    let ignored = status.lines().find_map(mask).unwrap_or(0);
    let all = STOP_SIGNALS.into_iter().chain(OTHER_SIGNALS);
    #[cfg(target_os = "linux")]
    let all = all.chain([libc::SIGPWR, libc::SIGSTKFLT]).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    all.filter(move |signal| ignored >> (signal - 1) & 1 == 0)
}

/// Whether to relay a signal. The terminal and the kernel signal the command directly, so only signals from
/// other processes are relayed, and SIGALRM, since an inherited alarm fires only here.
pub fn is_for_command(origin: &Origin) -> bool {
    let is_from_outside =
        origin.process.as_ref().is_some_and(|sender| sender.pid as u32 != std::process::id());
    origin.signal != SIGCHLD && (is_from_outside || origin.signal == SIGALRM)
}

#[allow(unsafe_code, reason = "no safe call takes the real-time signals")]
pub fn send(pid: i32, signal: i32) {
    // SAFETY: The call takes two numbers, and touches no memory of ours.
    unsafe { libc::kill(pid, signal) };
}

/// Raises `signal` with its default action. Returns only if that does not kill.
#[allow(unsafe_code, reason = "no safe call takes the real-time signals")]
pub fn die_of(signal: i32) {
    // SAFETY: The default action runs no code of ours, so there is no handler that could be unsound.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    signal_hook::low_level::raise(signal).ok();
}
