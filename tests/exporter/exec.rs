use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::exporter::{Finished, finish, swarmscope};
use crate::support::nvml::{BUSY_NODE, Nvml};
use crate::support::{eventually, write};

const MIB: f64 = 1024.0 * 1024.0;

/// A folder for shell scripts to run in, with `./load` built.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rigs/load.c");
        let built =
            Command::new("cc").arg("-o").arg(folder.path().join("load")).arg(source).status();
        assert!(built.unwrap().success());
        Self(folder)
    }

    fn command(&self, mut program: Command, flags: &[&str], script: &str) -> Command {
        program.current_dir(&self.0).env("PATH", std::env::var_os("PATH").unwrap());
        program.args(["exec", "--report=report.json"]).args(flags).args(["--", "sh", "-c", script]);
        program
    }

    fn run(&self, flags: &[&str], script: &str) -> Finished {
        finish(&mut self.command(swarmscope(&[]), flags, script))
    }

    /// Runs a shell line in which `$0` is swarmscope.
    fn shell(&self, line: &str) -> Finished {
        let mut shell = Command::new("sh");
        finish(shell.current_dir(&self.0).args(["-c", line, env!("CARGO_BIN_EXE_swarmscope")]))
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    /// Whether the process whose id is in this file exists.
    fn is_running(&self, name: &str) -> bool {
        let pid = Pid::from_raw(self.read(name).trim().parse().unwrap()).unwrap();
        test_kill_process(pid).is_ok()
    }

    fn report(&self) -> Value {
        serde_json::from_str(&self.read("report.json")).unwrap()
    }

    #[track_caller]
    fn assert_reported(&self, pointer: &str, expected: std::ops::Range<f64>) {
        let report = self.report();
        assert!(expected.contains(&report.pointer(pointer).unwrap().as_f64().unwrap()), "{report}");
    }
}

#[test]
fn cpu_time_counts_short_lived_children_and_orphans() {
    let bench = Bench::new();
    bench.run(&[], "for i in $(seq 50); do ./load 10 0; done");
    bench.assert_reported("/cpu_seconds", 0.5..0.95);
    // The subshell ends at once, so nobody in the command's tree waits for the grandchild.
    bench.run(&[], "(./load 600 0 &) | cat; sleep 0.2");
    bench.assert_reported("/cpu_seconds", 0.55..1.0);
    bench.run(&[], "sleep 0.5");
    bench.assert_reported("/cpu_seconds", 0.0..0.2);
    bench.assert_reported("/wall_seconds", 0.5..f64::INFINITY);
}

#[test]
fn peak_memory_adds_up_only_what_was_held_together() {
    let bench = Bench::new();
    bench.run(&[], "./load 0 100");
    bench.assert_reported("/peak_memory_bytes", 100.0 * MIB..130.0 * MIB);
    bench.run(&[], "./load 0 100; ./load 0 100; true");
    bench.assert_reported("/peak_memory_bytes", 100.0 * MIB..130.0 * MIB);
    // Both still run when the command ends, so the last sample is sure to see them.
    let script = "sh -c './load 0 100 a; true' >&- 2>&- & ./load 0 60 b >&- 2>&- &
        until [ -e a ] && [ -e b ]; do sleep 0.05; done";
    bench.run(&[], script);
    bench.assert_reported("/peak_memory_bytes", 160.0 * MIB..190.0 * MIB);
}

#[test]
fn peak_memory_counts_many_children_that_end_before_the_command() {
    let bench = Bench::new();
    // The 150 processes run until `exec` has made enough reads for two whole samples.
    let script = "mkdir held; for i in $(seq 150); do ./load 0 2 held/$i & done
        until [ $(ls held | wc -l) = 150 ]; do sleep 0.05; done
        reads() { sed -n 's/syscr: //p' /proc/$PPID/io; }
        enough=$(($(reads) + 2500))
        for i in $(seq 600); do [ $(reads) -gt $enough ] && break; sleep 0.1; done
        rm -r held; wait";
    bench.run(&[], script);
    bench.assert_reported("/peak_memory_bytes", 300.0 * MIB..700.0 * MIB);
}

#[test]
fn streams_and_exit_status_pass_through() {
    let bench = Bench::new();
    let input = bench.0.path().join("input");
    write(&input, "in\x1b[1m");
    let mut command = bench.command(swarmscope(&[]), &[], "cat; echo own >&2; exit 7");
    let done = finish(command.stdin(std::fs::File::open(input).unwrap()));
    assert_eq!((done.status, &*done.stdout), (7, "in\x1b[1m"));
    assert!(done.stderr.starts_with("own\nswarmscope: status 7, wall "), "{}", done.stderr);
    let missing = finish(&mut swarmscope(&["exec", "--retries=3", "--", "/no/such"]));
    assert_eq!(missing.status, 127);
    assert!(missing.stderr.contains("cannot run /no/such") && !missing.stderr.contains("again"));
}

#[test]
fn failures_are_retried_with_doubling_waits() {
    let bench = Bench::new();
    let flags = ["--retries=3", "--retry-delay=10ms"];
    let done = bench.run(&flags, "echo >> tries; [ $(wc -l < tries) = 3 ]");
    assert_eq!((done.status, &bench.report()["attempts"]), (0, &3.into()));
    assert!(done.stderr.contains("in 10ms") && done.stderr.contains("in 20ms"), "{}", done.stderr);
    assert_eq!(bench.run(&flags, "exit 5").status, 5);
    assert_eq!(bench.report()["attempts"], 4);
}

#[test]
fn a_stop_signal_reaches_the_command_and_is_not_retried() {
    let bench = Bench::new();
    let mut command = bench.command(swarmscope(&[]), &["--retries=3"], "echo up; exec sleep 60");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    assert_eq!(bench.report()["attempts"], 1);
}

#[test]
fn a_command_that_was_told_to_stop_is_not_retried_but_one_that_was_killed_is() {
    let bench = Bench::new();
    let attempts = |script: &str| {
        let mut command = bench.command(swarmscope(&[]), &ONE_RETRY, script);
        let status = command.output().unwrap().status;
        (bench.report()["attempts"].as_u64().unwrap(), status.code(), status.signal())
    };
    for (signal, expected) in [(Signal::TERM, 1), (Signal::PIPE, 1), (Signal::KILL, 2)] {
        let number = signal.as_raw();
        assert_eq!(attempts(&format!("kill -{number} $$")), (expected, None, Some(number)));
    }
    // A shell's exit codes after its command got SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM or SIGKILL.
    for (code, expected) in [(129, 1), (130, 1), (131, 1), (141, 1), (143, 1), (137, 2)] {
        assert_eq!(attempts(&format!("exit {code}")), (expected, Some(code), None));
    }
}

const ONE_RETRY: [&str; 2] = ["--retries=1", "--retry-delay=1ms"];

/// Starts a process in a session of its own, which runs `setup`, writes its id to the file `name`,
/// and stays until the folder goes.
fn survivor(name: &str, setup: &str) -> String {
    format!(
        "setsid sh -c '{setup}\n echo $$ > {name}; ./load 0 0 {name}.held & wait' >&- 2>&- &
         until [ -e {name}.held ]; do sleep 0.01; done"
    )
}

#[test]
fn a_retry_starts_only_when_the_failed_attempts_processes_have_ended() {
    let bench = Bench::new();
    let script = format!(
        "if [ -e deaf ]; then
           for rank in polite stopped deaf; do kill -0 $(cat $rank) 2>&- && echo $rank; done; exit 0
         fi\n{}\n{}\n{}\nkill -STOP $(cat stopped); kill -KILL $$",
        survivor("polite", r#"trap "echo polite >> asked; exit" TERM"#),
        survivor("stopped", r#"trap "echo stopped >> asked; exit" TERM"#),
        survivor("deaf", r#"trap "" TERM"#),
    );
    let done = bench.run(&ONE_RETRY, &script);
    assert_eq!((done.status, &*done.stdout), (0, ""), "{}", done.stderr);
    assert_eq!(bench.read("asked").lines().count(), 2);
    assert_eq!(done.stderr.matches("ending 6 processes (").count(), 1, "{}", done.stderr);
}

#[test]
fn a_stop_signal_while_survivors_are_ended_kills_them_and_cancels_the_retry() {
    let bench = Bench::new();
    let script = survivor("deaf", r#"trap "" TERM"#) + "; exit 1";
    let mut command = bench.command(swarmscope(&[]), &ONE_RETRY, &script);
    let log = std::fs::File::create(bench.0.path().join("log")).unwrap();
    let mut child = command.stderr(log).spawn().unwrap();
    eventually(|| bench.read("log"), || bench.read("log").find("ending"));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    assert_eq!((bench.is_running("deaf"), &bench.report()["attempts"]), (false, &1.into()));
}

#[test]
fn a_retry_spares_the_processes_that_exec_took_over_from_its_shell() {
    let bench = Bench::new();
    let line = format!("{}\nexec $0 exec {} false", survivor("tee", ""), ONE_RETRY.join(" "));
    let done = bench.shell(&line);
    assert!(done.stderr.contains("after 2 attempts"), "{}", done.stderr);
    assert!(bench.is_running("tee") && !done.stderr.contains("process"), "{}", done.stderr);
}

#[test]
fn what_the_last_attempt_leaves_runs_on_and_is_named_after_a_failure() {
    for (flags, code) in [(&ONE_RETRY[..], 0), (&[], 3)] {
        let bench = Bench::new();
        let done = bench.run(flags, &format!("{}; exit {code}", survivor("daemon", "")));
        let named = format!("left 2 processes ({} ", bench.read("daemon").trim());
        assert!(bench.is_running("daemon"));
        assert_eq!((done.status, done.stderr.contains(&named)), (code, code != 0));
    }
}

#[test]
fn a_report_into_the_commands_own_output_follows_that_output() {
    for (report, stream, redirection) in [
        ("/dev/stdout", 1, ">log"),
        ("/dev/stdout", 1, ">>log"),
        ("/dev/stdout", 1, "| cat >log"),
        ("/dev/stderr", 2, "2>log"),
        ("log", 1, ">log 2>&1"),
        ("/dev/fd/3", 3, "3>>log"),
    ] {
        let bench = Bench::new();
        let say = |word| format!("echo {word} >&{stream}");
        let [before, own, after] = ["before", "own", "after"].map(say);
        let exec = format!("$0 exec --report={report} sh -c '{own}'");
        bench.shell(&format!("({before}; {exec}; {after}) {redirection}"));
        let log = bench.read("log");
        let lines: Vec<_> = log.lines().filter(|line| !line.starts_with("swarmscope: ")).collect();
        let ["before", "own", json @ .., "after"] = &lines[..] else {
            panic!("{report} {redirection}: {log}")
        };
        assert_eq!(serde_json::from_str::<Value>(&json.concat()).unwrap()["attempts"], 1);
    }
}

#[test]
fn the_command_gets_the_chosen_core_and_gpus() {
    let (bench, nvml) = (Bench::new(), Nvml::new(BUSY_NODE));
    let listed = finish(&mut nvml.command(&["resources", "--format=json"])).stdout;
    let resources: Value = serde_json::from_str(&listed).unwrap();
    let cpu = resources["cpus"].as_array().unwrap().last().unwrap().to_string();
    let uuid = |at: usize| resources["gpus"][at]["uuid"].as_str().unwrap();
    let script = "echo $CUDA_VISIBLE_DEVICES; grep Cpus_allowed_list /proc/self/status; sleep 1";
    let done =
        finish(&mut bench.command(nvml.command(&[]), &["--cpus", &cpu, "--gpus=3,1"], script));
    assert_eq!(done.stdout, format!("{},{}\nCpus_allowed_list:\t{cpu}\n", uuid(3), uuid(1)));
    assert_eq!(bench.report()["gpus"].as_array().unwrap().len(), 2);
    assert_eq!(
        bench.report()["gpus"][0]["peak_memory_bytes"],
        resources["gpus"][1]["memory_used_bytes"]
    );
    bench.assert_reported("/gpus/0/utilization_ratio", 0.969..0.971);
    // The stand-in draws 612 W.
    bench.assert_reported("/gpus/0/energy_joules", 500.0..f64::INFINITY);
    assert_eq!(bench.run(&["--cores=1"], "nproc").stdout, "1\n");
}

#[test]
fn a_wrong_core_or_gpu_is_refused_before_anything_starts() {
    let (bench, nvml) = (Bench::new(), Nvml::new(BUSY_NODE));
    for flag in ["--cpus=99999", "--cpus=3-1", "--cores=0", "--gpus=8", "--gpus=1,1"] {
        let done = finish(&mut bench.command(nvml.command(&[]), &[flag], "touch started"));
        done.assert_refused(&[&flag[..6]]);
        assert!(!bench.0.path().join("started").exists());
    }
}
