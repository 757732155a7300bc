//! AMD GPUs, on a made-up `/sys`.

use serde_json::Value;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::nvml::Nvml;
use crate::support::sysfs::{AMD_NODE, Sysfs};
use crate::support::{eventually, fifo, write};

const DESKTOP: &str = "devices/pci/0000:03:00.0";
const CHOICE: &str =
    "echo ${ROCR_VISIBLE_DEVICES-no} ${HIP_VISIBLE_DEVICES-no} ${CUDA_VISIBLE_DEVICES-no}";

#[test]
fn each_kind_of_card_gives_what_it_has_in_base_units() {
    let sysfs = Sysfs::new(AMD_NODE);
    write(sysfs.path("proc/4243/comm"), "python\n");
    // Reading the real `pcie_bw` takes a second, so a FIFO catches any read.
    fifo(&sysfs.path(DESKTOP).join("pcie_bw"));
    let mut command = sysfs.command(&["--gpu.dcgm-names", "--no-collector.host", "--path.procfs"]);
    let exporter = Exporter::start(command.arg(sysfs.path("proc")));
    let metrics = exporter.wait_for("swarmscope_gpus_working", 3.0);
    metrics.assert(
        "swarmscope_gpu_info gpu=0 uuid=GPU-1111aaaa2222bbbb pci_bus_id=0000:03:00.0 minor=129 1
         swarmscope_gpu_utilization_ratio gpu=0 0.93
         swarmscope_gpu_memory_utilization_ratio gpu=0 0.4
         swarmscope_gpu_memory_free_bytes gpu=0 4000000000
         swarmscope_gpu_temperature_celsius gpu=0 61
         swarmscope_gpu_memory_temperature_celsius gpu=0 72
         swarmscope_gpu_temperature_limit_celsius gpu=0 limit=shutdown 105
         swarmscope_gpu_power_watts gpu=0 250
         swarmscope_gpu_power_limit_watts gpu=0 300
         swarmscope_gpu_clock_hertz gpu=0 clock=memory 1250000000
         swarmscope_gpu_clock_max_hertz gpu=0 clock=graphics 2500000000
         swarmscope_gpu_fan_speed_ratio gpu=0 0.4
         swarmscope_gpu_pcie_link_generation gpu=0 4
         swarmscope_gpu_pcie_replays_total gpu=0 4
         swarmscope_gpu_throttled gpu=0 reason=hw_thermal 0
         swarmscope_gpu_throttled gpu=0 reason=sw_power_cap 0
         swarmscope_gpu_processes gpu=0 2
         swarmscope_gpu_process_memory_bytes gpu=0 pid=4243 name=python 19000000000

         swarmscope_gpu_temperature_celsius gpu=1 100
         swarmscope_gpu_power_watts gpu=1 745
         swarmscope_gpu_throttled gpu=1 reason=hw_thermal 1
         swarmscope_gpu_throttled gpu=1 reason=sw_power_cap 1
         swarmscope_gpu_ecc_errors_total gpu=1 kind=corrected 7
         swarmscope_gpu_ecc_errors_total gpu=1 kind=uncorrected 1
         swarmscope_gpu_process_memory_bytes gpu=1 pid=4242 3000
         swarmscope_gpu_fan_speed_ratio gpu=1 absent

         swarmscope_gpu_memory_total_bytes gpu=2 8512000000
         swarmscope_gpu_power_watts gpu=2 absent
         swarmscope_gpu_rail_power_watts gpu=2 rail=package 35
         swarmscope_gpu_throttled gpu=2 absent

         swarmscope_gpu_energy_joules_total absent
         swarmscope_source_up source=gpu 1",
    );
    assert!(!metrics.text.contains("DCGM"));
    let page = || String::from_utf8(exporter.request("GET /api/v1/hardware", "").body).unwrap();
    eventually(page, || page().contains("AMD Instinct MI300X").then_some(()));
}

#[test]
fn a_sleeping_card_is_up_and_no_sensor_of_it_is_opened() {
    let sysfs = Sysfs::new(&format!("{AMD_NODE}[{DESKTOP}]\npower/runtime_status = suspended"));
    let hwmon =
        ["temp1_input", "temp1_crit", "power1_average", "power1_cap", "freq1_input", "pwm1"];
    let others = ["gpu_busy_percent", "pp_dpm_sclk", "current_link_speed"].map(String::from);
    let sensors = hwmon.iter().map(|file| format!("hwmon/hwmon4/{file}")).chain(others);
    for path in sensors.map(|file| sysfs.path(DESKTOP).join(file)) {
        std::fs::remove_file(&path).unwrap();
        fifo(&path);
    }
    let exporter = Exporter::start(&mut sysfs.command(&[]));
    exporter.wait_for("swarmscope_gpus_working", 3.0).assert(
        "swarmscope_gpu_memory_total_bytes gpu=0 24000000000
         swarmscope_gpu_power_watts gpu=0 absent",
    );
    sysfs.set(&AMD_NODE.replace(" -> ", " ").replace("runtime_status = active", ""));
    sysfs.set(&format!("[{DESKTOP}]\npower/runtime_status = active"));
    exporter.wait_for("swarmscope_gpu_power_watts gpu=0", 250.0);
    sysfs.set(&format!("[{DESKTOP}]\npower/runtime_status = suspended"));
    exporter
        .scrape_until(|metrics| metrics.get("swarmscope_gpu_power_watts gpu=0").is_none())
        .assert("swarmscope_gpu_up gpu=0 1");
}

#[test]
fn a_card_that_fails_hangs_or_goes_is_down_and_the_others_stay_fresh() {
    let sysfs = Sysfs::new(AMD_NODE);
    let exporter = Exporter::start(&mut sysfs.command(&[]));
    exporter.wait_for("swarmscope_gpus_working", 3.0);
    // A folder in a file's place gives an error, as the file does during a reset.
    for file in ["hwmon/hwmon4/temp1_input", "gpu_busy_percent"] {
        std::fs::remove_file(sysfs.path(DESKTOP).join(file)).unwrap();
        std::fs::create_dir(sysfs.path(DESKTOP).join(file)).unwrap();
    }
    exporter.wait_for("swarmscope_gpu_fault gpu=0 reason=unknown", 1.0);

    std::fs::remove_dir_all(sysfs.path(DESKTOP)).unwrap();
    exporter.wait_for("swarmscope_gpu_fault uuid=GPU-1111aaaa2222bbbb reason=gpu_lost", 1.0);

    let load = sysfs.path("devices/pci/0000:c3:00.0/gpu_busy_percent");
    std::fs::remove_file(&load).unwrap();
    fifo(&load);
    exporter.wait_for("swarmscope_gpu_fault reason=hung", 1.0).assert(
        "swarmscope_gpu_power_watts uuid=GPU-3333cccc4444dddd 745
         swarmscope_gpu_power_limit_watts uuid=GPU-1111aaaa2222bbbb absent
         swarmscope_gpus_seen 3",
    );
}

#[test]
fn resources_follow_rocms_own_order_and_both_of_its_variables() {
    let sysfs = Sysfs::new(AMD_NODE);
    let listed = |variables: &[(&str, &str)]| {
        let mut command = sysfs.command(&["resources", "--format=json"]);
        let text = finish(command.envs(variables.iter().copied())).stdout;
        let gpus = serde_json::from_str::<Value>(&text).unwrap()["gpus"].take();
        gpus.as_array().unwrap().iter().map(|gpu| gpu["index"].to_string()).collect::<String>()
    };
    assert_eq!(listed(&[]), "102");
    assert_eq!(listed(&[("ROCR_VISIBLE_DEVICES", "3,GPU-1111aaaa2222bbbb")]), "20");
    assert_eq!(listed(&[("ROCR_VISIBLE_DEVICES", "3,2"), ("HIP_VISIBLE_DEVICES", "1")]), "0");
    assert_eq!(listed(&[("CUDA_VISIBLE_DEVICES", "1")]), "1");
}

#[test]
fn exec_sets_rocms_variables_and_sums_the_energy_from_the_power() {
    let sysfs = Sysfs::new(AMD_NODE);
    let (printed, gpus) = sysfs.exec(swarmscope(&[]), "0,1,AMD-", &format!("{CHOICE}; sleep 0.6"));
    assert_eq!(printed, "GPU-1111aaaa2222bbbb,0,1,3 no no\n");
    let joules = |at: usize| gpus[at]["energy_joules"].as_f64();
    assert!(joules(1) > Some(0.5 * 250.0) && joules(0) > joules(1), "{gpus}");
    assert_eq!(joules(2), None);

    let mut confined = swarmscope(&[]);
    confined.env("HIP_VISIBLE_DEVICES", "2");
    assert_eq!(sysfs.exec(confined, "best", CHOICE).0, "GPU-1111aaaa2222bbbb 0 no\n");

    let nvidia = Nvml::new("count = 1");
    assert_eq!(sysfs.exec(nvidia.command(&[]), "1", CHOICE).0, "GPU-1111aaaa2222bbbb 0\n");
}
