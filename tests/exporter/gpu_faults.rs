//! GPUs and drivers that fail, through NVML's C ABI.

use rustix::process::Signal;

use crate::support::exporter::Exporter;
use crate::support::nvml::Nvml;
use crate::support::{eventually, text, write};

const FOUR: &str = "count = 4\n";
const UUID_3: &str = "GPU-fa4e0000-0000-4000-8000-000000000003";

fn four_working() -> (Nvml, Exporter) {
    let nvml = Nvml::new(FOUR);
    let exporter = nvml.exporter(&[]);
    exporter.wait_for("swarmscope_gpus_working", 4.0);
    (nvml, exporter)
}

fn has_nvml_loaded(exporter: &Exporter) -> bool {
    exporter.proc_file("maps").contains("libnvidia-ml")
}

fn wait_for_unload(exporter: &Exporter) {
    eventually(|| "NVML to be unloaded".into(), || (!has_nvml_loaded(exporter)).then_some(()));
}

#[test]
fn failure_10_a_lost_gpu_is_down_under_its_remembered_identity() {
    let (nvml, exporter) = four_working();
    for (state, reason) in [
        ("count = 4\n[gpu 3]\nfault = gpu_lost", "gpu_lost"),
        ("count = 4\n[gpu 3]\nfault = unknown", "unknown"),
        ("count = 3", "gpu_lost"),
    ] {
        nvml.set(&format!("{state}\n[gpu 0]\ntemp = 77"));
        let metrics = exporter.scrape_until(|metrics| {
            metrics.get(&format!("swarmscope_gpu_fault gpu=3 reason={reason}")).is_some()
                && metrics.get("swarmscope_gpu_temperature_celsius gpu=0") == Some(77.0)
        });
        metrics.assert(&format!(
            "swarmscope_gpu_up gpu=3 uuid={UUID_3} 0
             swarmscope_gpu_info gpu=3 uuid={UUID_3} 1
             swarmscope_gpu_power_watts gpu=3 absent
             swarmscope_gpus_seen 4
             swarmscope_gpus_working 3
             swarmscope_source_up source=gpu 1"
        ));
        nvml.set(FOUR);
        exporter.wait_for("swarmscope_gpus_working", 4.0);
    }
}

#[test]
fn failure_10_a_gpu_lost_before_the_start_is_down_with_no_made_up_identity() {
    for fault in ["gpu_lost", "unknown"] {
        let nvml = Nvml::new(&format!("{FOUR}[gpu 3]\nfault = {fault}"));
        let exporter = nvml.exporter(&[]);
        exporter.wait_for("swarmscope_gpus_working", 3.0).assert(
            "swarmscope_gpu_up gpu=3 uuid= 0
             swarmscope_gpu_info gpu=3 absent
             swarmscope_gpus_seen 4",
        );
        nvml.set(FOUR);
        exporter
            .wait_for("swarmscope_gpus_working", 4.0)
            .assert("swarmscope_gpu_up gpu=3 1\nswarmscope_gpus_seen 4");
    }
}

#[test]
fn failure_11_a_hung_gpu_gets_one_call_and_the_rest_stay_fresh() {
    let (nvml, exporter) = four_working();
    let hung = format!("{FOUR}[gpu 3]\nhang = 600\n");
    nvml.set(&hung);
    exporter.wait_for("swarmscope_gpu_fault gpu=3 reason=hung", 1.0);
    let (calls, threads) = (nvml.calls(" 3"), exporter.count("task"));
    for temperature in [50.0, 60.0] {
        nvml.set(&format!("{hung}[all]\ntemp = {temperature}"));
        let metrics = exporter.wait_for("swarmscope_gpu_temperature_celsius gpu=0", temperature);
        metrics.assert(
            "swarmscope_gpu_temperature_celsius gpu=3 absent\nswarmscope_source_up source=host 1",
        );
        assert!(metrics.get("swarmscope_gpu_reading_age_seconds gpu=3") > Some(1.0));
    }
    assert_eq!(nvml.calls(" 3"), calls);
    exporter.wait_for_threads(threads);
    exporter.assert_stops_cleanly();
}

#[test]
fn failure_11_a_hang_of_the_whole_driver_expires_every_reading() {
    let (nvml, exporter) = four_working();
    nvml.set(&format!("{FOUR}hang_blocks_all = 1\n[gpu 3]\nhang = 600"));
    let metrics = exporter.wait_for("swarmscope_gpu_driver_status status=hung", 1.0);
    metrics.assert("swarmscope_gpu_power_watts absent\nswarmscope_gpu_up gpu=0 0\nswarmscope_source_up source=gpu 0");
    assert!(exporter.scrape().get("node_time_seconds") > metrics.get("node_time_seconds"));
    nvml.set(FOUR);
    exporter.wait_for("swarmscope_gpus_working", 4.0);
    assert_eq!(nvml.calls("nvmlInit"), 1);
}

#[test]
fn failure_11_a_hang_at_the_start_holds_up_neither_the_port_nor_the_stop() {
    let nvml = Nvml::new("hang = 600\nhang_on = init");
    let exporter = nvml.exporter(&[]);
    exporter.scrape().assert("swarmscope_source_up source=host 1");
    exporter.wait_for("swarmscope_source_up source=gpu", 0.0);
    assert_eq!(nvml.calls("nvmlInit"), 1);
    exporter.assert_stops_cleanly();
}

#[test]
fn failure_12_nvml_is_retried_until_it_works_and_each_change_is_logged_once() {
    let nvml = Nvml::new("init = driver_not_loaded");
    let exporter = nvml.exporter(&[]);
    exporter.scrape_until(|_| nvml.calls("nvmlInit") >= 2).assert(
        "swarmscope_gpu_driver_status status=driver_not_loaded 1
         swarmscope_source_up source=gpu 0
         swarmscope_source_up source=host 1",
    );
    nvml.set(FOUR);
    exporter.wait_for("swarmscope_gpus_working", 4.0);
    nvml.set(&format!("{FOUR}fault = unknown"));
    exporter
        .wait_for("swarmscope_gpu_driver_status status=unknown", 1.0)
        .assert("swarmscope_gpu_up gpu=2 0");
    nvml.set(FOUR);
    exporter.wait_for("swarmscope_gpus_working", 4.0);
    assert_eq!(exporter.log().matches("is not loaded").count(), 1);
}

#[test]
fn failure_12_the_exporter_can_be_asked_to_exit_when_its_gpus_stay_away() {
    let nvml = Nvml::new("fault = unknown");
    let mut exporter = nvml.exporter(&["--gpu.exit-after=1s"]);
    assert_eq!(exporter.wait_for_exit(), Some(1));
    exporter.wait_for_log("--gpu.exit-after");
}

#[test]
fn failure_13_a_driver_change_unloads_nvml_and_unknown_values_cost_one_reading() {
    let (nvml, exporter) = four_working();
    nvml.set(&format!("{FOUR}fault = version_mismatch\ninit = version_mismatch"));
    exporter.wait_for("swarmscope_gpu_driver_status status=version_mismatch", 1.0);
    wait_for_unload(&exporter);
    assert_eq!(nvml.calls("nvmlShutdown"), 1);

    nvml.set("count = 4\ndriver = 999.1\n[all]\narch = 13\nthrottle = 0x604\nmem_total = !27\npstate = 77");
    exporter.wait_for("swarmscope_gpus_working", 4.0).assert(
        "swarmscope_gpu_info gpu=0 driver=999.1 1
         swarmscope_gpu_throttled gpu=0 reason=sw_power_cap 1
         swarmscope_gpu_memory_total_bytes absent
         swarmscope_gpu_performance_state absent
         swarmscope_gpu_power_watts gpu=0 70",
    );
}

#[test]
fn failure_13_an_operator_can_make_the_exporter_let_go_of_the_gpus() {
    let (_nvml, exporter) = four_working();
    assert!(has_nvml_loaded(&exporter));
    exporter.signal(Signal::USR1);
    wait_for_unload(&exporter);
    exporter
        .scrape()
        .assert("swarmscope_gpu_driver_status status=released 1\nswarmscope_gpu_up absent");
    exporter.signal(Signal::USR2);
    exporter.wait_for("swarmscope_gpus_working", 4.0);
}

#[test]
fn failure_16_xids_are_counted_by_code_and_outlive_the_gpu_and_a_reload() {
    let (nvml, exporter) = four_working();
    nvml.set(&format!("{FOUR}[gpu 3]\nxid = 31, 31, 62, 45, 79\nfault = gpu_lost"));
    let expected = "swarmscope_gpu_xid_errors_total gpu=3 xid=31 2
                    swarmscope_gpu_xid_errors_total gpu=3 xid=62 1
                    swarmscope_gpu_xid_errors_total gpu=3 xid=45 1";
    let metrics = exporter.wait_for("swarmscope_gpu_xid_errors_total xid=79", 1.0);
    metrics.assert(expected);
    let age = metrics.get("node_time_seconds").unwrap()
        - metrics.get("swarmscope_gpu_xid_last_timestamp_seconds xid=62").unwrap();
    assert!((0.0..600.0).contains(&age));

    nvml.set(&format!("{FOUR}fault = unknown"));
    exporter.wait_for("swarmscope_source_up source=gpu", 0.0).assert(expected);
    nvml.set(&format!("{FOUR}event_wait = gpu_lost"));
    exporter.wait_for("swarmscope_gpus_working", 4.0).assert(expected);
    // A failing wait does not spin: there is about one for each reading.
    assert!(nvml.calls("nvmlEventSetWait") <= nvml.calls("nvmlDeviceGetMigMode") + 5 + 4);
}

#[test]
fn failure_18_memory_threads_descriptors_and_series_level_off_under_churn() {
    let nvml = Nvml::new(FOUR);
    let tree = nvml.folder.path().join("tree");
    write(tree.join("loadavg"), "0 0 0 1/1 1");
    let exporter = nvml.exporter(&["--path.procfs", text(&tree), "--path.rootfs", text(&tree)]);
    let mut cycle = 0;
    let mut churn = |reloads: usize| {
        for _ in 0..reloads {
            for _ in 0..250 {
                cycle += 1;
                write(
                    tree.join("mounts"),
                    format!("s:/{cycle} /n{cycle} nfs4 rw\nd /l{cycle} xfs rw\n"),
                );
                write(tree.join("net/dev"), format!("veth{cycle}: 1 2 3 4 5 6 7 8\n"));
                nvml.set(&format!(
                    "{FOUR}[all]\nprocs = {cycle}:1\n[gpu 0]\nmig_mode = 1\nmig = {cycle}:0:9:1"
                ));
                exporter.request("GET /metrics", "");
            }
            exporter.signal(Signal::USR1);
            wait_for_unload(&exporter);
            exporter.signal(Signal::USR2);
            exporter.wait_for("swarmscope_gpus_working", 4.0);
        }
        (
            exporter.heap_kib(),
            exporter.count("task"),
            exporter.count("fd"),
            exporter.scrape().series.len(),
        )
    };
    let (early, late) = (churn(3), churn(6));
    assert!(late.0 < early.0 + 1024, "{early:?} {late:?}");
    assert!(
        late.1 <= early.1 + 1 && late.2 <= early.2 + 2 && late.3 == early.3,
        "{early:?} {late:?}"
    );
}
