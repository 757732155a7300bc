use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::exporter::{Finished, finish, swarmscope};
use crate::support::nvml::{BUSY_NODE, Nvml};
use crate::support::write;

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

    fn report(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.0.path().join("report.json")).unwrap()).unwrap()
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
    // How a shell or Python ends after Ctrl-C.
    assert_eq!(bench.run(&["--retries=3"], "exit 130").status, 130);
    assert_eq!(bench.report()["attempts"], 1);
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
