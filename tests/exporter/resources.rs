use serde_json::Value;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::nvml::{BUSY_NODE, Nvml};
use crate::support::{text, write};

#[test]
fn the_best_gpu_is_the_visible_one_with_most_free_memory() {
    let nvml =
        Nvml::new(&format!("{BUSY_NODE}\n[gpu 5]\nmem_used = 1\n[gpu 2]\nmem_used = 9999\n"));
    let best = || nvml.command(&["resources", "--best-gpu"]);
    assert_eq!(finish(&mut best()).stdout, "5\n");
    assert_eq!(finish(best().env("CUDA_VISIBLE_DEVICES", "1,2,-1,5")).stdout, "2\n");
    let none = finish(best().env("CUDA_VISIBLE_DEVICES", ""));
    assert_eq!((none.status, &*none.stdout), (1, ""));
    assert!(none.stderr.contains("no GPU can be used here"), "{}", none.stderr);
}

#[test]
fn cpus_follow_the_affinity() {
    let program = env!("CARGO_BIN_EXE_swarmscope");
    let done =
        finish(&mut swarmscope(&["exec", "--cores=1", program, "resources", "--format=json"]));
    let resources: Value = serde_json::from_str(&done.stdout).unwrap();
    assert_eq!(resources["cpus"].as_array().unwrap().len(), 1);
    assert!(resources["cpu_limit"].as_f64().unwrap() <= 1.0);
}

#[test]
fn a_cgroups_limits_count_where_they_are_tighter_than_the_hosts() {
    let folder = tempfile::tempdir().unwrap();
    for (file, content) in [
        ("meminfo", "MemTotal: 1000 kB\nMemAvailable: 100 kB\n"),
        ("self/cgroup", "0::/job\n"),
        ("fs/cgroup/job/cpu.max", "50000 100000\n"),
        ("fs/cgroup/job/memory.max", "500000\n"),
        ("fs/cgroup/job/memory.current", "60000\n"),
        ("fs/cgroup/job/memory.stat", "inactive_file 10000\n"),
    ] {
        write(folder.path().join(file), content);
    }
    let mut command = swarmscope(&["resources", "--format=json"]);
    command.args(["--path.procfs", text(folder.path()), "--path.sysfs", text(folder.path())]);
    let mut figures = || {
        let resources: Value = serde_json::from_str(&finish(&mut command).stdout).unwrap();
        ["cpu_limit", "memory_bytes", "memory_available_bytes"].map(|key| resources[key].as_f64())
    };
    assert_eq!(figures(), [0.5, 500_000.0, 102_400.0].map(Some));
    write(folder.path().join("fs/cgroup/job/memory.current"), "490000\n");
    assert_eq!(figures()[2], Some(20_000.0));
}

#[test]
fn a_threshold_logs_once_on_crossing_and_once_on_recovery() {
    let nvml = Nvml::new(BUSY_NODE);
    let exporter = Exporter::start(&mut nvml.command(&[]));
    let hardware = || String::from_utf8(exporter.request("GET /api/v1/hardware", "").body).unwrap();
    let set = |bytes: u64, is_over: bool| {
        nvml.set(&format!("{BUSY_NODE}\n[gpu 2]\nmem_used = {bytes}\n"));
        crate::support::eventually(hardware, || {
            let now = hardware();
            let warns = now.contains("GPU 2 memory use is above 90%");
            (now.contains(&bytes.to_string()) && warns == is_over).then_some(())
        });
    };
    set(82_000_000_000, true);
    set(83_000_000_000, true);
    set(1_000_000_007, false);
    exporter.wait_for_log("GPU 2 memory use is back to");
    assert_eq!(exporter.log().matches("GPU 2 memory use").count(), 2, "{}", exporter.log());
}
