//! GPU readings, through NVML's C ABI.

use std::collections::BTreeSet;
use std::time::Instant;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::metrics::Metrics;
use crate::support::nvml::{BUSY_NODE, Nvml};
use crate::support::{fifo, text, write};

#[test]
fn readings_are_in_base_units() {
    let nvml = Nvml::new(&format!(
        "{BUSY_NODE}\n[gpu 1]\nfans = 2\nfan.1 = 55\nenergy_mj = 5000\nviolation_ns.1 = 2500000000\n\
         nvlink_tx_kib = 2\nnvlink_up.3 = 0\nnvlink_replay = 1\npcie_rx_bytes = 7\nenc_util = 12\n\
         field.59 = !not_supported\nnvlink_recovery = 2"
    ));
    let metrics = nvml.exporter(&[]).wait_for("swarmscope_gpu_sm_activity_ratio gpu=1", 0.885);
    metrics.assert(
        "swarmscope_gpus_working 8
         swarmscope_gpu_info gpu=1 minor=2 driver=570.124.06 uuid=GPU-fa4e0000-0000-4000-8000-000000000001 1
         swarmscope_gpu_utilization_ratio gpu=1 0.97
         swarmscope_gpu_tensor_activity_ratio gpu=1 0.4725
         swarmscope_gpu_encoder_utilization_ratio gpu=1 0.12
         swarmscope_gpu_memory_used_bytes gpu=1 68719476736
         swarmscope_gpu_memory_total_bytes gpu=1 85520809984
         swarmscope_gpu_temperature_celsius gpu=1 64
         swarmscope_gpu_memory_temperature_celsius gpu=1 71
         swarmscope_gpu_temperature_limit_celsius gpu=1 limit=slowdown 89
         swarmscope_gpu_fan_speed_ratio gpu=1 fan=1 0.55
         swarmscope_gpu_fan_speed_ratio gpu=0 absent
         swarmscope_gpu_power_watts gpu=1 612
         swarmscope_gpu_power_limit_watts gpu=1 700
         swarmscope_gpu_energy_joules_total gpu=1 5
         swarmscope_gpu_clock_hertz gpu=1 clock=memory 2619000000
         swarmscope_gpu_throttled gpu=1 reason=sw_power_cap 1
         swarmscope_gpu_throttled gpu=1 reason=hw_thermal 0
         swarmscope_gpu_throttled_seconds_total gpu=1 reason=thermal 2.5
         swarmscope_gpu_ecc_errors_total gpu=1 kind=corrected 3
         swarmscope_gpu_ecc_lifetime_errors_total gpu=1 kind=corrected 41
         swarmscope_gpu_remapped_rows gpu=1 kind=corrected 1
         swarmscope_gpu_pcie_bytes_total gpu=1 direction=receive 7
         swarmscope_gpu_nvlink_bytes_total gpu=1 direction=transmit 36864
         swarmscope_gpu_nvlink_errors_total gpu=1 kind=replay 18
         swarmscope_gpu_nvlink_errors_total gpu=1 kind=recovery 36
         swarmscope_gpu_nvlinks gpu=1 state=down 1
         swarmscope_gpu_process_memory_bytes gpu=0 pid=4242 68000000000",
    );
}

#[test]
fn nvlink_errors_are_summed_over_the_links_in_whichever_fields_the_gpu_has() {
    let nvml = Nvml::new(
        "count = 3\n[all]\nnvlinks = 4\nnvlink_crc_flit.3 = 5\n\
         [gpu 1]\narch = 10\nnvlink5_recoveries = 3\nnvlink5_recovered = 2\nnvlink5_failed = 1\n\
         [gpu 2]\nfield.161 = !not_supported\nfield.52 = 7",
    );
    nvml.exporter(&[]).wait_for("swarmscope_gpus_working", 3.0).assert(
        "swarmscope_gpu_nvlink_errors_total gpu=0 kind=crc 5
         swarmscope_gpu_nvlink_errors_total gpu=0 kind=failed_recovery absent
         swarmscope_gpu_nvlink_errors_total gpu=1 kind=recovery 12
         swarmscope_gpu_nvlink_errors_total gpu=1 kind=failed_recovery 4
         swarmscope_gpu_nvlink_errors_total gpu=1 kind=crc absent
         swarmscope_gpu_nvlink_errors_total gpu=2 kind=replay 7",
    );
}

#[test]
fn a_32_bit_pcie_counter_gives_a_rate_and_no_counter() {
    let nvml = Nvml::new("[all]\nfield.197 = 77:1\nfield.198 = 0+40000000000/s:1");
    let rate = "swarmscope_gpu_pcie_bytes_per_second direction=receive";
    let near_the_truth =
        |metrics: &Metrics| metrics.get(rate).is_some_and(|rate| (rate / 40e9 - 1.0).abs() < 0.1);
    nvml.exporter(&[]).scrape_until(near_the_truth).assert(
        "swarmscope_gpu_pcie_bytes_per_second direction=transmit 0
         swarmscope_gpu_pcie_bytes_total absent",
    );
}

#[test]
fn a_machine_without_a_driver_or_without_gpus_is_normal() {
    // A developer's own driver would be found, so the stand-in covers what it can.
    let has_driver = std::path::Path::new("/proc/driver/nvidia").exists();
    let no_gpus = Nvml::new("count = 0");
    for mut command in
        [no_gpus.command(&[])].into_iter().chain((!has_driver).then(|| swarmscope(&[])))
    {
        let exporter = Exporter::start(&mut command);
        exporter.wait_for_log("gpu: nothing to read");
        assert!(!exporter.scrape().text.contains("gpu"));
        assert_eq!(finish(command.arg("check").stderr(std::process::Stdio::null())).status, 0);
    }
}

#[test]
fn failure_08_scrapers_cannot_raise_the_call_rate_and_no_memory_map_is_opened() {
    let nvml = Nvml::new("[all]\nprocs = 7:100\ngraphics_procs = 7:100");
    let procfs = nvml.folder.path();
    write(procfs.join("7/comm"), "python\n");
    // Opening any of these would hang the reading.
    ["smaps", "smaps_rollup", "numa_maps", "cmdline"]
        .iter()
        .for_each(|name| fifo(&procfs.join("7").join(name)));
    let started = Instant::now();
    let exporter = nvml.exporter(&["--no-collector.host", "--path.procfs", text(procfs)]);
    exporter.wait_for("swarmscope_gpu_process_memory_bytes pid=7 name=python", 100.0);
    std::thread::scope(|scope| {
        (0..500).for_each(|_| drop(scope.spawn(|| (0..2).for_each(|_| drop(exporter.scrape())))));
    });
    let readings = nvml.calls("nvmlDeviceGetPowerUsage") as f64;
    assert!(readings <= 2.0 * started.elapsed().as_secs_f64() + 1.0, "{readings} readings");

    let off = Nvml::new("count = 1");
    off.exporter(&["--no-collector.gpu"]).scrape();
    assert_eq!(off.calls(""), 0);
}

#[test]
fn failure_14_an_unsupported_reading_costs_only_its_own_series() {
    let cases = [
        (
            "unsupported = mem_total, power_limit_mw",
            "memory_free_bytes memory_total_bytes memory_used_bytes power_limit_watts",
        ),
        ("mem_total = 0", "memory_free_bytes memory_total_bytes memory_used_bytes"),
        ("procs = 7:-1", "process_memory_bytes"),
        ("unsupported = procs", "process_memory_bytes"),
        ("unsupported = util", "memory_utilization_ratio utilization_ratio"),
        ("unsupported = enc_util", "encoder_utilization_ratio"),
        ("unsupported = dec_util", "decoder_utilization_ratio"),
        ("unsupported = bar1_*", "bar1_total_bytes bar1_used_bytes"),
        ("unsupported = temp", "temperature_celsius"),
        ("unsupported = temp_*", "memory_temperature_limit_celsius temperature_limit_celsius"),
        ("unsupported = mem_temp", "memory_temperature_celsius"),
        ("unsupported = fan", "fan_speed_ratio"),
        ("unsupported = power_mw", "power_watts"),
        ("unsupported = energy_mj", "energy_joules_total"),
        ("unsupported = clock_*", "clock_hertz"),
        ("unsupported = max_clock_*", "clock_max_hertz"),
        ("unsupported = pstate", "performance_state"),
        ("unsupported = throttle", "throttled"),
        ("unsupported = violation_ns", "throttled_seconds_total"),
        ("unsupported = ecc_*", "ecc_enabled ecc_errors_total ecc_lifetime_errors_total"),
        ("unsupported = remap_*", "remapped_rows row_remap_failed row_remap_pending"),
        ("unsupported = recovery_action", "recovery_action"),
        (
            "unsupported = pcie_*",
            "pcie_bytes_total pcie_link_generation pcie_link_max_width pcie_link_width pcie_replays_total",
        ),
        ("unsupported = nvlinks", "nvlink_bytes_total nvlink_errors_total nvlinks"),
        ("unsupported = mig_mode", "mig_enabled"),
        ("unsupported = name, uuid, serial, vbios, minor, bus_id, events, gpm", ""),
    ];
    let mut state =
        format!("count = {}\n[all]\nfans = 1\nnvlinks = 2\nprocs = 7:1\n", cases.len() + 1);
    state.extend(cases.iter().zip(1..).map(|((fault, _), gpu)| format!("[gpu {gpu}]\n{fault}\n")));
    let nvml = Nvml::new(&state);
    let metrics = nvml.exporter(&[]).wait_for("swarmscope_gpus_working", cases.len() as f64 + 1.0);
    let names = |gpu: usize| -> BTreeSet<_> {
        let own =
            metrics.series.iter().filter(|series| series.1.get("gpu") == Some(&gpu.to_string()));
        own.map(|series| series.0.trim_start_matches("swarmscope_gpu_")).collect()
    };
    for ((fault, lost), gpu) in cases.into_iter().zip(1..) {
        assert_eq!(Vec::from_iter(&names(0) - &names(gpu)).join(" "), lost, "{fault}");
    }
    assert!(!metrics.text.contains("NaN"));
}

#[test]
fn failure_15_mig_has_no_utilisation_and_counts_power_and_memory_once() {
    let node = "count = 2\n[all]\ngpm = 1\ngpm.2 = 50\n[gpu 1]\nmig_mode = 1\n";
    let nvml = Nvml::new(&format!("{node}mig = 1:0:4000:100:3g.40gb, -, 9:0:1000:0, 9:1:1000:0"));
    let exporter = nvml.exporter(&[]);
    let metrics = exporter.wait_for("swarmscope_gpu_sm_activity_ratio gpu=0", 0.5);
    metrics.assert(
        "swarmscope_gpu_utilization_ratio gpu=0 0
         swarmscope_gpu_utilization_ratio gpu=1 absent
         swarmscope_gpu_sm_activity_ratio gpu=1 absent
         swarmscope_gpu_power_watts gpu=1 70
         swarmscope_gpu_mig_info gpu_instance=1 profile=3g.40gb 1
         swarmscope_gpu_mig_memory_used_bytes gpu_instance=1 100
         swarmscope_gpu_mig_memory_total_bytes gpu_instance=9 1000",
    );
    assert_eq!(metrics.count("swarmscope_gpu_mig_info"), 3);
    nvml.set(&format!("{node}mig = -, -, 9:0:1000:0"));
    exporter
        .scrape_until(|metrics| metrics.labels("swarmscope_gpu_mig_info", "gpu_instance") == ["9"]);
}

#[test]
fn failure_17_old_and_odd_drivers_fall_back_to_older_calls() {
    let processes: Vec<_> = (1..=40).map(|n| format!("{}:{n}", 9_000_000 + n)).collect();
    let state =
        format!("[all]\nfans = 1\nmem_reserved = 0\nmem_used = 5\nprocs = {}", processes.join(","));
    for variant in ["FAKE_NVML_OLD_DRIVER", "FAKE_NVML_WIDE_PROCS"] {
        let nvml = Nvml::built_with(variant, &state);
        let metrics = nvml.exporter(&[]).wait_for("swarmscope_gpu_processes", 40.0);
        metrics.assert(
            "swarmscope_gpu_memory_used_bytes 5
             swarmscope_gpu_fan_speed_ratio fan=0 0.3
             swarmscope_gpu_process_memory_bytes pid=9000040 40
             swarmscope_gpu_process_memory_bytes pid=9000009 9",
        );
        assert_eq!(metrics.count("swarmscope_gpu_process_memory_bytes"), 32);
        assert!(metrics.get("swarmscope_skipped_total reason=process_limit") >= Some(8.0));
        assert_eq!(nvml.calls("Processes_v3"), 0);
    }
}
