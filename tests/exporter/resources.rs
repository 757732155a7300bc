use serde_json::Value;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::nvml::{BUSY_NODE, Nvml};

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
