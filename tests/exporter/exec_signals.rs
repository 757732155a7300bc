//! No signal that can be caught makes `exec` die and leave its command running.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use crate::support::exporter::swarmscope;

/// Returns the signal that `exec` died of, and whether its command is gone.
fn end_with(signal: i32, flags: &[&str]) -> (Option<i32>, bool) {
    let mut command = swarmscope(&["exec"]);
    command.args(flags).args(["--", "/bin/sh", "-c", "ulimit -c 0; echo $$; exec /bin/sleep 100"]);
    let mut exec = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(exec.stdout.take().unwrap()).lines();
    let child = output.next().unwrap().unwrap();
    let send = |signal: i32, pid: &str| {
        let line = format!("kill -{signal} {pid}");
        Command::new("/bin/sh")
            .args(["-c", &line])
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .success()
    };
    assert!(send(signal, &exec.id().to_string()));
    (exec.wait().unwrap().signal(), !send(libc::SIGKILL, &child))
}

#[test]
fn every_signal_that_would_kill_exec_goes_to_its_command() {
    use libc::{SIGABRT, SIGALRM, SIGIO, SIGPROF, SIGPWR, SIGSYS, SIGVTALRM, SIGXCPU};
    for signal in
        [SIGALRM, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO, SIGPWR, SIGSYS, SIGABRT, libc::SIGRTMIN() + 3]
    {
        assert_eq!(end_with(signal, &[]), (Some(signal), true));
    }
}

#[test]
fn a_time_limits_signal_is_not_followed_by_a_retry() {
    for signal in [libc::SIGALRM, libc::SIGXCPU] {
        assert_eq!(end_with(signal, &["--retries=1", "--retry-delay=1ms"]), (Some(signal), true));
    }
}
